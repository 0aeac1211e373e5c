package org

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestParseBuildsHierarchy(t *testing.T) {
	f := source.NewFile("org.yaml", `saat_dilimi: Europe/Istanbul
people:
  CEO: {roles: [admin, Signer]}
  lead: {responsible_id: ceo, roles: signer, deputy: {id: IDIL, from: 2027-01-01, until: 2027-01-31}}
  idil: &report {sorumlu_id: Lead}
  007: *report
  alone:
agents:
  bot: {responsible_id: İDİL, needs_parent: yes}
`)
	h, _ := Parse(f)
	if len(f.Problems) > 0 {
		t.Fatal(f.Problems)
	}
	expect.Equal(t, "PersonIDs", fmt.Sprint(h.PersonIDs()), "[CEO lead idil 007 alone]")
	expect.Equal(t, "MaxDepth", h.MaxDepth, 5)
	expect.Equal(t, "NeedsParent of bot", h.Agent("BOT").NeedsParent, true)
	expect.Equal(t, "DelegatesTo of idil", fmt.Sprint(h.Person("ıdıl").DelegatesTo), "[bot]")
	expect.Equal(t, "Holders of signer", fmt.Sprint(h.Role("SIGNER").Holders), "[CEO lead]")
	expect.Equal(t, "IsAbove(ceo, bot)", h.IsAbove("ceo", "bot"), true)
	expect.Equal(t, "IsAbove(lead, lead)", h.IsAbove("lead", "lead"), false)
	expect.Equal(t, "HasRole(lead, signer)", h.HasRole("lead", "signer"), true)
	expect.Equal(t, "HasRole(lead, admin)", h.HasRole("lead", RoleAdmin), false)
	expect.Equal(t, "FindCommonManager(bot, 007)", h.FindCommonManager("bot", "007"), "lead")
	expect.Equal(t, "FindCommonManager(lead, bot)", h.FindCommonManager("lead", "bot"), "CEO")
	expect.Equal(t, "FindCommonManager(alone, bot)", h.FindCommonManager("alone", "bot"), "")
	expect.Equal(t, "FindEligibleManager(idil) without lead", h.FindEligibleManager("idil", []string{"LEAD"}), "CEO")
	expect.Equal(t, "FindEligibleManager(lead) without ceo", h.FindEligibleManager("lead", []string{"ceo"}), "")
	deputy := h.Person("lead").Deputy
	expect.Equal(t, "Deputy.From", deputy.From.UTC().Format(time.DateTime), "2026-12-31 21:00:00")
	expect.Equal(t, "Deputy.Until", deputy.Until.UTC().Format(time.DateTime), "2027-01-31 21:00:00")
}

func TestFoldCaseMergesDottedAndDotlessI(t *testing.T) {
	expect.Equal(t, "FoldCase", keyword.FoldCase("İIıi̇ ÇAĞ Ç"), "iiii çağ ç")
}

func TestParseReportsProblems(t *testing.T) {
	aliasBomb := "a0: &a0 [x, x]\n"
	for i := range 25 {
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, expected := range map[string]string{
		"":                                       ":1: the organisation has no people",
		"peple: {}":                              "did you mean `people`?",
		"people: {a: {}}\npeople: {b: {}}":       ":2: the key `people` repeats line 1",
		"people:\n  a: {}\n  A: {}":              ":3: `A` is already the person on line 2",
		"people: {a: {roles: [a]}}":              "already the person",
		"people: {admin: {}}":                    "already a role",
		"people: {Originator: {}}":               "reserved",
		"people: {operator: {}}":                 "reserved",
		"people: {a.b: {}}":                      "cannot be an id",
		"people: {a: {email: nope}}":             "not an email",
		"people: {a: {deputy: {id: a}}}":         "own deputy",
		"people: {a: {delegates_to: [a]}}":       "not an agent",
		"people: {ann: {responsible_id: an}}":    "did you mean `ann`?",
		"people: {a: {}}\nagents: {b: {}}":       ":2: the agent `b` has no responsible_id",
		"timezone: Mars/Olympus":                 "unknown timezone",
		"max_depth: 0":                           "from 1 to 100",
		"people:\n\ta: {}":                       "not valid YAML",
		"people: {a: {}}\n---\nagents: {}":       "second YAML document",
		"people: *nowhere":                       "no anchor",
		"people: !!set {}":                       "tag",
		strings.Repeat("k:\n", 10_001):           "at most 10000 keys",
		aliasBomb:                                "expands",
		"a: " + strings.Repeat("[", 10_000):      "nested",
		"a:\n" + strings.Repeat("- ", 100) + "x": "nested",
		"people: {a: {}}\nagents: {b: {responsible_id: a, in_process: maybe}}":                                   "in_process cannot be `maybe`",
		"people: {a: {}}\nagents: {b: {responsible_id: a, süreç_içi: evet, http: {url: 'https://example.com'}}}": "both in_process and remote",
		"people: {a: {responsible_id: b}, b: {responsible_id: a}}":                                               "loop: a, b, a",
	} {
		f := source.NewFile("org.yaml", text)
		Parse(f)
		if !strings.Contains(f.Problems.Error(), expected) {
			t.Errorf("%.60q: expected %q, got:\n%v", text, expected, f.Problems)
		}
	}
}

func TestCountFilledSlots(t *testing.T) {
	slots := [][]string{{"a", "b"}, {"a"}, {"c"}}
	for people, expected := range map[string]int{"": 0, "a a": 1, "a b": 2, "b c x": 2, "a b c": 3} {
		expect.Equal(t, "slots filled by "+people, CountFilledSlots(slots, strings.Fields(people)), expected)
	}
}
