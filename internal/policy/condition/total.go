package condition

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"
	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

// Window is the time range that a total covers.
type Window struct {
	// Word is one of periodKeywords, keyword.Open, Chain or Ever, or nil for a sliding window of Length.
	Word   *keyword.Word
	Length time.Duration
	// calendar is set if Word is one of periodKeywords, or if span takes the place of Length.
	calendar *org.Calendar
	span     calendarSpan
}

// GetStart returns the first instant of the window at now, or the zero time if the window is unbounded.
func (w Window) GetStart(now time.Time, zone *time.Location) time.Time {
	switch {
	case w.calendar != nil:
		return w.getCalendarStart(now, zone)
	case w.Word == nil:
		return now.Add(-w.Length)
	}
	return time.Time{}
}

// GetExpiry returns the last instant at which a request counted at countedAt is in the window, or the zero time if it always is.
func (w Window) GetExpiry(countedAt time.Time, zone *time.Location) time.Time {
	switch {
	case w.calendar != nil:
		return w.getCalendarExpiry(countedAt, zone)
	case w.Word == nil:
		return countedAt.Add(w.Length)
	}
	return time.Time{}
}

// IsUnbounded reports whether an entry counts in w at any time, whenever it was added.
func (w Window) IsUnbounded() bool {
	return w.Word == keyword.Open || w.Word == keyword.Chain || w.Word == keyword.Ever
}

// GetRetentionStart returns the time before which no entry is needed by a request that was submitted at oldest or later. A
// chain ends with its first request, so oldest is not after the start of any open chain.
func (w Window) GetRetentionStart(oldest time.Time, zone *time.Location) time.Time {
	if w.Word == keyword.Chain {
		return oldest
	}
	return w.GetStart(oldest, zone)
}

// AmountSource is what a total adds up.
type AmountSource int

// The values of AmountSource.
const (
	SourceRequest AmountSource = iota
	SourceResult
	SourceUsage
)

// Total is one call of total or count, for one skill.
type Total struct {
	Window Window
	Source AmountSource
	// Type is the type of the amounts.
	Type *value.Type
	// Text is the call as the policy writes it.
	Text string
	// Key identifies the call, independently of the skill. It is stored in subtotals.
	Key string
	// Definition changes whenever the same request would have another contribution.
	Definition string
	// Measure is equal for calls that give a request the same group and amount, whatever their windows. Residues store its digest.
	Measure string
	// ReadsContent is set if a contribution depends on a value that erasure removes.
	ReadsContent bool
	// AmountReadsRequest is set if the amount depends on a value of the request that erasure removes.
	AmountReadsRequest bool
	// ReadsHierarchy is set if a contribution also depends on org.yaml.
	ReadsHierarchy bool
	// SeriesIndex and IsShared are set by Scope.RegisterTotal. IsShared means that the total adds up across agents.
	SeriesIndex int
	IsShared    bool

	amount  term
	groupBy []groupTerm
	// amountKey is the serialized expression of amount.
	amountKey string
	// costType is nil unless amount reads `usage.cost`.
	costType *value.Type
}

// IsSpending reports whether t adds up what workers report, and not what requesters ask for.
func (t *Total) IsSpending() bool { return t.Source != SourceRequest }

// EvaluateContribution returns the group key and the amount that the request in e adds to the total. It resets the step count of e.
func (t *Total) EvaluateContribution(e *Env) (group string, amount *apd.Decimal, err error) {
	e.stepCount, e.stepLimit, e.computedCache = 0, maxSteps, nil
	return t.evaluateGroupAndAmount(e, true)
}

// evaluateSum returns the value of the call. The spending of the request in e is in e.Totals, unless that is nil.
func (t *Total) evaluateSum(e *Env) (value.Value, error) {
	group, sum, err := t.evaluateGroupAndAmount(e, !t.IsSpending() || e.Totals == nil)
	if err == nil && e.Totals != nil {
		ownAmount := sum
		sum = e.Totals.Sum(t, group, e.Now)
		value.Accumulate(sum, ownAmount)
		err = t.checkCurrency(e, group)
	}
	return value.Value{Number: sum}, err
}

// evaluateGroupAndAmount returns the amount 0 if needsAmount is not set, or if t adds up a result and e has none.
func (t *Total) evaluateGroupAndAmount(e *Env, needsAmount bool) (string, *apd.Decimal, error) {
	outerBase := e.localsBase
	e.localsBase = len(e.locals)
	defer func() { e.localsBase = outerBase }()
	group := ""
	if t.Window.Word == keyword.Chain {
		group = e.RootID + "/"
	}
	for _, groupBy := range t.groupBy {
		v, err := groupBy.eval(e)
		if err == nil {
			err = e.chargeSteps(len(v.Text) / foldedBytesPerStep)
		}
		if err != nil {
			return "", nil, err
		}
		part := formatGroupKeyPart(v, groupBy.typ)
		group += strconv.Itoa(len(part)) + ":" + part
	}
	if len(group) > 2*sha256.Size {
		digest := sha256.Sum256([]byte(group))
		group = "#" + string(digest[:])
	}
	if !needsAmount || t.Source == SourceResult && e.Result == nil {
		return group, new(apd.Decimal), nil
	}
	v, err := t.amount.eval(e)
	return group, v.Number, err
}

func formatGroupKeyPart(v value.Value, t *value.Type) string {
	switch {
	case t.IsNumeric():
		return formatCanonicalNumber(v.Number)
	case t.Kind == value.Bool:
		return strconv.FormatBool(v.Bool)
	case t.Kind == value.Text:
		return value.FoldLookalikes(v.Text)
	}
	return keyword.FoldCase(v.Text)
}

func (c *compiler) compileTotal(args []ast.Expr) (term, error) {
	return c.compileRunningTotal(args[0], args[1], args[2:])
}
func (c *compiler) compileCount(args []ast.Expr) (term, error) {
	return c.compileRunningTotal(nil, args[0], args[1:])
}

// compileRunningTotal compiles a total, or a count if amount is nil.
func (c *compiler) compileRunningTotal(amount, window ast.Expr, groupBy []ast.Expr) (term, error) {
	// The arguments are also evaluated for past requests, so they get a separate compiler without loop variables.
	inner := compiler{Scope: c.Scope, syntax: c.syntax, cost: c.cost}
	t := &Total{amount: newConstantTerm(numberType, value.NewInt(1))}
	var errWindow, errAmount error
	t.Window, errWindow = c.compileWindow(window)
	if amount != nil {
		t.amount, errAmount = inner.compileAmount(amount)
	}
	ofAmount := inner.dependencies
	t.costType, inner.dependencies.costType = ofAmount.costType, nil
	// A request rule can add up earlier results, but cannot tell its group from a result.
	inner.dependencies.Result, inner.dependencies.Usage = false, false
	if err := errors.Join(errWindow, errAmount, inner.compileGroupBy(t, groupBy)); err != nil {
		return term{}, err
	}
	if err := t.setSource(ofAmount, inner.dependencies); err != nil {
		return term{}, err
	}
	t.Type, t.ReadsHierarchy = t.amount.typ, inner.dependencies.Hierarchy
	t.Key = fmt.Sprint(t.Window.Word, t.Window.Length, c.syntax.serializeNodes(amount), c.syntax.serializeNodes(groupBy...)) + t.Window.formatSpanKey()
	if t.costType != nil {
		t.Key += " cost " + t.costType.Currency
	}
	t.amountKey, t.AmountReadsRequest = c.syntax.serializeNodes(amount), ofAmount.readsRequestContent()
	t.Measure = t.formatMeasure()
	t.ReadsContent = t.IsSpending() || inner.dependencies.readsRequestContent()
	t.Definition = inner.dependencies.joinFieldDefinitions()
	c.dependencies.merge(inner.dependencies)
	c.dependencies.merge(Dependencies{Totals: true, totals: []*Total{t}})
	c.staticCost += inner.staticCost + functionCallCost
	return term{t.Type, t.evaluateSum}, c.RegisterTotal(t)
}

// setSource sets t.Source. In all, Result and Usage are those of the groups alone.
func (t *Total) setSource(ofAmount, all Dependencies) error {
	switch {
	case all.Totals || all.Now:
		return source.NewDiagnostic("use a field or `usage`", "a total cannot add up, or group by, another total or `now`")
	case all.Usage:
		return source.NewDiagnostic("group by a field or by `requester`", "a total cannot group by `usage`")
	case ofAmount.Usage && (ofAmount.Result || all.Result):
		return source.NewDiagnostic("write one total for each", "a total cannot read both `usage` and the result, since a failed attempt has no result")
	case ofAmount.Usage:
		t.Source = SourceUsage
	case ofAmount.Result || all.Result:
		t.Source = SourceResult
	}
	return nil
}

func (c *compiler) compileAmount(e ast.Expr) (term, error) {
	t, err := c.compileNode(e, nil)
	switch {
	case err != nil || t.typ.IsAmount():
		return t, err
	case t.typ.Kind == value.List:
		return newSumTerm(t)
	}
	return t, source.NewDiagnostic("total a number, money or a duration; use `count` to count requests", "%s cannot be added up", describeType(t.typ))
}

func (c *compiler) compileGroupBy(t *Total, groupBy []ast.Expr) error {
	for _, e := range groupBy {
		outer := c.dependencies
		c.dependencies = Dependencies{}
		group, err := c.compileNode(e, nil)
		readsContent := c.dependencies.Result || c.dependencies.readsRequestContent()
		outer.merge(c.dependencies)
		c.dependencies = outer
		switch {
		case err != nil:
			return err
		case e.Kind() == ast.LiteralKind:
			return source.NewDiagnostic("write the field's name without quotes", "a total cannot group by quoted text, which is the same for every request")
		case !group.typ.IsScalar():
			return source.NewDiagnostic("group by a field with one value", "a total cannot group by %s", describeType(group.typ))
		}
		t.groupBy = append(t.groupBy, groupTerm{group, c.syntax.serializeNodes(e), readsContent})
	}
	return nil
}

func (c *compiler) compileWindow(e ast.Expr) (Window, error) {
	if window, ok := c.compileCalendarWindow(e); ok {
		return window, nil
	}
	if word := keyword.Find(c.syntax.getIdentifierName(e), keyword.Open, keyword.Chain, keyword.Ever); word != nil {
		return Window{Word: word}, nil
	}
	if alias := e.AsIdent(); strings.HasPrefix(alias, "_") && c.syntax.getToken(alias).typ == durationType {
		if length, ok := c.syntax.getToken(alias).value.ToDuration(); ok && length > 0 {
			return Window{Length: length}, nil
		}
	}
	return Window{}, source.NewDiagnostic("write a duration such as `30 days` or `3 months`, or `today`, `this week`, `this month`, `this quarter`, `this year`, `this fiscal year`, `chain`, `open` or `ever`", "a total or a count needs a window")
}

// serializeNodes returns a string that is equal for two lists of nodes only if they have the same meaning.
func (s *Syntax) serializeNodes(nodes ...ast.Expr) string {
	var out strings.Builder
	word := func(alias string) string {
		if len(alias) < 2 || alias[0] != '_' || alias[1] < '0' || alias[1] > '9' {
			return alias
		}
		return formatCanonicalTokens(s.tokens[parseTokenIndex(alias):][:1])
	}
	for _, root := range nodes {
		if root == nil {
			continue
		}
		ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
			text, _ := asStringLiteral(e)
			fmt.Fprintf(&out, "(%d %q %s%s%s %d)", e.Kind(), text, word(e.AsIdent()), word(e.AsSelect().FieldName()),
				word(e.AsCall().FunctionName()), len(e.AsCall().Args())+e.AsList().Size()+e.AsMap().Size())
		}))
	}
	return "[" + out.String() + "]"
}
