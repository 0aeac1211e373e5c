package policy

import (
	"testing"
)

func TestLoadChecksRetentionAgainstTotals(t *testing.T) {
	t.Parallel()
	newFixture := func(when string) policyFixture {
		return policyFixture{orgYAML: "retention: {content: 30 days}\n", fields: reportFields, rules: "R | do | " + when + " > 1 | deny"}
	}
	for _, when := range []string{"total(n, 30 days)", "total(n, today, v)", "total(n, open)", "total(spent, chain)", "count(ever)", "count(this year, requester)"} {
		newFixture(when).mustLoad(t)
	}
	for when, expected := range map[string]string{
		"total(n, 31 days)":              "needs content for",
		"count(this month, v)":           "needs content for",
		"count(2 months, task)":          "needs content for",
		"total(usage.tokens, this year)": "needs content for",
		"total(n, ever)":                 "needs content permanently",
	} {
		assertLoadProblem(t, newFixture(when).buildFiles(), expected, when)
	}
}

func TestLoadRejectsInvalidRetention(t *testing.T) {
	t.Parallel()
	for _, period := range []string{"0", "soon", "-1 day"} {
		assertLoadProblem(t, policyFixture{orgYAML: "retention: {content: " + period + "}\n"}.buildFiles(), "the retention of content cannot be", "retention")
	}
}
