package policy

import (
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/recovery"
)

// compileStrict is compileFiles, but returns any Problems as an error.
func compileStrict(files Files, withExamples bool) (*Organisation, error) {
	o, problems := compileFiles(files, withExamples)
	if len(problems) > 0 {
		return nil, problems
	}
	return o, nil
}

// compileFiles compiles the valid parts of files. The Organisation is nil if files.validate fails.
func compileFiles(files Files, withExamples bool) (*Organisation, Problems) {
	if problems := files.validateFiles(); len(problems) > 0 {
		return nil, problems
	}
	orgSource := source.NewFile(orgFile, files[orgFile])
	hierarchy, risk := org.Parse(orgSource)
	o := &Organisation{Hierarchy: hierarchy, policies: map[string]*Policy{}, orgPolicy: newOrgPolicy(), orgFileText: files[orgFile]}
	var tableProblems Problems
	if hierarchy != nil {
		tableProblems = o.compileTables(files, orgSource)
	}
	compilers := o.newPolicyCompilers(files, orgSource)
	runInParallel(compilers, (*policyCompiler).declarePolicy)
	for _, pc := range compilers {
		if pc.policy != nil {
			o.policies[pc.policy.Agent] = pc.policy
		}
	}
	runInParallel(compilers, (*policyCompiler).compilePolicy)
	orgPolicySource := source.NewFile(OrgPolicyFile, files[OrgPolicyFile])
	if hierarchy != nil {
		for _, pc := range compilers {
			pc.checkRoutes(orgSource)
		}
		orgCompiler := o.compileOrgPolicy(orgPolicySource, compilers)
		o.readRisk(orgSource, risk, compilers)
		o.linkLookups(compilers)
		if withExamples {
			isOrgFileValid, now, requesters := len(orgSource.Problems)+len(tableProblems)+len(orgPolicySource.Problems) == 0, time.Now(), o.findDefaultRequesters()
			runInParallel(compilers, func(pc *policyCompiler) { pc.checkExamples(requesters, now, isOrgFileValid) })
			if isOrgFileValid && orgCompiler != nil {
				orgCompiler.checkOrgExamples(compilers, requesters, now)
			}
		}
		o.checkAgentDirs(orgSource)
	}
	problems, notes := slices.Concat(orgSource.Problems, tableProblems, orgPolicySource.Problems), slices.Concat(orgSource.Notes, orgPolicySource.Notes)
	for _, pc := range compilers {
		problems, notes = append(problems, pc.Problems...), append(notes, pc.Notes...)
	}
	o.notes = notes.Sorted()
	return o, problems.Sorted()
}

// policyCompiler is the state of compiling one policy.md.
type policyCompiler struct {
	*source.File
	org *Organisation
	// agent is nil if the file's directory matches no agent in org.yaml.
	agent  *org.Agent
	doc    *markdown.Document
	policy *Policy
	// plainTextNode is the value of plain_text, which readPlainText validates after readFields.
	plainTextNode *source.Node
	// exceptionApproverNode is the value of exception_approver, which may read a field.
	exceptionApproverNode *source.Node
	// lookups lists the fields whose source is a lookup, for linkLookups.
	lookups []*fieldEntry
	// scopes has one entry for each skill, and for Policy.unlistedSkill.
	scopes map[*skill]*fieldScope
	// declaredFields passes the fields from declarePolicy to compilePolicy.
	declaredFields []*fieldEntry
}

// newPolicyCompilers returns a compiler for each policy.md in files, and reports those without a unique agent.
func (o *Organisation) newPolicyCompilers(files Files, orgSource *source.File) []*policyCompiler {
	var compilers []*policyCompiler
	pathByAgent := map[*org.Agent]string{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		id, ok := agentIDFromPath(path)
		if !ok {
			continue
		}
		pc := &policyCompiler{File: source.NewFile(path, files[path]), org: o}
		compilers = append(compilers, pc)
		if o.Hierarchy == nil {
			continue
		}
		switch agent := o.Agent(id); {
		case agent == nil:
			fix := "add it under `agents:` in " + orgSource.Path + ", or remove the directory"
			if nearest := source.FindNearestName(id, o.AgentIDs()); nearest != "" {
				fix = "did you mean to name the directory " + source.QuoteText(nearest) + "?"
			}
			pc.Errorf(1, fix, "there is no agent %s", source.QuoteText(id))
		case pathByAgent[agent] != "":
			pc.Errorf(1, "keep one of them", "%s already has the policy %s", agent.ID, pathByAgent[agent])
		default:
			pc.agent, pathByAgent[agent] = agent, path
		}
	}
	return compilers
}

func (o *Organisation) checkAgentDirs(orgSource *source.File) {
	for _, agent := range o.Agents() {
		if o.policies[agent.ID] == nil {
			orgSource.Errorf(agent.Line, "write "+policyPath(agent.ID)+"; if it only requests, `capacity: 0` between two `---` lines is enough",
				"the agent %s has no policy.md", source.QuoteText(agent.ID))
		}
	}
}

func runInParallel(compilers []*policyCompiler, do func(*policyCompiler)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, pc := range compilers {
		group.Go(func() error { return recovery.CatchPanic(func() { do(pc) }) })
	}
	// Each compiler records its own problems, so err is a recovered panic. It is raised again here, where the caller can recover it.
	err := group.Wait()
	if err != nil {
		panic(err)
	}
}

// declarePolicy reads the settings, the skills and the types of the fields, which other policies may read in compilePolicy.
func (pc *policyCompiler) declarePolicy() {
	pc.doc = markdown.Parse(pc.File, settingKeywords, skillsTable, fieldsTable, rulesTable, examplesTable)
	if pc.agent == nil {
		return
	}
	pc.policy = newPolicy(pc.agent, pc.Path)
	pc.policy.Guidance = pc.doc.Guidance
	pc.readSettings()
	if pc.checkLimits() {
		pc.readSkills()
		pc.readFields()
	}
}

func (pc *policyCompiler) compilePolicy() {
	if pc.scopes != nil {
		pc.compileFields()
		pc.checkGuidanceRows()
		pc.readPlainText()
		pc.readExceptionApprover()
		pc.readRules()
		pc.policy.totalsSignature = pc.policy.computeTotalsSignature(pc.org)
	}
}
