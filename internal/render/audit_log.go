package render

import (
	"encoding/csv"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// WriteRecordLine writes one record without column alignment, for a log that is being followed.
func WriteRecordLine(w io.Writer, r *schemas.AuditRecord) error {
	_, err := fmt.Fprintln(w, EscapeLine(joinNonEmpty("  ",
		FormatTime(r.Time), r.Delegation, fmt.Sprintf("%-9s", r.State), joinWithArrows([]string{r.From, r.To}), truncateCell(r.Skill), r.PolicyCheck, truncateCell(formatRecordOutcome(r)),
		formatDecisions(r),
	)))
	return err
}

// formatDecisions lists a record's answers, its erasure, its edited values, its unreleased results, and the rules that its policy check does not cite.
func formatDecisions(r *schemas.AuditRecord) string {
	var parts []string
	for _, answer := range r.Answers {
		decision := string(answer.Decision)
		if answer.Edited {
			decision += " with an edit"
		}
		parts = append(parts, joinNonEmpty(" ", string(answer.Ask)+":", decision, prefixIfNonEmpty("to ", answer.Target), "by "+answer.By, prefixIfNonEmpty("for ", answer.For)))
	}
	if e := r.Erasure; e != nil {
		parts = append(parts, "erased by "+e.By+" at "+FormatTime(e.Time)+prefixIfNonEmpty(": ", e.Reason))
	}
	for _, change := range r.Changes {
		parts = append(parts, fmt.Sprintf("%s: %s → %s", truncateCell(change.Field), formatChangedValue(change.From), formatChangedValue(change.To)))
	}
	for _, result := range r.UnreleasedResults {
		parts = append(parts, "not released: "+DescribeUnreleased(result))
	}
	for _, rule := range r.Rules {
		citation := fmt.Sprintf("%s (%s:%d)", rule.Name, rule.File, rule.Line)
		if !strings.Contains(r.PolicyCheck, citation) {
			parts = append(parts, citation)
		}
	}
	return strings.Join(parts, "; ")
}

func formatChangedValue(value jsontext.Value) string {
	if value == nil {
		return "absent"
	}
	return truncateCell(FormatJSON(value))
}

// RecordsCSVHeader names WriteRecordCSV's columns.
const RecordsCSVHeader = "time,delegation,from,to,skill,risk,policy_check,state,reason,message,result,recorded_by,observer,cursor," +
	"approvers,reviewers,rules,answers,changes,unreleased_results,erased\n"

// WriteRecordCSV writes a record as one line of CSV.
func WriteRecordCSV(w io.Writer, r *schemas.AuditRecord) error {
	var reason schemas.Reason
	if r.Reason != nil {
		reason = *r.Reason
	}
	result := ""
	if r.Result.Kind() == '{' {
		result = FormatJSON(r.Result)
	}
	cells := []string{
		r.Time.UTC().Format(time.RFC3339Nano), r.Delegation, r.From, r.To, r.Skill, string(r.Risk), r.PolicyCheck,
		string(r.State), string(reason.Code), reason.Message, result, r.RecordedBy, r.Observer, r.Cursor,
		strings.Join(r.Approvers, " "), strings.Join(r.Reviewers, " "),
	}
	for _, list := range []any{r.Rules, r.Answers, r.Changes, r.UnreleasedResults, r.Erased} {
		encoded, err := schemas.Marshal(list)
		if err != nil {
			return err
		}
		cells = append(cells, string(encoded))
	}
	for i, cell := range cells {
		cells[i] = escapeCSVFormula(cell)
	}
	return csv.NewWriter(w).WriteAll([][]string{cells})
}

// formulaPattern matches the start of a spreadsheet formula: at the start of a cell, or after a
// semicolon, which is the CSV separator in many locales.
var formulaPattern = regexp.MustCompile(`(^|;)([\s\p{Z}"]*[-=+@＝＋－＠])`)

// escapeCSVFormula inserts an apostrophe before each formula. EscapeLine runs first, so the cell has no tab or line break.
func escapeCSVFormula(cell string) string {
	return formulaPattern.ReplaceAllString(EscapeLine(strings.TrimSpace(cell)), "$1'$2")
}
