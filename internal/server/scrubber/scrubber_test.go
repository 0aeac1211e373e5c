package scrubber

import (
	"fmt"
	"testing"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/schemas"
)

const (
	secretMarker = "secret-4f1c9a7e"
	otherMarker  = "other-83d2b6c0"
)

func TestErasureRemovesContentFromTrailStreamAndObjects(t *testing.T) {
	t.Parallel()
	p := newFixture(t).addProcess("A")
	id, _ := p.addDelegation(secretMarker)
	otherID, _ := p.addDelegation(otherMarker)
	p.sealAndWaitForUpload()
	expect.Contains(t, p.findMarker(secretMarker), "streams/DELEGATION/msgs/", "streams/OBJ_DEVIR_TRAIL/msgs/", ".seg")

	// The state does not count this content.erased event as applied.
	p.appendEvents(encodeRemoval(schemas.ContentErased, otherID))
	p.waitForCompliance(p.eraseDelegations(id))
	expect.Equal(t, "files with the erased content", p.findMarker(secretMarker), "")
	expect.Equal(t, "delegations passed to the hook", fmt.Sprint((<-p.removals).Delegations), "["+id+"]")
	expect.Equal(t, "messages removed from the stream", p.lastSeq.Load()-p.getStreamState().Msgs, 3)
	expect.Contains(t, p.readRemote(), otherMarker, `"id":"`+id+`:1"`)
}

func TestNoOpEventsBeforeAndAfterAnErasureLoseTheirContent(t *testing.T) {
	t.Parallel()
	p := newFixture(t).addProcess("A")
	id, submitted := p.addDelegation(secretMarker)
	p.appendEvents(submitted)
	p.waitForCompliance(p.eraseDelegations(id))
	expect.Equal(t, "files with the erased content", p.findMarker(secretMarker), "")

	p.stop()
	p.appendEvents(submitted)
	p.addDelegation(otherMarker)
	expect.Contains(t, p.findMarker(secretMarker), "streams/DELEGATION/msgs/")
	p.startScrubber()
	p.waitUntil("the late event has lost its content", func() bool { return p.findMarker(secretMarker) == "" })
}

func TestStoppedProcessIsNamedAndCompliesWhenItReturns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	former, leader := f.addProcess("A"), f.addProcess("B")
	id, _ := f.addDelegation(secretMarker)
	former.sealAndWaitForUpload()
	former.stop()
	former.isLeader.Store(false)
	leader.isLeader.Store(true)

	seq := f.eraseDelegations(id)
	f.waitUntil("only the stopped process lags", func() bool { return fmt.Sprint(leader.listLagging(seq, 0)) == "[audit-writer (A)]" })
	lagging, err := leader.scrubber.ListLagging(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "status", fmt.Sprint(lagging), "[audit-writer (A)]")

	former.startScrubber()
	leader.waitForCompliance(seq)
	expect.Equal(t, "files of the former leader", former.findMarker(secretMarker), "")
	expect.Equal(t, "files of the leader", leader.findMarker(secretMarker), "")
}

func TestLeaderReplacesTheObjectsOfADeregisteredProcess(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	gone, leader := f.addProcess("A"), f.addProcess("B")
	id, _ := f.addDelegation(secretMarker)
	f.addDelegation(otherMarker)
	gone.sealAndWaitForUpload()
	gone.stop()
	leader.isLeader.Store(true)

	expect.Contains(t, fmt.Sprint(leader.scrubber.registry.Deregister(t.Context(), "C")), `no process with the id "C"`)
	expect.NoError(t, leader.scrubber.registry.Deregister(t.Context(), "A"))
	leader.waitForCompliance(f.eraseDelegations(id))
	expect.Equal(t, "files with the erased content", leader.findMarker(secretMarker), "")
	expect.Contains(t, f.readRemote(), otherMarker)
}

func TestInterruptedUploadIsOverwritten(t *testing.T) {
	t.Parallel()
	p := newFixture(t).addProcess("A")
	p.addDelegation(otherMarker)
	p.sealAndWaitForUpload()
	p.stop()
	_, err := p.js.Publish(t.Context(), chunkPrefix+"00000000000000000008-00000000000000000009-A-00-NONCE", []byte(secretMarker))
	expect.NoError(t, err)
	expect.Contains(t, p.findMarker(secretMarker), "OBJ_DEVIR_TRAIL")
	p.startScrubber()
	p.waitUntil("the chunk is gone", func() bool { return p.findMarker(secretMarker) == "" })
}

func TestRemovalsAreRepeatedAfterARepair(t *testing.T) {
	t.Parallel()
	p := newFixture(t).addProcess("A")
	id, _ := p.addDelegation(secretMarker)
	p.waitForCompliance(p.eraseDelegations(id))
	<-p.removals
	p.repairCount.Add(1)
	expect.Equal(t, "delegations passed to the hook again", fmt.Sprint((<-p.removals).Delegations), "["+id+"]")
}

func TestRetentionLeavesNoContentInABlockThatIsStillInUse(t *testing.T) {
	t.Parallel()
	const heldMarker = "held-6b90e5d1"
	p := newFixture(t).addProcess("A")
	p.addDelegation(secretMarker)
	heldID, _ := p.addDelegation(heldMarker)
	through := p.lastSeq.Load()
	p.addDelegation(otherMarker)

	p.expireContent(state.Expiry{Through: through, Except: []string{heldID}})
	p.waitUntil("the stream is purged", func() bool { return p.scrubber.progress.getSaved().PurgedSeqs["stream"] == through })
	expect.Equal(t, "first sequence of the stream", p.getStreamState().FirstSeq, through+1)
	expect.Equal(t, "files with the expired content", p.findMarker(secretMarker), "")
	expect.Contains(t, p.readRemote(), heldMarker, otherMarker)

	p.expireContent(state.Expiry{Through: through})
	p.waitUntil("the released content is gone", func() bool { return p.findMarker(heldMarker) == "" })
	expect.Contains(t, p.readRemote(), otherMarker, `"id":"`+heldID+`:1"`)
}

func TestNothingLeavesTheStreamBeforeItIsUploaded(t *testing.T) {
	t.Parallel()
	p := newFixture(t).addProcess("A")
	p.isLeader.Store(false)
	id, _ := p.addDelegation(secretMarker)
	seq := p.eraseDelegations(id)
	p.waitUntil("the standby reports the missing upload", func() bool { return p.scrubber.buildRecord().Cause != "" })
	expect.Contains(t, p.scrubber.buildRecord().Cause, "has yet to upload")
	expect.Equal(t, "messages in the stream", p.getStreamState().Msgs, seq)
	p.isLeader.Store(true)
	p.waitForCompliance(seq)
	expect.Equal(t, "files with the erased content", filesearch.ListPaths(t, p.storeDir, secretMarker), "")
}

// BenchmarkErasure erases b.N delegations at once, from a stream whose first block is full and compressed.
func BenchmarkErasure(b *testing.B) {
	p := newFixture(b).addProcess("A")
	var ids []string
	var events [][]byte
	for len(events) < max(b.N, 2500)*eventtest.EventsPerDelegation {
		id, delegation := p.generator.GenerateDelegation(600)
		ids, events = append(ids, id), append(events, delegation...)
	}
	p.appendEvents(events...)
	p.sealAndWaitForUpload()
	b.ResetTimer()
	p.waitForCompliance(p.eraseDelegations(ids[:b.N]...))
}
