package access

import (
	"fmt"

	"github.com/devir-dev/devir/internal/core/projection"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// listUnreleased returns d's unreleased results to the operator, and to a person with LevelFull.
// A worker gets none, since they may be another worker's.
func (v Viewer) listUnreleased(d *state.Delegation, level Level) []schemas.UnreleasedResult {
	if len(d.Unreleased) == 0 || level < LevelFull || !v.IsOperator() && !v.IsPerson() {
		return nil
	}
	return projection.ListUnreleased(d)
}

// addResults sets the members of record that hold results. It requires level > LevelMetadata.
func (v Viewer) addResults(record *schemas.AuditRecord, d *state.Delegation, level Level) {
	record.UnreleasedResults = v.listUnreleased(d, level)
	switch count := len(record.UnreleasedResults); {
	case d.Outcome.State == schemas.Completed:
		record.Result = d.Job.Result
	case count > 0:
		record.Result = record.UnreleasedResults[count-1].Result
	}
}

// hasWithheldOutput reports whether a worker has sent a result or a message that the requester may not see.
func (v Viewer) hasWithheldOutput(d *state.Delegation, level Level) bool {
	if level == LevelFull || d.Attempt() == 0 {
		return false
	}
	hasResult := len(d.Unreleased) > 0 || d.Job.HasLateResult || d.Job.Result != nil && d.State() != schemas.Completed
	// The message of an earlier attempt or worker is not kept, so one may have existed.
	mayHaveMessage := d.Job.Message != "" || d.Attempt() > 1 || len(d.PreviousVersions) > 0
	return hasResult || mayHaveMessage && v.isWorkerTextWithheld(d, level)
}

// redactReason replaces a message that may quote what the caller may not see: the members
// of an invalid result, or the reason of a person who ended d after reading the worker's output.
func (v Viewer) redactReason(reason *schemas.Reason, d *state.Delegation, level Level) {
	author := d.Outcome.By
	switch {
	case level == LevelFull:
	case d.Approval.IsAboutInvalidResult():
		reason.Message = fmt.Sprintf("The result does not fit %s of %s, so a person decides what follows.", d.Request.Skill, d.Request.To)
	case author != "" && author != d.Request.From && author != v.ID && v.hasWithheldOutput(d, level):
		reason.Message = fmt.Sprintf("%s %s it. Any reason that they gave is withheld, like the worker's output.", author, reason.Code)
	}
}

// redactFlag removes the reason for rejecting a result that the caller may not see.
func redactFlag(flag *schemas.ReportFlag, level Level) *schemas.ReportFlag {
	if flag == nil || !flag.Unreleased || level == LevelFull {
		return flag
	}
	redacted := *flag
	redacted.Reason = ""
	return &redacted
}

// redactNotes clears the notes that may quote a worker's withheld output in d's timeline entries, which getEntry returns by index.
func (v Viewer) redactNotes(d *state.Delegation, level Level, entryCount int, getEntry func(index int) *schemas.TimelineEntry) {
	job := d.Job
	isFullyReleased := d.State() == schemas.Completed && d.Attempt() == 1 && len(d.Unreleased) == 0 && !job.HasLateResult && !job.DropUndeclared
	firstRedacted := 0
	switch {
	case v.isWorkerTextWithheld(d, level):
	case level == LevelFull, d.Attempt() == 0, isFullyReleased:
		return
	default:
		// Notes from before the first attempt stay. If the timeline has evicted that attempt's start, all are cleared.
		for index := range entryCount {
			if entry := getEntry(index); entry.Event == schemas.RequestAccepted && entry.Detail == "attempt 1" {
				firstRedacted = index
				break
			}
		}
	}
	for index := firstRedacted; index < entryCount; index++ {
		getEntry(index).Note = ""
	}
}
