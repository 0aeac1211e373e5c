package condition

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/datatable"
	"github.com/devir-dev/devir/internal/policy/value"
)

// Origin is the source of a field's value.
type Origin int

// The values of Origin.
const (
	FromRequest Origin = iota
	FromResult
	Computed
	// FromFact is a verified value, which the requester cannot supply.
	FromFact
)

// Field is a name that a condition can read.
type Field struct {
	Name   string
	Type   *value.Type
	Origin Origin
	// Index is the field's index in Env.Request, Env.Result or Env.Facts.
	Index int
	// Inputs lists the fields on which the value of a FromFact field depends, directly or not.
	Inputs []*Field
	// IsLookedUp is set for a FromFact field whose value is from a lookup.
	IsLookedUp bool
	// DelegationMembers is set for the type `delegation of`, and is indexed like the variable of that name.
	DelegationMembers []*Field
	// Formula is set for a Computed field.
	Formula *Expr
	// Definition changes whenever the same JSON would give the field another value.
	Definition string
}

// Scope resolves the names in the conditions of one skill.
type Scope struct {
	Hierarchy *org.Hierarchy
	// Tables has the data tables, by folded name.
	Tables map[string]*datatable.Table
	// LookupField returns the field with this name, or a diagnostic.
	LookupField func(name string) (*Field, error)
	// FindField returns the declared type of the field with this name, or nil. It may be nil if no field has a reserved name.
	FindField func(name string) *value.Type
	// LookupFieldFrom is LookupField for `request.name` and `result.name`. It may be nil if FindField is.
	LookupFieldFrom func(origin Origin, name string) (*Field, error)
	// HasEstimate and HasResources are set if the policy requires that attribute. Otherwise a condition cannot read it.
	HasEstimate, HasResources bool
	// RegisterTotal is called for each total or count, and sets its SeriesIndex.
	RegisterTotal func(*Total) error
}

// Dependencies records the inputs that an expression reads, directly or through computed fields.
type Dependencies struct {
	// Result and Usage are not set for what a total only adds up.
	Result, Usage, Now, Totals, Hierarchy bool
	// FreeText is set if `task` or `resources` is read.
	FreeText bool

	// costType is the type as which `usage.cost` is read, or nil if it is not read.
	costType *value.Type

	fields []*Field
	totals []*Total
	tables []*datatable.Table
}

// ListFields returns the fields that are read, including those that computed fields read.
func (r Dependencies) ListFields() []*Field { return r.fields }

// ListTotals returns the calls of total and count.
func (r Dependencies) ListTotals() []*Total { return r.totals }

// readsRequestContent reports whether the expression reads a value that erasure removes, other than a result or usage.
func (r Dependencies) readsRequestContent() bool {
	return r.FreeText || slices.ContainsFunc(r.fields, func(f *Field) bool { return f.Origin != Computed })
}

func (r Dependencies) joinFieldDefinitions() string {
	definitions := ""
	for _, f := range r.fields {
		definitions += f.Definition + "\n"
	}
	for _, table := range r.tables {
		definitions += table.Digest + "\n"
	}
	return definitions
}

func (r *Dependencies) merge(other Dependencies) {
	r.Result, r.Usage, r.Now = r.Result || other.Result, r.Usage || other.Usage, r.Now || other.Now
	r.costType = cmp.Or(r.costType, other.costType)
	r.Totals, r.Hierarchy, r.FreeText = r.Totals || other.Totals, r.Hierarchy || other.Hierarchy, r.FreeText || other.FreeText
	for _, table := range other.tables {
		if !slices.Contains(r.tables, table) {
			r.tables = append(r.tables, table)
		}
	}
	for _, t := range other.totals {
		if !slices.Contains(r.totals, t) {
			r.totals = append(r.totals, t)
		}
	}
	for _, f := range other.fields {
		if !slices.Contains(r.fields, f) {
			r.fields = append(r.fields, f)
		}
	}
}

var (
	boolType     = &value.Type{Kind: value.Bool}
	numberType   = &value.Type{Kind: value.Number}
	textType     = &value.Type{Kind: value.Text}
	durationType = &value.Type{Kind: value.Duration}
	timeType     = &value.Type{Kind: value.Time}
	dateType     = &value.Type{Kind: value.Date}
	// memberIDType is the id of a person or an agent. It is compared by pointer.
	memberIDType = &value.Type{Kind: value.Person}
	// urgencyType is the only ordered Choice. It is compared by pointer.
	urgencyType = &value.Type{Kind: value.Choice, Choices: keyword.ListEnglish(Urgencies...)}
)

// Urgencies are the urgency keywords, in ascending order.
var Urgencies = []*keyword.Word{keyword.Low, keyword.Normal, keyword.High, keyword.Critical}

// Variables are the built-in variables that a field does not shadow: a condition must qualify such a field.
var Variables = []*keyword.Word{
	keyword.Requester, keyword.Originator, keyword.Urgency, keyword.Estimate, keyword.Resources, keyword.Depth, keyword.Now,
}

// compileVariable compiles a built-in variable. The value of estimate or resources is Invalid if the request lacks it.
func (c *compiler) compileVariable(word *keyword.Word) (term, error) {
	if (word == keyword.Estimate && !c.HasEstimate) || (word == keyword.Resources && !c.HasResources) {
		return term{}, source.NewDiagnostic(fmt.Sprintf("add `require: [%s]` to the front matter", word.English),
			"a rule can read `%s` only if every request must give it", word.English)
	}
	switch word {
	case keyword.Requester:
		return newInfallibleTerm(memberIDType, func(e *Env) value.Value { return value.Value{Text: e.Requester} }), nil
	case keyword.Originator:
		return newInfallibleTerm(memberIDType, func(e *Env) value.Value { return value.Value{Text: e.Originator} }), nil
	case keyword.Urgency:
		return newInfallibleTerm(urgencyType, func(e *Env) value.Value { return value.Value{Text: string(e.Urgency)} }), nil
	case keyword.Depth:
		return newInfallibleTerm(numberType, func(e *Env) value.Value { return value.NewInt(e.Depth) }), nil
	case keyword.Estimate:
		return newInfallibleTerm(durationType, getEstimate), nil
	case keyword.Resources:
		c.dependencies.FreeText = true
		return newInfallibleTerm(newListType(textType), getResources), nil
	}
	c.dependencies.Now = true
	return newInfallibleTerm(timeType, func(e *Env) value.Value { return value.NewTime(e.Now) }), nil
}

func getEstimate(e *Env) value.Value {
	if e.Estimate == nil {
		return value.Value{State: value.Invalid}
	}
	return value.NewDuration(time.Duration(*e.Estimate))
}

func getResources(e *Env) value.Value {
	if e.Resources == nil || e.chargeSteps(len(e.Resources)) != nil {
		return value.Value{State: value.Invalid}
	}
	items := make([]value.Value, len(e.Resources))
	for i, resource := range e.Resources {
		items[i] = value.NewText(resource)
	}
	return value.Value{Items: items}
}

// compileField compiles a reference to f, whose value may be Absent or Invalid.
func (c *compiler) compileField(f *Field) term {
	c.dependencies.merge(Dependencies{Result: f.Origin == FromResult, fields: []*Field{f}})
	switch f.Origin {
	case FromRequest:
		return term{f.Type, func(e *Env) (value.Value, error) { return e.Request[f.Index], nil }}
	case FromResult:
		return term{f.Type, func(e *Env) (value.Value, error) { return e.Result[f.Index], nil }}
	case FromFact:
		c.dependencies.merge(Dependencies{fields: f.Inputs})
		return term{f.Type, func(e *Env) (value.Value, error) { return e.Facts[f.Index], nil }}
	}
	c.dependencies.merge(f.Formula.Dependencies)
	return term{f.Type, f.evaluateFormula}
}

// evaluateFormula evaluates a computed field, and caches the result in e.
func (f *Field) evaluateFormula(e *Env) (value.Value, error) {
	if known, ok := e.computedCache[f]; ok {
		return known.value, known.err
	}
	outerBase := e.localsBase
	e.localsBase = len(e.locals)
	v, err := f.Formula.eval(e)
	e.localsBase = outerBase
	if err == nil {
		if v, err = coerceToType(v, f.Type); err != nil {
			err = fmt.Errorf("`%s` %w", f.Name, err)
		}
	}
	if e.computedCache == nil {
		e.computedCache = map[*Field]cachedResult{}
	}
	e.computedCache[f] = cachedResult{v, err}
	return v, err
}

func coerceToType(v value.Value, t *value.Type) (value.Value, error) {
	switch t.Kind {
	case value.List:
		items := make([]value.Value, len(v.Items))
		for i, item := range v.Items {
			var err error
			if items[i], err = coerceToType(item, t.Elem); err != nil {
				return v, err
			}
		}
		return value.Value{Items: items}, nil
	case value.Choice:
		return value.ParseText(v.Text, t, nil)
	}
	return value.ApplyNumberConstraints(v, t)
}
