package policy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const denyTable = "| Rule | Skill | When | Then |\n|---|---|---|---|\n| Ban | do | always | deny |\n"

func indentDenyTable(mark string) string {
	return mark + strings.ReplaceAll(denyTable, "\n|", "\n"+mark+"|")
}

func TestLoadReportsPolicyProblems(t *testing.T) {
	t.Parallel()
	then := func(cell string) policyFixture {
		return policyFixture{fields: "got | do | number | result\ns | do | text | request", rules: "R | do | always | " + cell}
	}
	for _, test := range []struct {
		policyFixture
		expected, line string
	}{
		{policyFixture{frontMatter: "qeue: 1"}, "did you mean `queue`?", "qeue"},
		{policyFixture{frontMatter: "Capacity: 2"}, "repeats line 2", "Capacity"},
		{policyFixture{frontMatter: "queue: 1.000"}, "whole number", "queue"},
		{policyFixture{frontMatter: "lease: 10"}, "10 minutes", "lease"},
		{policyFixture{frontMatter: "lease:"}, "no value", "lease"},
		{policyFixture{frontMatter: "when_full: redirect worker"}, "itself", "when_full"},
		{policyFixture{frontMatter: "when_full: allow"}, "unknown choice", "when_full"},
		{policyFixture{frontMatter: "observer: asker"}, "not a person", "observer"},
		{policyFixture{frontMatter: "require: [estimat]"}, "`estimate`", "require"},
		{policyFixture{skills: "İş | anyone\nIŞ | nobody"}, "repeats", "IŞ"},
		{policyFixture{skills: "do | nobdy"}, "did you mean `nobody`?", "nobdy"},
		{policyFixture{skills: "do | nobody, ann"}, "part of a list", "do"},
		{policyFixture{skills: "do | "}, "empty", "do"},
		{policyFixture{skills: "all | anyone"}, "cannot name a skill", "all"},
		{policyFixture{fields: "a | all | text | request\nA | do | text | request"}, "repeats", "| A |"},
		{policyFixture{fields: "a | od | text | request"}, "did you mean `do`?", "od"},
		{policyFixture{fields: "not | do | number | = 1"}, "operator", "not"},
		{policyFixture{fields: "True | do | number | = 1"}, "literal", "True"},
		{policyFixture{fields: "depth | do | number | = 1"}, "built-in", "depth"},
		{policyFixture{fields: "a | do | nubmer | request"}, "did you mean `number`?", "nubmer"},
		{policyFixture{fields: "a | do | money | request"}, "currency", "money"},
		{policyFixture{fields: "a | do | one of x, X | request"}, "twice", "one of"},
		{policyFixture{fields: "a | do | number | request, default -1"}, "negative", "default"},
		{policyFixture{fields: "a | do | number | request, default 5.000"}, "ambiguous", "default"},
		{policyFixture{fields: "a | do | number | request, default 2,5"}, "ambiguous", "default"},
		{policyFixture{fields: "a | do | number | request, optinal"}, "cannot follow", "optinal"},
		{policyFixture{fields: "a.b | do | number | request"}, "not declared", "a.b"},
		{policyFixture{fields: "a | do | number | = b\nb | do | number | = a + 1"}, "depends on itself", "= a"},
		{policyFixture{fields: "a | do | money USD | = 5"}, "is needed", "= 5"},
		{policyFixture{fields: "a | do | number | request", rules: "R | all | a > 1 | deny"}, "declared for `all`", "| R"},
		{policyFixture{fields: "a | do | number | request", rules: "R | do, other | a > 1 | deny"}, "not a field of other", "| R"},
		{policyFixture{fields: "a | do | money USD | request\na | other | money EUR | request", rules: "R | do, other | total(a, ever) > a | deny"}, "would add", "| R"},
		{policyFixture{rules: "R | do | estimate > 1h | deny"}, "require: [estimate]", "| R"},
		{policyFixture{fields: "a | do | number | result\nb | do | number | = a", rules: "R | do | b > 1 | approve: cfo"}, "already be done", "| R"},
		{policyFixture{fields: "a | do | number | result", rules: "R | do | a > 1 | risk: high"}, "already be done", "| R"},
		{then("allow"), "no `allow` rule", "| R"}, {then("aprove: cfo"), "did you mean `approve`?", "| R"},
		{then("approve cfo"), "cannot be read", "| R"}, {then("approve: asker"), "only people", "| R"},
		{then("approve: cfo, ceo"), "ambiguous", "| R"}, {then("approve: cfo or ceo and ann"), "ambiguous", "| R"},
		{then("approve: 2 of singer"), "`signer`", "| R"}, {then("approve: 0 of signer"), "in range", "| R"},
		{then("approve: cfo and"), "unknown person", "| R"}, {then("approve: manager of s"), "`person`", "| R"},
		{then("sample 0%: cfo"), "share", "| R"}, {then("sample 2,5%: cfo"), "ambiguous", "| R"}, {then("risk: hihg"), "`high`", "| R"},
		{then("~~deny~~"), "strikethrough", "| R"}, {then("<s>deny</s>"), "strikethrough", "| R"}, {then("de\u200bny"), "invisible", "| R"},
		{policyFixture{rules: "R | do | `true || false` | deny"}, "6 cells", "| R"},
		{policyFixture{rules: "R | do | deny"}, "3 cells", "| R"},
		{policyFixture{examples: "do | | deny"}, "expects `deny`, but gets `allow`", "deny"},
		{policyFixture{examples: "do | a: 5,000 | invalid"}, "ambiguous", "5,000"},
		{policyFixture{examples: "do | a: [ | invalid"}, "not valid YAML", "a: ["},
		{policyFixture{examples: "do | | alow"}, "`allow`", "alow"},
		{policyFixture{prose: strings.Replace(denyTable, "Then", "Than", 1)}, "did you mean `then`?", "Than"},
		{policyFixture{prose: "| Rules | Skil | If | Do |\n|-|-|-|-|\n"}, "unknown column", "Rules"},
		{policyFixture{prose: "| Rule | Skill | When |\n|-|-|-|\n"}, "no column then", "Rule"},
		{policyFixture{prose: "| Rule | Skill | When | Then | Koşul |\n|-|-|-|-|-|\n"}, "repeated", "Rule"},
		{policyFixture{prose: strings.Replace(denyTable, "|---|---|---|---|\n", "", 1)}, "no table starts here", "Rule"},
		{policyFixture{prose: denyTable + "\n| Late | do | always | deny |\n"}, "cut off", "Late"},
		{policyFixture{prose: denyTable + "\nSome words.\n\nLate | do | always | deny\n"}, "cut off", "Late"},
		{policyFixture{prose: denyTable + "<!-- x -->\n| Late | do | always | deny |\n"}, "cut off", "Late"},
		{policyFixture{prose: "<!--\n" + denyTable + "-->\n"}, "comment", "Rule"},
		{policyFixture{prose: "Old: <!--\n\n" + denyTable + "\n-->\n"}, "comment", "Rule"},
		{policyFixture{prose: strings.ReplaceAll(denyTable, "|", "\t")}, "it has no `|`", "Rule"},
		{policyFixture{prose: strings.ReplaceAll(denyTable, "|", `\|`)}, "it has no `|`", "Rule"},
		{policyFixture{prose: "<table><tr><th>Rule</th><th>Skill</th><th>When</th><th>Then</th></tr></table>"}, "it has no `|`", "Rule"},
		{policyFixture{prose: "<table>\n<TR>\n  <td>Rule</td>\n  <td>Skill</td>\n</TR>\n</table>"}, "it has no `|`", "<TR>"},
		{policyFixture{prose: "when_not_allowed: reject"}, "outside the front matter", "when_not"},
		{policyFixture{prose: "Queue: we try to keep it short.\n\nrequire: [estimate]"}, "outside the front matter", "require"},
		{policyFixture{prose: indentDenyTable("> ")}, "quote or a list", "Rule"},
		{policyFixture{prose: "- Note\n\n" + indentDenyTable("  ")}, "quote or a list", "Rule"},
		{policyFixture{prose: indentDenyTable("    ")}, "indented", "Rule"},
		{policyFixture{prose: strings.Replace(denyTable, "|---", "\t|---", 1)}, "no table starts here", "Rule"},
		{policyFixture{prose: "```\n\n" + denyTable}, "never closed", "Rule"},
		{policyFixture{prose: "| a | b | c | d |\n|-|-|-|-|\n" + denyTable}, "joined", "Rule"},
		{policyFixture{prose: strings.Repeat(">", 100) + " deep"}, "nested", "deep"},
		{policyFixture{prose: strings.Repeat("a", MaxPolicyBytes)}, "larger than", ""},
		{policyFixture{prose: strings.Repeat("|a", 999) + "\n" + strings.Repeat("|-", 999) + strings.Repeat("\nx", 999)}, "100000 cells", "x"},
		{policyFixture{prose: "caf\xe9"}, "UTF-8", "caf"},
		{policyFixture{rules: strings.Repeat("R | do | always | deny\n", MaxRows+1)}, "at most 1000", "| R"},
		{policyFixture{orgYAML: "risk:\n  high: {skills: [od]}"}, "did you mean `do`?", "high"},
		{policyFixture{orgYAML: "risk:\n  high: {skills: [do]}\n  low: {skills: [DO]}"}, "repeats", "low"},
		{policyFixture{orgYAML: "risk:\n  severe: {approve: cfo}"}, "unknown key", "severe"},
		{policyFixture{orgYAML: "risk:\n  high: {approve: manager of x}"}, "cannot read a field", "high"},
		{policyFixture{orgYAML: "  extra: {responsible_id: ann}"}, "no policy.md", "extra"},
	} {
		assertLoadProblem(t, test.buildFiles(), test.expected, test.line)
	}
}

func TestLoadReportsFileProblems(t *testing.T) {
	t.Parallel()
	for _, test := range [][3]string{
		{"agents/wroker/policy.md", requesterOnlyPolicy, "name the directory `worker`"},
		{"agents/Worker/policy.md", requesterOnlyPolicy, "already has the policy"},
		{"agents/asker/policy.md", "# Asker", "no front matter"},
		{"agents/asker/policy.md", "---\ncapacity: 1\n", "never closed"},
		{"agents/asker/policy.md", "---\n---\n", "no capacity"},
		{"../notes.txt", "", "not a file of an organisation"},
	} {
		files := policyFixture{}.buildFiles()
		files[test[0]] = test[1]
		assertLoadProblem(t, files, test[2], "")
	}
}

func TestLoadReportsEachProblemOnce(t *testing.T) {
	t.Parallel()
	files := policyFixture{
		orgYAML: "colour: red", frontMatter: "qeue: 1", fields: "a | do, other | nubmer | request",
		rules: "A | do, other | a > 1 | deny\nB | do, other | b > 1 or c > 1 | approve: cfoo",
	}.buildFiles()
	_, err := Load(files)
	problems, _ := errors.AsType[Problems](err)
	var locations []string
	for _, p := range problems {
		locations = append(locations, fmt.Sprint(filepath.Base(p.File), ":", p.Line))
	}
	expect.Equal(t, fmt.Sprint(err), fmt.Sprint(locations), "[org.yaml:14 policy.md:3 policy.md:13 policy.md:18 policy.md:18 policy.md:18]")
}

func TestLoadCollectsGuidanceAndNotes(t *testing.T) {
	t.Parallel()
	prose := "You must ask first.\nBu iş onay ister.\nMustard is fine, and so is a | b.\n\n| City | Hours |\n|---|---|\n| Izmir | 9-5 |\n\n```\n" + denyTable + "```"
	o := policyFixture{
		fields: "text | do | text | request\ncount | do | number | request, default 0", rules: "Met | do | count(open) > count | approve: cfo\nUnmet | do | false | deny",
		examples: "do | text: a, now: 2027-03-01 | approve: CFO\nnew | | exception: lead\ndo | text: 5 | invalid", prose: prose,
	}.mustLoad(t)
	expect.Equal(t, "guidance", o.Policy("worker").Guidance, prose)
	expect.Equal(t, "notes", len(o.Notes()), 4)
	expect.Contains(t, Problems(o.Notes()).Error(), `exercises the rule "Unmet"`, "You must", "onay ister", "in a code block")
}

func TestCompileSkipsExamples(t *testing.T) {
	t.Parallel()
	_, err := Compile(policyFixture{examples: "do | | deny"}.buildFiles())
	expect.Equal(t, "error", err, nil)
}

func TestReadDirDecodesUTF16(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, orgFile), []byte("\xff\xfea\x00:\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	files, err := ReadDir(dir)
	expect.NoError(t, err)
	expect.Equal(t, "files", fmt.Sprint(files), "map[org.yaml:a:]")
}
