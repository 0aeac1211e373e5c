package policy

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// mondayNoon is 12:00 in Istanbul.
var mondayNoon = time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)

const testOrgYAML = `timezone: Europe/Istanbul
max_depth: 2
people:
  ceo:  {roles: [admin, signer]}
  cfo:  {responsible_id: ceo, roles: [signer]}
  lead: {responsible_id: cfo, roles: [signer], delegates_to: [worker]}
  ann:  {responsible_id: lead, delegates_to: [worker]}
  bob:  {responsible_id: lead}
  solo: {delegates_to: [worker]}
agents:
  asker:  {responsible_id: ann, delegates_to: [worker]}
  helper: {responsible_id: ann, delegates_to: [worker], needs_parent: true}
  worker: {responsible_id: bob, delegates_to: [asker]}
`

const requesterOnlyPolicy = "---\ncapacity: 0\n---\n"

// policyFixture builds an organisation around the policy of the agent "worker". Each table field has
// one row per line, without outer pipes. orgYAML is appended to testOrgYAML.
type policyFixture struct{ orgYAML, frontMatter, skills, fields, rules, examples, prose string }

func (fixture policyFixture) renderPolicy() string {
	text := "---\ncapacity: 1\n" + fixture.frontMatter + "\n---\n"
	for _, table := range [][2]string{
		{"Skill | Who may ask", cmp.Or(fixture.skills, "do | anyone\nother | anyone")},
		{"Field | Skill | Type | From", fixture.fields},
		{"Rule | Skill | When | Then", fixture.rules},
		{"Skill | Given | Expect", fixture.examples},
	} {
		if table[1] != "" {
			text += "\n| " + table[0] + " |\n" + strings.Repeat("|---", strings.Count(table[0], "|")+1) + "|\n"
			text += "| " + strings.ReplaceAll(strings.TrimSpace(table[1]), "\n", " |\n| ") + " |\n"
		}
	}
	return text + "\n" + fixture.prose
}

func (fixture policyFixture) buildFiles() Files {
	return Files{orgFile: testOrgYAML + fixture.orgYAML, policyPath("worker"): fixture.renderPolicy(), policyPath("asker"): requesterOnlyPolicy, policyPath("helper"): requesterOnlyPolicy}
}

func (fixture policyFixture) mustLoad(t testing.TB) *Organisation {
	t.Helper()
	return mustLoad(t, fixture.buildFiles())
}

func mustLoad(t testing.TB, files Files) *Organisation {
	t.Helper()
	o, err := Load(files)
	expect.NoError(t, err)
	return o
}

func readExampleFiles(t testing.TB, name string) Files {
	t.Helper()
	files, err := ReadDir("../../examples/orgs/" + name)
	expect.NoError(t, err)
	return files
}

func newRequest(input string) Request {
	return Request{From: "asker", To: "worker", Skill: "do", Input: jsontext.Value(input), Now: mondayNoon}
}

// formatOutcome returns the verdict in the syntax of an Expect cell, followed by the reason code, if any.
func formatOutcome(evaluation Evaluation) string {
	return strings.TrimSpace(formatVerdict(evaluation.Verdict) + " " + string(evaluation.Reason.Code))
}

// assertLoadProblem checks that Load reports a problem that has expected in its message or fix, and onLine in its source line.
func assertLoadProblem(t *testing.T, files Files, expected, onLine string) {
	t.Helper()
	_, err := Load(files)
	problems, _ := errors.AsType[Problems](err)
	for _, p := range problems {
		if strings.Contains(p.Message+"\n"+p.Fix, expected) && strings.Contains(p.Text, onLine) && p.Fix != "" {
			return
		}
	}
	t.Errorf("expected %q on a line with %q, got:\n%v", expected, onLine, err)
}
