// Package policy compiles an organisation's files, and evaluates requests and results against them.
// docs/policy-reference.md specifies the language.
//
// Load parses org.yaml with package org and each policy.md with package markdown, and compiles the conditions with
// package condition. Organisation.Evaluate and Organisation.EvaluateResult do no I/O and read no clock. An
// Organisation is immutable: the only state that changes between verdicts is in Totals.
package policy

import (
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy/datatable"
)

// Organisation is one compiled version of the hierarchy and all policies. It is safe for concurrent use.
type Organisation struct {
	*org.Hierarchy
	// policies is keyed by the agent's declared id.
	policies map[string]*Policy
	// orgPolicy is never nil.
	orgPolicy *Policy
	risk      riskTable
	notes     Problems
	// problems is set only by CompileStored.
	problems Problems
	// tables is keyed by the folded name.
	tables map[string]*datatable.Table
	// orgFileText is the text of org.yaml.
	orgFileText string
}

// Load compiles files and runs their Examples. Its error has the type Problems.
func Load(files Files) (*Organisation, error) { return compileStrict(files, true) }

// Compile is Load without the Examples, whose verdicts can depend on the current time.
func Compile(files Files) (*Organisation, error) { return compileStrict(files, false) }

// Notes returns the warnings, such as prose that resembles a rule, or a rule that no example matches.
func (o *Organisation) Notes() []Problem { return o.notes }

// Policy returns an agent's policy, or nil if there is no such agent.
func (o *Organisation) Policy(agent string) *Policy {
	if a := o.Agent(agent); a != nil {
		return o.policies[a.ID]
	}
	return nil
}
