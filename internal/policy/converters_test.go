package policy

import (
	"fmt"
	stdhtml "html"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// plainSamplePolicy is testdata/plain, whose cells have no backticks. Each input matches one rule or reads one default.
var plainSamplePolicy = samplePolicy{org: "plain", agent: "payer", from: "clerk", skills: []string{"pay_invoice"}, inputs: []string{
	`{"amount":1}`, `{"amount":1001}`, `{"amount":1,"method":"C#"}`, `{"amount":1,"method":"card"}`,
	`{"amount":1,"payee":"pay@example.com"}`, `{"amount":1,"payee":"www.example.com"}`, `{"amount":1,"payee":"https://example.com/a_b"}`,
	`{"amount":1,"payee":"O'Brien"}`, `{"amount":1,"payee":"a--b..."}`, `{"amount":1,"payee":"a casino b"}`, `{"amount":1,"payee":"12"}`,
	`{"amount":1,"payee":"a.example.net"}`, `{"amount":1,"payee":"a.example.org"}`, `{"amount":1,"payee":"$5 [x] ~ 1 < 2 | !"}`,
}}

// baseline is a valid policy, and the verdicts that every edited form of it must keep.
type baseline struct {
	samplePolicy
	files    Files
	verdicts string
}

func loadBaselines(t *testing.T) map[string]baseline {
	t.Helper()
	plainFiles, err := ReadDir("testdata/plain")
	expect.NoError(t, err)
	baselines := map[string]baseline{"plain": {plainSamplePolicy, plainFiles, plainSamplePolicy.recordDecisions(mustLoad(t, plainFiles))}}
	for _, s := range samplePolicies {
		files := readExampleFiles(t, s.org)
		baselines[s.org] = baseline{s, files, s.recordDecisions(mustLoad(t, files))}
	}
	return baselines
}

func (b baseline) getText() string { return b.files[policyPath(b.agent)] }

// checkEdited fails the test if text compiles and gives other verdicts. It reports whether text compiles.
// Examples are not run, so that they cannot mask a misread rule.
func (b baseline) checkEdited(t *testing.T, name, text string) bool {
	t.Helper()
	files := maps.Clone(b.files)
	files[policyPath(b.agent)] = text
	o, err := Compile(files)
	if err == nil && b.recordDecisions(o) != b.verdicts {
		t.Errorf("%s compiles and gives other verdicts:\n%s", name, text)
	}
	return err == nil
}

func isTableRow(line string) bool { return strings.HasPrefix(line, "|") }

func TestCompileConvertedPolicyKeepsVerdictsOrFails(t *testing.T) {
	t.Parallel()
	baselines, checkedRows := loadBaselines(t), map[string]bool{}
	archives, _ := filepath.Glob("testdata/converted/*.txtar")
	expect.Equal(t, "archive count", len(archives), 3)
	for _, path := range archives {
		archive, err := txtar.ParseFile(path)
		expect.NoError(t, err)
		for _, file := range archive.Files {
			orgName, conversion, _ := strings.Cut(file.Name, "/")
			b, name, text := baselines[orgName], path+": "+file.Name, string(file.Data)
			if !strings.HasPrefix(text, "---\n") {
				expect.Equal(t, name+" compiles without front matter", b.checkEdited(t, name, text), false)
				// A user who gets that error restores the front matter.
				frontMatter, _, _ := strings.Cut(b.getText(), "\n---\n")
				text = frontMatter + "\n---\n" + text
			}
			compiles := b.checkEdited(t, name, text)
			if orgName != "plain" && slices.Contains([]string{"gfm", "commonmark_x", "smart", "default", "unwrapped"}, conversion) {
				expect.Equal(t, name+" compiles", compiles, true)
			}
			// The first error would hide a second, so each converted row is also tried among the original ones.
			converted := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !isTableRow(line) })
			original := slices.DeleteFunc(strings.Split(b.getText(), "\n"), func(line string) bool { return !isTableRow(line) })
			for i := 0; orgName == "plain" && len(converted) == len(original) && i < len(original); i++ {
				if !checkedRows[original[i]+converted[i]] {
					checkedRows[original[i]+converted[i]] = true
					b.checkEdited(t, name+": "+converted[i], strings.Replace(b.getText(), original[i]+"\n", converted[i]+"\n", 1))
				}
			}
		}
	}
}

func newFormatEdit(format string) func(string) string {
	return func(cell string) string { return fmt.Sprintf(format, cell) }
}

// skipCodeSpans applies edit only to cells without a code span, as an editor does.
func skipCodeSpans(edit func(string) string) func(string) string {
	return func(cell string) string {
		if strings.Contains(cell, "`") {
			return cell
		}
		return edit(cell)
	}
}

// cellEdits are changes that editors make to one cell.
var cellEdits = []func(string) string{
	newFormatEdit("**%s**"), newFormatEdit("*%s*"), newFormatEdit("_%s_"), newFormatEdit("<u>%s</u>"), newFormatEdit("<b>%s</b>"), newFormatEdit("==%s=="), newFormatEdit("%s<br>"),
	newFormatEdit(`<span style="color:red">%s</span>`), newFormatEdit("<p>%s</p>"), newFormatEdit("[%s](#top)"), newFormatEdit("[%s]{.underline}"),
	newFormatEdit("%s[^1]"), newFormatEdit("%s&nbsp;"), newFormatEdit("\u200b%s"), newFormatEdit("%s <!-- x -->"),
	skipCodeSpans(stdhtml.EscapeString),
	skipCodeSpans(newRegexpReplacer(`(\w+@[\w.]+|https://[\w./]+)`, "<$1>")),
	skipCodeSpans(newRegexpReplacer(`(\w+@[\w.]+|www\.[\w.]+)`, "[$1](https://example.com)")),
	skipCodeSpans(newRegexpReplacer(`"([\w@.']+)"`, `"**$1**"`)),
	skipCodeSpans(newRegexpReplacer(`"([\w@.']+)"`, `"*$1*"`)),
	skipCodeSpans(newRegexpReplacer(`"([\w@.']+)"`, "\"`$1`\"")),
	skipCodeSpans(newRegexpReplacer(`\*([^*\s][^*]*)\*`, "_${1}_")),
	skipCodeSpans(newRegexpReplacer(`[_#$\[\]<>~!.&-]`, `\$0`)),
	skipCodeSpans(newRegexpReplacer(`["']`, `\$0`)),
	skipCodeSpans(newRegexpReplacer(`"([^"]*)"`, "“$1”")),
	skipCodeSpans(strings.NewReplacer("'", "’", "--", "–", "...", "…").Replace),
}

func joinRows(rows [][]string, prefix, separator, suffix string) string {
	var text strings.Builder
	for _, row := range rows {
		text.WriteString(prefix + strings.Join(row, separator) + suffix + "\n")
	}
	return text.String()
}

func formatPipeTable(rows [][]string) string {
	return joinRows(slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"---"}, len(rows[0]))), "| ", " | ", " |")
}

func newTableFormatter(prefix, separator, suffix string) func([][]string) string {
	return func(rows [][]string) string { return joinRows(rows, prefix, separator, suffix) }
}

// tableFormats are the forms in which editors and converters write one table.
var tableFormats = []func(rows [][]string) string{
	newTableFormatter("", "\t", ""), newTableFormatter("", ",", ""), newTableFormatter(`"`, `";"`, `"`), newTableFormatter("", " ", "\n"), newTableFormatter("", "\n\n", "\n"),
	newTableFormatter("- ", "\n  - ", ""), newTableFormatter("│ ", " │ ", " │"), newTableFormatter(`\| `, ` \| `, ` \|`), newTableFormatter("| ", " | ", " |\n"),
	newTableFormatter("<tr><td>", "</td><td>", "</td></tr>"), newTableFormatter("<tr>\n<td>\n\n", "\n\n</td>\n<td>\n\n", "\n\n</td>\n</tr>"),
	func(rows [][]string) string {
		return joinRows(slices.Insert(slices.Clone(rows), 1, slices.Repeat([]string{"-----"}, len(rows[0]))), "  ", "   ", "")
	},
	func(rows [][]string) string { return strings.ReplaceAll(formatPipeTable(rows), "\n", " ") + "\n" },
	func(rows [][]string) string { return newRegexpReplacer(`(?m)^\|`, "> |")(formatPipeTable(rows)) },
	func(rows [][]string) string { return formatPipeTable(rows[1:]) },
	func(rows [][]string) string {
		return formatPipeTable(slices.Insert(slices.Clone(rows), 0, make([]string, len(rows[0]))))
	},
	func(rows [][]string) string {
		return formatPipeTable(slices.Concat([][]string{strings.Fields("A B C D E")[:len(rows[0])]}, rows[1:]))
	},
}

var pipeTable = regexp.MustCompile(`(?m)(^\|.*\n)+`)

// editRandomTable edits the cells or the format of one table of text.
func editRandomTable(text string, random *rand.Rand) string {
	tables := pipeTable.FindAllString(text, -1)
	table := tables[random.IntN(len(tables))]
	var rows [][]string
	for line := range strings.Lines(table) {
		if !strings.HasPrefix(line, "|---") {
			rows = append(rows, strings.Split(strings.Trim(line, "| \n"), " | "))
		}
	}
	format := formatPipeTable
	if random.IntN(3) == 0 {
		format = tableFormats[random.IntN(len(tableFormats))]
	}
	for range random.IntN(3) {
		edit, row := cellEdits[random.IntN(len(cellEdits))], rows[random.IntN(len(rows))*random.IntN(2)]
		onlyColumn := random.IntN(2*len(row)) - len(row) // A negative index selects every column.
		for column, cell := range row {
			if onlyColumn < 0 || onlyColumn == column {
				row[column] = edit(cell)
			}
		}
	}
	return strings.Replace(text, table, format(rows), 1)
}

func TestCompileAfterRandomEditKeepsVerdictsOrFails(t *testing.T) {
	t.Parallel()
	editCount := expect.ScaleCount(100)
	for name, b := range loadBaselines(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compiledCount := 0
			for seed := range uint64(editCount) {
				text := editRandomTable(b.getText(), rand.New(rand.NewPCG(seed, 1)))
				if text != b.getText() && b.checkEdited(t, fmt.Sprint("seed ", seed), text) {
					compiledCount++
				}
			}
			expect.Equal(t, "some edited policies compile", compiledCount > 0, true)
		})
	}
}

func TestCompileAfterCellEditKeepsVerdictsOrFails(t *testing.T) {
	t.Parallel()
	b := loadBaselines(t)["plain"]
	for line := range strings.Lines(b.getText()) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		for column := 0; len(cells) > 1 && column < len(cells); column++ {
			for _, edit := range cellEdits {
				edited := slices.Clone(cells)
				edited[column] = edit(cells[column])
				if edited[column] != cells[column] {
					b.checkEdited(t, edited[column], strings.Replace(b.getText(), line, joinRows([][]string{edited}, "| ", " | ", " |"), 1))
				}
			}
		}
	}
}
