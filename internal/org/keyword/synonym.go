package keyword

import (
	"slices"
	"strings"
)

// CommentColumns name the columns that any enforced table may have for its readers. Their cells are ignored.
// The list is closed, because a column such as Unless or Enabled would look enforced.
var CommentColumns = []*Word{
	newWord("notes", "notlar"), newWord("note", "not"), newWord("comments", "yorumlar"), newWord("comment", "yorum"),
	newWord("remarks", "açıklamalar"), newWord("description", "açıklama"), newWord("why", "neden"), newWord("reason", "sebep"),
	newWord("rationale", "gerekçe"), newWord("reference", "referans"), newWord("owner", "sahibi"), newWord("#", "no"),
}

// synonyms lists names that people write instead of a keyword. They are only suggested, never accepted.
var synonyms = map[*Word]string{
	ResponsibleID: "manager manager_id reports_to boss supervisor owner responsible parent yönetici sorumlu müdür",
	People:        "users persons humans staff employees members",
	DelegatesTo:   "delegates delegate can_ask may_ask can_delegate_to",
	Timezone:      "tz zone",
	Deputy:        "substitute backup delegate_while_away",
	Until:         "to end",
	Since:         "start since",
	Capacity:      "concurrency slots max_jobs parallel workers",
	Observer:      "watcher auditor",
	Rule:          "name title",
	When:          "condition if şart",
	Then:          "action outcome effect decision do eylem",
	WhoMayAsk:     "who requesters callers access",
	Example:       "input",
	Expect:        "expected verdict",
}

// FindBySynonym returns the candidate of which text is a common synonym, or nil.
func FindBySynonym(text string, candidates ...*Word) *Word {
	for _, candidate := range candidates {
		if slices.Contains(strings.Fields(FoldCase(synonyms[candidate])), strings.ReplaceAll(FoldCase(text), "-", "_")) {
			return candidate
		}
	}
	return nil
}
