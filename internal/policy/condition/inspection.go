package condition

import (
	"encoding/json/jsontext"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/sensitive"
	"github.com/devir-dev/devir/internal/policy/value"
)

// inspectedBytesPerStep lets one condition look for both personal data and secrets in an input of the maximum size.
const inspectedBytesPerStep = 6

func getTask(e *Env) (value.Value, error) {
	return value.NewText(e.Task), e.chargeSteps(len(e.Task) / bytesPerStep)
}

// mayHoldText reports whether a value of type t can contain free text.
func mayHoldText(t *value.Type) bool {
	kind := t.LeafType().Kind
	return kind == value.Text || kind == value.Object || kind == value.JSON
}

// newInspectionCompiler returns the compiler of contains_pii or contains_secret. They are false for an Absent value.
func newInspectionCompiler(detect func(text string) bool) compileFunc {
	return func(c *compiler, args []ast.Expr) (term, error) {
		operand, label, err := c.compileInspectedOperand(args[0])
		if err != nil {
			return term{}, err
		}
		if !mayHoldText(operand.typ) {
			return term{}, source.NewDiagnostic("give it text, an object, json, or a list of these", "%s holds no text to inspect", describeType(operand.typ))
		}
		c.inspectsText = true
		return newUnaryTerm(boolType, operand, func(e *Env, v value.Value) (value.Value, error) {
			var text strings.Builder
			err := writeInspectedText(&text, v, operand.typ, label)
			if err == nil {
				err = e.chargeSteps(text.Len() / inspectedBytesPerStep)
			}
			return value.Value{Bool: err == nil && detect(text.String())}, err
		}), nil
	}
}

// compileInspectedOperand is compileNode, except that e may be a field that is json or Absent.
func (c *compiler) compileInspectedOperand(e ast.Expr) (t term, label string, err error) {
	if _, _, isMember := c.splitMemberAccess(e); isMember || e.Kind() == ast.IdentKind {
		return c.compileReference(e)
	}
	t, err = c.compileNode(e, nil)
	return t, "", err
}

// writeInspectedText writes each text in v on its own line. A member's name precedes its value, as in an assignment.
func writeInspectedText(out *strings.Builder, v value.Value, t *value.Type, label string) (err error) {
	switch {
	case v.State == value.Invalid:
		_, err = requirePresent(v, label)
	case v.State == value.Absent:
	case t.Kind == value.Text:
		out.WriteString(v.Text + "\n")
	case t.Kind == value.JSON:
		writeJSONText(out, v.Text)
	case t.Kind == value.List:
		for i := 0; i < len(v.Items) && err == nil; i++ {
			err = writeInspectedText(out, v.Items[i], t.Elem, label)
		}
	case t.Kind == value.Object:
		writeJSONText(out, "{"+v.Text+"}")
		for i := 0; i < len(v.Items) && err == nil; i++ {
			if member := t.Members[i]; v.Items[i].State != value.Absent && mayHoldText(member.Type) {
				out.WriteString(member.Name + ": ")
				err = writeInspectedText(out, v.Items[i], member.Type, member.Name)
			}
		}
	}
	return err
}

// writeJSONText writes the tokens of encoded, with strings unescaped.
func writeJSONText(out *strings.Builder, encoded string) {
	decoder := jsontext.NewDecoder(strings.NewReader(encoded), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return
		}
		out.WriteString(token.String())
		if kind, length := decoder.StackIndex(decoder.StackDepth()); kind == '{' && length%2 == 1 {
			out.WriteString(": ")
		} else {
			out.WriteByte('\n')
		}
	}
}

// formatProbeValue formats v for a verdict or an explanation, which must quote neither inspected text nor a secret.
func (x *Expr) formatProbeValue(v value.Value, t *value.Type, zone *time.Location) string {
	displayText := value.FormatValue(v, t, zone)
	if v.State == value.Present && mayHoldText(t) && (x.hidesText || sensitive.ContainsSecret(displayText)) {
		return "not shown"
	}
	return displayText
}
