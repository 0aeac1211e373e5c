package render

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestWriteExplanationOfPendingLookup(t *testing.T) {
	var out strings.Builder
	WriteExplanation(&out, schemas.Explanation{
		Kind: schemas.VerdictDeny, Reason: schemas.Reason{Code: schemas.ReasonFactPending}, Checks: []schemas.ExplanationCheck{{Name: "facts"}},
	})
	expect.Contains(t, out.String(), "Verdict: unknown until its facts are looked up")
	expect.Contains(t, out.String(), "pending")
}
