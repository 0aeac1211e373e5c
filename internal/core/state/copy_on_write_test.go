package state

import (
	"encoding/json/v2"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestDraftCopiesOnlyWhatItModifies(t *testing.T) {
	first := newDraft(&emptyDelegation)
	first.mutableJob().RetryCount = 1
	first.mutableRequest().Skill = "write"
	second := newDraft(first.finishVersion())
	second.mutableJob().RetryCount++
	second.mutableJob().RetryCount++

	expect.Equal(t, "RetryCount of the empty Job", emptyDelegation.Job.RetryCount, 0)
	expect.Equal(t, "Skill of the empty Request", emptyDelegation.Request.Skill, "")
	expect.Equal(t, "RetryCount of the first version", first.Job.RetryCount, 1)
	expect.Equal(t, "RetryCount of the second version", second.Job.RetryCount, 3)
	expect.Equal(t, "Request of the second version", second.Request, first.Request)
	expect.Equal(t, "Outcome of the second version", second.Outcome, emptyDelegation.Outcome)
}

func TestDraftKeepsUnchangedEmptyJobShared(t *testing.T) {
	d := newDraft(&emptyDelegation)
	d.mutableJob().Approvals = nil
	expect.Equal(t, "Job.IsZero", d.finishVersion().Job.IsZero(), true)
}

func TestDelegationJSONOmitsAndRestoresEmptyMembers(t *testing.T) {
	stored, err := schemas.Marshal(&emptyDelegation)
	expect.NoError(t, err)
	expect.NotContains(t, string(stored), `"job"`, `"outcome"`)

	var decoded Delegation
	expect.NoError(t, json.Unmarshal(stored, &decoded))
	expect.Equal(t, "Job", decoded.Job, emptyDelegation.Job)
	expect.Equal(t, "Outcome", decoded.Outcome, emptyDelegation.Outcome)
}
