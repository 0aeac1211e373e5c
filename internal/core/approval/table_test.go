package approval

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// listDeclaredConstants returns the sorted values of the constants of type T in the source of package schemas.
func listDeclaredConstants[T ~string](t *testing.T) (values []T) {
	t.Helper()
	paths, err := filepath.Glob("../../../schemas/*.go")
	expect.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		expect.NoError(t, err)
		for node := range ast.Preorder(file) {
			spec, isValueSpec := node.(*ast.ValueSpec)
			if !isValueSpec || len(spec.Values) == 0 {
				continue
			}
			if name, isIdent := spec.Type.(*ast.Ident); isIdent && name.Name == reflect.TypeFor[T]().Name() {
				value, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
				expect.NoError(t, err)
				values = append(values, T(value))
			}
		}
	}
	slices.Sort(values)
	return values
}

func requireElements[T comparable](t *testing.T, name string, actual, expected []T) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Fatalf("%s = %v, expected %v", name, actual, expected)
	}
}

func requireFieldsSet(t *testing.T, entry any, optionalFields ...string) {
	t.Helper()
	for field, value := range reflect.ValueOf(entry).Fields() {
		if value.IsZero() && !slices.Contains(optionalFields, field.Name) {
			t.Errorf("%s is not set", field.Name)
		}
	}
}

func TestTableIsComplete(t *testing.T) {
	requireElements(t, "causes in the table", slices.Sorted(maps.Keys(specs)), listDeclaredConstants[schemas.ApprovalCause](t))
	for cause, spec := range specs {
		t.Run(string(cause), func(t *testing.T) {
			requireFieldsSet(t, *spec, "RefusalHint", "OpenState", "RefusedState")
			expect.Equal(t, "OpenState is empty", spec.OpenState == "", spec.Subject.IsAfterEnd())
			expect.Equal(t, "RefusedState is final", spec.RefusedState.IsFinal(), !spec.Subject.IsAfterEnd())
			expect.Equal(t, "Kind has a KindSpec", GetKindSpec(spec.Kind) != KindSpec{}, true)
			for index, prompt := range spec.Prompts {
				requireFieldsSet(t, prompt, "When")
				expect.Equal(t, "When is Always", prompt.When == Always, index == len(spec.Prompts)-1)
				expect.Equal(t, "Decisions has reject", slices.Contains(prompt.Decisions, schemas.Reject), true)
				expect.NotContains(t, prompt.FormatQuestion(QuestionValues{}), "{", "}")
			}
		})
	}
}

func TestKindTableIsComplete(t *testing.T) {
	requireElements(t, "kinds in the table", slices.Sorted(maps.Keys(kindSpecs)), listDeclaredConstants[schemas.AskKind](t))
	for kind, spec := range kindSpecs {
		t.Run(string(kind), func(t *testing.T) { requireFieldsSet(t, spec) })
	}
}

func TestTableOffersEveryDecision(t *testing.T) {
	var offered []schemas.Decision
	for _, spec := range specs {
		for _, prompt := range spec.Prompts {
			offered = append(offered, prompt.Decisions...)
		}
	}
	slices.Sort(offered)
	requireElements(t, "offered decisions", slices.Compact(offered), listDeclaredConstants[schemas.Decision](t))
}

// The services and the state machine implement only these combinations.
func TestTableColumnsAgreeWithSubject(t *testing.T) {
	expectedBySubject := map[Subject]Spec{
		SubjectRequest:          {RenewedBy: schemas.PolicyChecker, StoredIn: StoreWithRequest, OnGrant: GrantClearsRequest},
		SubjectJob:              {RenewedBy: schemas.CapacityTracker, StoredIn: StoreWithJob, OnGrant: GrantQueuesJob},
		SubjectHeldResult:       {RenewedBy: schemas.PolicyChecker, StoredIn: StoreWithJob, OnGrant: GrantPassesResult},
		SubjectReleasedResult:   {RenewedBy: schemas.PolicyChecker, StoredIn: StoreWithJob, OnGrant: GrantClosesReview},
		SubjectUnreleasedResult: {RenewedBy: schemas.PolicyChecker, StoredIn: StoreWithJob, OnGrant: GrantClosesReview},
	}
	for cause, spec := range specs {
		t.Run(string(cause), func(t *testing.T) {
			expected := expectedBySubject[spec.Subject]
			expect.Equal(t, "RenewedBy", spec.RenewedBy, expected.RenewedBy)
			expect.Equal(t, "StoredIn", spec.StoredIn, expected.StoredIn)
			expect.Equal(t, "OnGrant", spec.OnGrant, expected.OnGrant)
			expect.Equal(t, "Routing is RouteByPolicy", spec.Routing == RouteByPolicy, spec.Subject != SubjectJob)
		})
	}
}

func TestGetSpecAllowsNothingForUnknownCause(t *testing.T) {
	for _, cause := range []schemas.ApprovalCause{"", "unknown"} {
		expect.Equal(t, "IsKnownCause", IsKnownCause(cause), false)
		requireElements(t, "Decisions", GetSpec(cause).SelectPrompt(Always).Decisions, nil)
	}
}

func TestSelectPromptDecisions(t *testing.T) {
	for _, c := range []struct {
		cause      schemas.ApprovalCause
		conditions Condition
		expected   string
	}{
		{schemas.CausePolicy, IfException, "approve reject redirect"},
		{schemas.CauseDeclined, IfLateResult, "approve reject redirect"},
		{schemas.CauseStuck, Always, "approve reject redirect"},
		{schemas.CauseStuck, IfLateResult, "accept approve reject redirect"},
		{schemas.CauseReview, IfLateResult, "approve reject redirect revise"},
		{schemas.CauseReview, IfInvalidResult, "approve reject redirect revise"},
		{schemas.CauseReview, IfInvalidResult | IfUnreleasable, "reject redirect revise"},
		{schemas.CauseReview, IfFinalReview, "approve reject redirect"},
		{schemas.CauseSample, Always, "approve reject"},
		{schemas.CauseUnreleased, IfUnreleasable, "approve reject"},
	} {
		var decisions []string
		for _, decision := range GetSpec(c.cause).SelectPrompt(c.conditions).Decisions {
			decisions = append(decisions, string(decision))
		}
		expect.Equal(t, "decisions for "+string(c.cause), strings.Join(decisions, " "), c.expected)
	}
}

func TestFormatQuestion(t *testing.T) {
	prompt := Prompt{Question: "{Request} {Reason} Review it ({Rules})? {Feedback}"}
	expect.Equal(t, "question without optional values", prompt.FormatQuestion(QuestionValues{Request: "A asks B."}), `A asks B. Review it? ""`)
	values := QuestionValues{Request: "A asks B.", Reason: "B said {Request}.", Rules: []string{"one", "two"}, Feedback: "{Skill}\n"}
	expect.Equal(t, "question with placeholders in its values", prompt.FormatQuestion(values),
		`A asks B. B said {Request}. Review it (one; two)? "{Skill}\n"`)
}
