package render

import (
	"fmt"
	"io"

	"github.com/devir-dev/devir/schemas"
)

// erasedNotice replaces the content of an erased delegation.
const erasedNotice = "erased; its input, result and text are gone"

// WriteErasurePreview writes the delegations that an erasure would cover.
func WriteErasurePreview(w io.Writer, erasure *schemas.Erasure) {
	writeErasureTargets(w, erasure)
	fmt.Fprintf(w, "Delegations that would be erased: %d. Nothing was changed.\n", len(erasure.Targets)+erasure.TargetsOmitted)
}

// WriteErasure writes the delegations that an erasure covered.
func WriteErasure(w io.Writer, erasure *schemas.Erasure) {
	writeErasureTargets(w, erasure)
	if erasure.IsComplete {
		fmt.Fprintf(w, "Delegations erased: %d.\n", len(erasure.Targets)+erasure.TargetsOmitted)
	}
}

// DescribeIncompleteErasure says what erasure still waits for.
func DescribeIncompleteErasure(erasure *schemas.Erasure) string {
	pending := ""
	if erasure.PendingCount > 0 {
		pending = fmt.Sprintf("Delegations that wait for the audit-writer or the policy-checker: %d.", erasure.PendingCount)
	}
	lagging := ""
	if len(erasure.LaggingProcesses) > 0 {
		lagging = "These processes have yet to remove the content: " + EscapeLine(joinWithCommas(erasure.LaggingProcesses)) + "."
	}
	return joinNonEmpty(" ", "The erasure is recorded, but not complete.", pending, lagging, "Each continues when it runs. Repeat this command to check.")
}

func writeErasureTargets(w io.Writer, erasure *schemas.Erasure) {
	writeListing(w, erasure.Targets, "No delegation matches.", "ID|FROM|TO|SKILL|STATE|WHY", func(target schemas.ErasureTarget) []string {
		return []string{target.ID, target.From, truncateCell(target.To), truncateCell(target.Skill), string(target.State), describeErasureCause(target)}
	})
	if erasure.TargetsOmitted > 0 {
		fmt.Fprintf(w, "and %d more\n", erasure.TargetsOmitted)
	}
}

func describeErasureCause(target schemas.ErasureTarget) string {
	cause := string(target.Cause)
	switch target.Cause {
	case schemas.ErasureDescendant:
		cause = "child of " + target.Source
	case schemas.ErasureCopy:
		cause = "holds values of " + target.Source
	case schemas.ErasureNamed, schemas.ErasureMatched:
	}
	if target.Erased {
		cause += "; already erased"
	}
	return joinNonEmpty("; ", cause, prefixIfNonEmpty("blocked by the legal hold on ", target.LegalHold))
}

// WriteLegalHolds writes a list of legal holds.
func WriteLegalHolds(w io.Writer, holds []schemas.LegalHold) {
	writeListing(w, holds, "No legal holds.", "DELEGATION|SINCE|BY|REASON", func(hold schemas.LegalHold) []string {
		return []string{hold.Delegation, FormatTime(hold.Time), hold.By, hold.Reason}
	})
}
