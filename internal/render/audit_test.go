package render

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestWriteRecordCSVEscapesFormulas(t *testing.T) {
	for text, expected := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", " \t\r=1": "'=1", "\u00a0=1": "'=1",
		"a;=1; +2": "a;'=1;' +2", `a;"=1"`: `a;'"=1"`, "a\n=1": `a\n=1`, "\x00=1": `\x00=1`, `a",=1`: `a",=1`, "a-b": "a-b",
	} {
		var file strings.Builder
		file.WriteString(RecordsCSVHeader)
		expect.NoError(t, WriteRecordCSV(&file, &schemas.AuditRecord{Skill: text, Reason: &schemas.Reason{Message: text}}))
		rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
		expect.NoError(t, err)
		expect.Equal(t, "row count", len(rows), 2)
		expect.Equal(t, "skill cell", rows[1][4], expected)
		expect.Equal(t, "message cell", rows[1][9], expected)
	}
}

func TestAuditOutputEscapesControlCharacters(t *testing.T) {
	const controlText = "a\x1b[2J\r\u202e\nb"
	var out strings.Builder
	expect.NoError(t, WriteRecordLine(&out, &schemas.AuditRecord{Skill: controlText, To: controlText}))
	WriteHistory(&out, &schemas.History{Delegation: &schemas.Delegation{}, Steps: []schemas.HistoryStep{{Note: controlText}}})
	WriteAuditReport(&out, &schemas.AuditReport{
		Denials:  schemas.Findings{Count: 1, Cases: []schemas.Finding{{Skill: controlText}}},
		SignOffs: []schemas.SignOff{{Note: controlText}},
	})
	expect.NotContains(t, out.String(), "\x1b", "\r", "\u202e")
	expect.Equal(t, "count of escaped texts", strings.Count(out.String(), `\u202e\nb`), 5)
}
