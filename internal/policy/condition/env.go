package condition

import (
	"fmt"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// Limits on evaluation cost. A step is about one evaluation of one operator or identifier. maxSteps applies to one condition.
const (
	maxSteps = 250_000
	// maxEnvSteps applies to all the conditions of one verdict together.
	maxEnvSteps = 2_000_000
)

var errCostLimit = fmt.Errorf("it passed the cost limit of %d steps for a condition or %d for a request", maxSteps, maxEnvSteps)

// TotalsReader supplies what other requests contribute to running totals.
type TotalsReader interface {
	// Sum returns the sum for group over the window of t at now. The caller may modify the result.
	Sum(t *Total, group string, now time.Time) *apd.Decimal
}

// Env holds the variables and the evaluation state for one request. It is not safe for concurrent use.
type Env struct {
	// Facts, Request and Result hold the field values, indexed by Field.Index.
	Facts                 []value.Value
	Request, Result       []value.Value
	Requester, Originator string
	Urgency               schemas.Urgency
	// Estimate and Resources are nil if they were not given.
	Estimate  *schemas.Duration
	Resources []string
	Depth     int
	// Task is empty if it was not given.
	Task string
	// Usage is the value of `usage`, and RootID identifies the chain for the window `chain`.
	Usage  schemas.Usage
	RootID string
	// Now is the value of `now`, and RequestedAt that of `requested_at`.
	Now, RequestedAt time.Time
	// Totals may be nil. A total then counts only this request.
	Totals TotalsReader

	// stepCount is the cost so far. The current condition fails once it exceeds stepLimit.
	stepCount, stepLimit int
	// probeStepCount is the cost of VisitEvaluatedValues so far, which has a separate limit.
	probeStepCount int
	// locals is the stack of loop variables. Those of the current expression start at localsBase.
	locals        []value.Value
	localsBase    int
	computedCache map[*Field]cachedResult
	// nextChange is the earliest time at which an evaluated subexpression can change. It is valid only while tracksChanges is set.
	nextChange    time.Time
	tracksChanges bool
}

type cachedResult struct {
	value value.Value
	err   error
}

// SetOriginator changes Originator, and discards the cached computed fields, which may have read it.
func (e *Env) SetOriginator(id string) { e.Originator, e.computedCache = id, nil }

// SetNow changes Now, and discards the cached computed fields, which may have read it.
func (e *Env) SetNow(now time.Time) { e.Now, e.computedCache = now, nil }

func (e *Env) chargeSteps(steps int) error {
	e.stepCount += steps
	if e.stepCount > e.stepLimit {
		return errCostLimit
	}
	return nil
}

type evalFunc func(*Env) (value.Value, error)

// Expr is a compiled expression. It is safe for concurrent use.
type Expr struct {
	Type *value.Type
	// Dependencies lists the inputs on which the value depends.
	Dependencies Dependencies
	// Definition is set only if Dependencies.Totals is. It changes whenever the expression or a field that it reads does.
	Definition string
	// IsVerified is set if the value is always a cell of a data table or a looked-up fact. VerifiedSources are the fields that pass it on.
	IsVerified      bool
	VerifiedSources []*Field

	eval   evalFunc
	probes []probe
	clock  clockAnalysis
	// limitAnalysis is read only by reports.
	limitAnalysis limitAnalysis
	// hidesText is set if the expression looks for personal data or secrets, which its evaluated values must not quote.
	hidesText bool
}

// Eval evaluates x in e, within the cost limit. Its errors contain no input values.
func (x *Expr) Eval(e *Env) (value.Value, error) {
	e.stepLimit = min(e.stepCount+maxSteps, maxEnvSteps)
	v, err := x.eval(e)
	if e.stepCount > e.stepLimit {
		// Unlike other errors, this one is not absorbed by `or true`.
		return value.Value{}, errCostLimit
	}
	return v, err
}

// probe is a subexpression whose value is shown in verdicts and explanations.
type probe struct {
	name string
	typ  *value.Type
	eval evalFunc
}

// VisitEvaluatedValues calls visit with the name and formatted value of each field, variable and total
// in the expression. It does not add to e.stepCount.
func (x *Expr) VisitEvaluatedValues(e *Env, zone *time.Location, visit func(name, displayText string)) {
	// Probes run in a copy of e. If they filled e.computedCache, later conditions would cost fewer steps,
	// and Explain could give another verdict than Evaluate.
	probeEnv := *e
	probeEnv.computedCache, probeEnv.stepCount, probeEnv.stepLimit = nil, 0, min(maxSteps, maxEnvSteps-e.probeStepCount)
	for _, p := range x.probes {
		if v, err := p.eval(&probeEnv); err == nil && probeEnv.stepCount <= probeEnv.stepLimit {
			visit(p.name, x.formatProbeValue(v, p.typ, zone))
		}
	}
	e.probeStepCount += probeEnv.stepCount
}
