package policy

import (
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/markdown"
)

type keywords = []*keyword.Word

// The enforced tables.
var (
	skillsTable = &markdown.TableKind{
		Name:     "Skills",
		Required: keywords{keyword.Skill, keyword.WhoMayAsk},
		Optional: keywords{keyword.Risk, keyword.Retries, keyword.Description},
	}
	fieldsTable = &markdown.TableKind{
		Name:     "Fields",
		Required: keywords{keyword.Field, keyword.Skill, keyword.Type, keyword.Source},
		Optional: keywords{keyword.Description},
	}
	rulesTable = &markdown.TableKind{
		Name:     "Rules",
		Required: keywords{keyword.Rule, keyword.Skill, keyword.When, keyword.Then},
		Optional: keywords{keyword.Mode},
	}
	examplesTable = &markdown.TableKind{
		Name:     "Examples",
		Required: keywords{keyword.Skill, keyword.Example, keyword.Expect},
		Optional: keywords{keyword.From, keyword.Rule},
	}
)

// Limits on one policy.
const (
	// MaxSkills applies to the Skills tables.
	MaxSkills = 200
	// MaxRows applies to each of the other kinds of table.
	MaxRows = 1000
	// maxCompiledBytes bounds the text of fields and rules, counted once for each skill that a row names.
	maxCompiledBytes = 2 << 20
)

func (pc *policyCompiler) checkLimits() bool {
	problemCount, compiledBytes := len(pc.Problems), 0
	for _, kind := range []*markdown.TableKind{skillsTable, fieldsTable, rulesTable, examplesTable} {
		rows, limit := pc.doc.Rows[kind], MaxRows
		if kind == skillsTable {
			limit = MaxSkills
		}
		if len(rows) > limit {
			pc.Errorf(rows[limit].Line, "split the agent in two", "a policy can have at most %d rows of %s", limit, kind.Name)
		}
		for _, row := range rows {
			compiledBytes += len(pc.Lines[row.Line-1]) * (1 + strings.Count(row.Cell(keyword.Skill), ","))
		}
	}
	if compiledBytes > maxCompiledBytes {
		pc.Errorf(1, "write `all` in place of long lists of skills, or split the agent in two",
			"the rows come to more than %d MiB when each is counted for every skill that it names", maxCompiledBytes>>20)
	}
	return len(pc.Problems) == problemCount
}

// splitList splits cell at commas and at the keywords in separators.
func splitList(cell string, separators ...*keyword.Word) []string {
	var items []string
	for part := range strings.SplitSeq(cell, ",") {
		var item []string
		for word := range strings.FieldsSeq(part) {
			if len(item) > 0 && keyword.Find(word, separators...) != nil {
				items, item = append(items, strings.Join(item, " ")), nil
			} else {
				item = append(item, word)
			}
		}
		items = append(items, strings.Join(item, " "))
	}
	return items
}
