package policy

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
)

// The organisation's policy is compiled like an agent's, with one skill for each name in its Skill cells. That
// Policy owns the totals across agents. org_policy_bind.go adds its fields and rules to each agent's skills, so
// an evaluation has one list of rules.

// OrgPolicyFile is the path of the policy that applies to every agent. It is also that policy's Agent, and so the
// owner of its totals and subtotals. No id has a dot.
const OrgPolicyFile = org.PolicyFile

var orgSettingKeywords = keywords{keyword.Mode, keyword.Require}

// OrgPolicy returns the policy that applies to every agent. It is empty if the organisation has no such file.
func (o *Organisation) OrgPolicy() *Policy { return o.orgPolicy }

func newOrgPolicy() *Policy { return newPolicy(&org.Agent{ID: OrgPolicyFile}, OrgPolicyFile) }

func (p *Policy) isOrgPolicy() bool { return p.Agent == OrgPolicyFile }

// findOwnerPolicy is Policy, but also accepts OrgPolicyFile.
func (o *Organisation) findOwnerPolicy(owner string) *Policy {
	if owner == OrgPolicyFile {
		return o.orgPolicy
	}
	return o.Policy(owner)
}

// readOrgPolicyFile adds the organisation's policy.md in dir to files, if there is one.
func (files Files) readOrgPolicyFile(dir string) error {
	text, err := readTextFile(filepath.Join(dir, OrgPolicyFile), MaxPolicyBytes)
	if err == nil {
		files[OrgPolicyFile] = text
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The file is optional, so a document in another format, such as policy.pdf, is not an error.
	if misnamed := findMisnamedFile(dir, OrgPolicyFile); misnamed != nil && strings.Contains(strings.ToLower(misnamed[0].File), ".md") {
		return misnamed
	}
	return nil
}

// orgPolicyCompiler is the state of compiling the organisation's policy.md.
type orgPolicyCompiler struct {
	// policyCompiler has the file's problems, and the policy that becomes Organisation.orgPolicy.
	*policyCompiler
	// skillNames are the skills that the file's Skill cells name, as an agent spells them.
	skillNames []string
	// boundSkills caches compileBoundSkill, by the skill's name and its field indexes.
	boundSkills map[string]*skill
}

// compileOrgPolicy compiles the organisation's policy.md and, if it has no problems, applies it to the policies of
// agents. It returns nil if file is empty.
func (o *Organisation) compileOrgPolicy(file *source.File, agents []*policyCompiler) *orgPolicyCompiler {
	if slices.Equal(file.Lines, []string{""}) {
		return nil
	}
	pc := &policyCompiler{File: file, org: o, agent: o.orgPolicy.declaration, policy: o.orgPolicy}
	pc.doc = markdown.ParseWithOptionalFrontMatter(pc.File, orgSettingKeywords, skillsTable, fieldsTable, rulesTable, examplesTable)
	oc := &orgPolicyCompiler{policyCompiler: pc, boundSkills: map[string]*skill{}}
	pc.policy.Guidance = pc.doc.Guidance
	if rows := pc.doc.Rows[skillsTable]; len(rows) > 0 {
		pc.Errorf(rows[0].Line, "move the table to agents/<id>/policy.md", "the organisation's policy.md cannot have a Skills table")
	}
	if !pc.checkLimits() {
		return oc
	}
	oc.skillNames = oc.resolveSkillNames(agents, fieldsTable, rulesTable)
	pc.compileOrgTables(oc.skillNames)
	pc.checkGuidanceRows()
	oc.checkFieldSources()
	pc.policy.totalsSignature = pc.policy.computeTotalsSignature(o)
	if len(pc.Problems) > 0 {
		return oc
	}
	for _, agent := range agents {
		if agent.scopes != nil {
			oc.bindPolicy(agent)
		}
	}
	return oc
}

// resolveSkillNames returns the skills that the tables of these kinds name, and reports those that no agent lists.
func (oc *orgPolicyCompiler) resolveSkillNames(agents []*policyCompiler, kinds ...*markdown.TableKind) (names []string) {
	listed, isComplete := map[string]string{}, true
	for _, pc := range agents {
		isComplete = isComplete && pc.scopes != nil && !pc.doc.HasErrors[skillsTable]
		for s := range pc.scopes {
			if s.isListed() {
				listed[keyword.FoldCase(s.name)] = s.name
			}
		}
	}
	for _, kind := range kinds {
		for _, row := range oc.doc.Rows[kind] {
			for _, name := range splitList(row.PlainCell(keyword.Skill)) {
				declared, isListed := listed[keyword.FoldCase(name)]
				switch {
				case name == "" || keyword.All.Matches(name):
				case isListed:
					names = append(names, declared)
				case isComplete:
					oc.Errorf(row.Line, source.SuggestName(name, slices.Sorted(maps.Values(listed))), "unknown skill %s: no agent's policy lists it", source.QuoteText(name))
					fallthrough
				default:
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// compileOrgTables compiles the front matter, Fields and Rules of the organisation's policy.md into pc.policy.
func (pc *policyCompiler) compileOrgTables(skillNames []string) {
	if pc.doc.FrontMatter != nil {
		for key, n := range pc.ReadKeys(pc.removeMetadata(pc.doc.FrontMatter), orgSettingKeywords...) {
			if key == keyword.Mode {
				pc.readPolicyMode(n)
			} else {
				pc.readRequire(n)
			}
		}
	}
	for _, name := range skillNames {
		if !pc.policy.getSkill(name).isListed() {
			s := newSkill(name)
			s.line, s.requesters.anyone = 1, true
			pc.policy.skills, pc.policy.skillsByName[keyword.FoldCase(name)] = append(pc.policy.skills, s), s
		}
	}
	pc.readFields()
	pc.compileFields()
	pc.readRules()
}

// newCopyCompiler returns a compiler of the same file into policy. Its problems are its own.
func (oc *orgPolicyCompiler) newCopyCompiler(o *Organisation, policy *Policy) *policyCompiler {
	doc := *oc.doc
	doc.Rows, doc.HasErrors = maps.Clone(doc.Rows), maps.Clone(doc.HasErrors)
	return &policyCompiler{File: &source.File{Path: oc.Path, Lines: oc.Lines}, org: o, agent: policy.declaration, policy: policy, doc: &doc}
}

// checkFieldSources reports the fields that are facts. A fact is fetched on behalf of one worker.
func (oc *orgPolicyCompiler) checkFieldSources() {
	for _, scope := range oc.scopes {
		for _, e := range scope.entries {
			if row := e.row; row.origin == condition.FromFact || len(e.earlierFacts) > 0 {
				oc.Errorf(row.line, "declare it, and the rules that read it, in the agent's policy.md",
					"%s is a lookup, a parent's field or an earlier delegation, which the organisation's policy.md cannot declare", source.QuoteText(row.name))
			}
		}
	}
}

// diffOrgPolicy adds the differences between two versions of the organisation's policy.md.
func (d *differ) diffOrgPolicy() {
	previous, current := d.from.orgPolicy, d.to.orgPolicy
	d.subject = OrgPolicyFile
	d.diffMode(previous, current)
	d.diffMembers(current.RequiredAttributes(), previous.RequiredAttributes(), "%s no longer requires %s", "%s now requires %s")
	d.diffFields(previous.unlistedSkill, current.unlistedSkill, "all skills")
	for _, name := range mergeNames(previous.skillNames(), current.skillNames()) {
		d.diffFields(previous.getSkill(name), current.getSkill(name), name)
	}
	d.diffRules(previous.rules, current.rules)
	if previous.Guidance != current.Guidance {
		d.addDifference(neutral, "The guidance of %s is reworded", OrgPolicyFile)
	}
}
