package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// samplePolicy names a policy of an example organisation, with requests that exercise each of its rows.
type samplePolicy struct {
	org, agent, from string
	skills           []string
	inputs, results  []string
}

func formatOrderInput(amount int, vendor, kind string, items int) string {
	return fmt.Sprintf(`{"amount":%d,"vendor":%q,"for_person":"designer","items":[%s]}`, amount, vendor,
		strings.TrimSuffix(strings.Repeat(`{"kind":"`+kind+`"},`, items), ","))
}

var samplePolicies = []samplePolicy{
	{"hiring", "HR_assistant", "recruitment_scheduler", []string{"open_position", "query_salary", "change_salary"},
		[]string{`{}`, `{"count":1}`, `{"count":5}`, `{"count":1.5}`}, []string{`{"postings":["a"]}`, `{"band":"a"}`, `{}`}},
	{"hiring-tr", "HR_assistant", "recruitment_scheduler", []string{"ilan_aç", "maaş_sorgula", "maaş_değiştir"},
		[]string{`{"unvan":"a"}`, `{"adet":1}`, `{"adet":5}`, `{"adet":51}`, `{"adet":2,"kıdem":"yönetici"}`}, []string{`{"ilanlar":["a"]}`, `{}`}},
	{"purchasing", "buyer", "office_agent", []string{"buy", "sell"}, []string{
		formatOrderInput(1, "a.example.com", "software", 1), formatOrderInput(1, "a.example.net", "supplies", 1), formatOrderInput(-1, "a.example.com", "supplies", 1),
		formatOrderInput(1, "a.example.com", "gift_card", 3), formatOrderInput(1_000_000, "a.example.com", "supplies", 1),
	}, []string{`{"order_id":"a","charged":2}`, `{}`}},
}

// recordDecisions returns a transcript of the evaluations of the sample's requests and results, with
// empty totals and after twenty equal requests.
func (s samplePolicy) recordDecisions(o *Organisation) string {
	var out strings.Builder
	for _, skill := range s.skills {
		for _, input := range s.inputs {
			r, loadedTotals := Request{From: s.from, To: s.agent, Skill: skill, Input: jsontext.Value(input), Now: mondayNoon}, NewTotals()
			loadedTotals.SetOrganisation(o)
			evaluation := o.Evaluate(r, nil)
			fmt.Fprintln(&out, skill, input, formatOutcome(evaluation), evaluation.Risk, evaluation.Notify, len(evaluation.Rules), string(evaluation.Input))
			for _, p := range evaluation.ApproverGroups {
				fmt.Fprintln(&out, p.QuorumSlots, p.InPerson)
			}
			if evaluation.Input == nil {
				continue
			}
			for range 20 {
				loadedTotals.Add(r, EntryCompleted)
			}
			fmt.Fprintln(&out, formatOutcome(o.Evaluate(r, loadedTotals)))
			for _, result := range s.results {
				after := o.EvaluateResult(Result{Request: r, Value: jsontext.Value(result), MatchedRules: evaluation.Rules, Now: mondayNoon}, nil)
				fmt.Fprintln(&out, after.Reason.Code, len(after.Reviews), len(after.Samples))
			}
		}
	}
	return keyword.FoldCase(out.String())
}

func newRegexpReplacer(pattern, with string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(text string) string { return re.ReplaceAllString(text, with) }
}

func newCellWrapper(mark string) func(string) string {
	cell := regexp.MustCompile(`\| [^|\n]+ `)
	return func(text string) string {
		return cell.ReplaceAllStringFunc(text, func(c string) string {
			if strings.Contains(c, mark) {
				return c
			}
			return "| " + mark + strings.Trim(c, "| ") + mark + " "
		})
	}
}

func TestLoadIgnoresFormatting(t *testing.T) {
	t.Parallel()
	keepCase := regexp.MustCompile(`(?i)Europe/Istanbul`)
	for name, form := range map[string]func(string) string{
		"byte-order mark":  func(text string) string { return "\ufeff" + text },
		"CRLF":             newRegexpReplacer("\n", "\r\n"),
		"trailing spaces":  newRegexpReplacer("\n", "  \t\n"),
		"no-break spaces":  newRegexpReplacer(" ", "\u00a0"),
		"no final newline": strings.TrimSpace,
		"alignment colons": newRegexpReplacer(`\|---`, "|:---:"),
		"no outer pipes":   newRegexpReplacer(`(?m)^\| ?| ?\|$`, ""),
		"bold cells":       newCellWrapper("**"),
		"code cells":       newCellWrapper("`"),
		"no code marks":    newRegexpReplacer("`", ""),
		"escapes":          newRegexpReplacer(`(?m)^(\| \pL+)_`, `$1\_`),
		"curly quotes":     newRegexpReplacer(`"([^"]*)"`, "“$1”"),
		"symbols":          strings.NewReplacer(">=", "≥", "!=", "≠").Replace,
		"NFD":              norm.NFD.String,
		"upper case":       func(text string) string { return keepCase.ReplaceAllString(strings.ToUpper(text), "Europe/Istanbul") },
		"Turkish capitals": newRegexpReplacer(`(\|[^|\n]*)i`, "${1}İ"),
		"columns swapped":  newRegexpReplacer(`(?m)^(\|[^|\n]*)(\|[^|\n]*)`, "$2$1"),
	} {
		for _, s := range samplePolicies {
			files := readExampleFiles(t, s.org)
			expected := s.recordDecisions(mustLoad(t, files))
			for path := range files {
				files[path] = form(files[path])
			}
			if o, err := Load(files); err != nil {
				t.Errorf("%s, %s: %v", name, s.org, err)
			} else {
				expect.Equal(t, name+", "+s.org, s.recordDecisions(o), expected)
			}
		}
	}
}

// listTypoOffsets returns the rune offsets of the table syntax and keywords in text.
func listTypoOffsets(text []rune) (sites []int) {
	var keywords []string
	for _, spelling := range keyword.ListSpellings(keyword.ListAll()...) {
		keywords = append(keywords, strings.Fields(keyword.FoldCase(spelling))...)
	}
	start := 0
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "|") {
			sites = append(sites, start-1)
			// Choices, defaults and string literals are skipped, since a typo in one is a different valid value.
			for _, at := range regexp.MustCompile(`(one of|seçenek:)[^|]*|["“][^|]*["”]|[\pL_]+|[-|\n:]`).FindAllStringIndex(line, -1) {
				if word := line[at[0]:at[1]]; strings.Trim(word, "-|\n:") == "" || slices.Contains(keywords, keyword.FoldCase(word)) {
					for i := range len([]rune(word)) {
						sites = append(sites, start+len([]rune(line[:at[0]]))+i)
					}
				}
			}
		}
		start += len([]rune(line))
	}
	return sites
}

func TestCompileAfterTypoKeepsVerdictsOrFails(t *testing.T) {
	t.Parallel()
	for _, s := range samplePolicies {
		t.Run(s.org, func(t *testing.T) {
			t.Parallel()
			clean, path := readExampleFiles(t, s.org), policyPath(s.agent)
			expected, text := s.recordDecisions(mustLoad(t, clean)), []rune(clean[path])
			sites, keys, random, rejected := listTypoOffsets(text), []rune("|-:\n `*~#><!\\,.=aeıx1"), rand.New(rand.NewPCG(3, 4)), 0
			typoCount := expect.ScaleCount(120)
			for range typoCount {
				at, key, mutated := sites[random.IntN(len(sites))], keys[random.IntN(len(keys))], slices.Clone(text)
				switch random.IntN(4) {
				case 0:
					mutated = slices.Delete(mutated, at, at+1)
				case 1:
					mutated = slices.Insert(mutated, at, key)
				case 2:
					mutated[at] = key
				default:
					mutated[at-1], mutated[at] = mutated[at], mutated[at-1]
				}
				files := maps.Clone(clean)
				files[path] = string(mutated)
				// Compile does not run the examples, which could detect the typo.
				if o, err := Compile(files); err != nil {
					rejected++
				} else if s.recordDecisions(o) != expected {
					t.Errorf("this typo compiles and changes a verdict: %q", string(mutated[max(at-40, 0):min(at+40, len(mutated))]))
				}
			}
			expect.Equal(t, "more than half of the typos are rejected", rejected > typoCount/2, true)
		})
	}
}
