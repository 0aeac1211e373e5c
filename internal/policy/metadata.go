package policy

import (
	"slices"
	"strings"
	"unicode"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// metadataKeys are front matter keys that editors, wikis and site generators write. They are ignored without a note.
var metadataKeys = strings.Fields(`title subtitle description summary name id uid slug permalink url tags tag keywords
	categories category aliases alias author authors date created updated modified lastmod version revision status draft
	publish published layout template type lang language toc weight order position nav_order sidebar_position sidebar_label
	cssclass cssclasses icon başlık etiketler yazar tarih sürüm açıklama`)

// settingWords occur in the names of settings and outcomes. A key with one of them is meant to be enforced.
var settingWords = strings.Fields(`capacity queue require required requires when allow allowed deny denied approve approval
	approvals approver approvers timeout lease limit limits rounds observer retries retry risk rule rules skill skills
	field fields notify sample review reviewer max min budget delegates responsible parent enabled disabled paused
	kapasite kuyruk zorunlu izin onay süresi sınırı gözlemci kural kurallar beceri beceriler`)

// removeMetadata returns frontMatter without the keys that belong to other tools. A key that resembles
// a setting, by its name or its value, is kept so that File.ReadKeys reports it.
func (pc *policyCompiler) removeMetadata(frontMatter *source.Node) *source.Node {
	filtered := *frontMatter
	filtered.Pairs = slices.DeleteFunc(slices.Clone(frontMatter.Pairs), func(pair source.Pair) bool {
		if slices.Contains(metadataKeys, pair.Key.Text) || slices.Contains(metadataKeys, keyword.FoldCase(pair.Key.Text)) {
			return true
		}
		if resemblesSettingName(pair.Key.Text) || resemblesSettingValue(pair.Value) {
			return false
		}
		pc.Notef(pair.Key.Line, "", "not enforced: %s is not a setting, so it is ignored", source.QuoteText(pair.Key.Text))
		return true
	})
	return &filtered
}

func resemblesSettingName(key string) bool {
	// Ordinary keys such as `model` are one edit from `mode`, whose misspellings resemblesSettingValue finds.
	distinctive := slices.DeleteFunc(slices.Clone(settingKeywords), func(w *keyword.Word) bool { return w == keyword.Mode })
	if keyword.Mode.Matches(key) || source.FindSimilarName(key, keyword.ListSpellings(distinctive...)) != "" || keyword.FindBySynonym(key, settingKeywords...) != nil {
		return true
	}
	parts := strings.FieldsFunc(keyword.FoldCase(key), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(settingWords, func(word string) bool { return slices.Contains(parts, keyword.FoldCase(word)) })
}

// resemblesSettingValue reports whether node is a number, a duration, a fallback or an outcome, or contains a setting.
func resemblesSettingValue(node *source.Node) bool {
	_, numberErr := source.ParseInt(node.Text, 0, maxJobs)
	_, durationErr := schemas.ParseDuration(node.Text)
	verb, _, _ := strings.Cut(node.Text, " ")
	return numberErr == nil || durationErr == nil || isOutcome(node.Text) ||
		keyword.Find(verb, keyword.Ask, keyword.Reject, keyword.Redirect) != nil || keyword.Find(node.Text, keyword.Observe, keyword.Enforce) != nil ||
		slices.ContainsFunc(node.Pairs, func(pair source.Pair) bool { return keyword.Find(pair.Key.Text, settingKeywords...) != nil })
}
