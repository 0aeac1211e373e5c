package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func withAttachKey(key string) func(*schemas.RequestSubmittedData) {
	return func(data *schemas.RequestSubmittedData) { data.AttachKey = key }
}

func TestFileHoldsNoContent(t *testing.T) {
	f := newFixture(t)
	f.startJob("running")
	f.addDenied("child", func(data *schemas.RequestSubmittedData) { data.Parent = "running" })
	f.submitRequest("waiting", withAttachKey(secret))
	f.openAsk("waiting")
	f.saveDelta()
	data, err := os.ReadFile(f.Path())
	expect.NoError(t, err)
	expect.Equal(t, "occurrences of the content", bytes.Count(data, []byte(secret)), 0)
}

func TestLoadRefoldsOneOfSimilarAsks(t *testing.T) {
	f := newFixture(t)
	for n := range 50 {
		f.submitRequest(strconv.Itoa(n))
		f.openAsk(strconv.Itoa(n))
	}
	f.submitRequest("attachable", withAttachKey("key"))
	f.openAsk("attachable")
	expectedUsage, expectedDelegation := f.state.GetAskUsage("requester"), f.encodeDelegation("7")
	f.saveDelta()
	f.reloadState()
	expect.Equal(t, "events read: those of one ask, and one for the attach key", f.readCount, 4)
	expect.Equal(t, "open asks", f.state.CountOpenAsks(), 51)
	expect.Equal(t, "ask usage", f.state.GetAskUsage("requester"), expectedUsage)
	expect.Equal(t, "attachable delegation", f.state.FindAttachable("key"), "attachable")
	expect.Equal(t, "delegation", f.encodeDelegation("7"), expectedDelegation)
}

func TestReadDelegationFailsStateUnlessErrorIsTransient(t *testing.T) {
	for cause, isFatal := range map[syscall.Errno]bool{syscall.EIO: true, syscall.EMFILE: false} {
		f := newFixture(t)
		f.submitRequest("waiting")
		f.openAsk("waiting")
		f.saveDelta()
		f.reloadState()
		entry := f.state.ListLive()[0]
		expect.Equal(t, "IsCompressed", entry.IsCompressed(), true)
		f.readErr = &os.PathError{Op: "read", Path: "trail/1.seg", Err: cause}
		err := recovery.CatchPanic(func() { entry.ReadDelegation() })
		expect.Equal(t, "the panic wraps the cause", errors.Is(err, cause), true)
		expect.Equal(t, "State.Err is set after "+cause.Error(), f.state.Err() != nil, isFatal)
		if isFatal {
			expect.Contains(t, f.state.Err().Error(), "trail/1.seg")
			continue
		}
		f.readErr = nil
		expect.Equal(t, "id from the retry", entry.ReadDelegation().ID, "waiting")
	}
}

func TestRefoldSkipsSupersededProgressReports(t *testing.T) {
	f := newFixture(t)
	f.startJob("job")
	for n := range 3000 {
		f.now = f.now.Add(100 * time.Millisecond)
		report := &schemas.AttemptData{Attempt: 1, Content: &schemas.Content{}}
		switch n % 3 {
		case 0:
			report.Content.Message = strconv.Itoa(n)
		case 1:
			report.Content.Usage, report.CheckUsage = &schemas.Usage{Tokens: int64(n)}, true
		}
		f.applyEvent(schemas.ResultProgressed, "job", report)
		if report.CheckUsage {
			f.applyEvent(schemas.ResultCounted, "job", &schemas.ResultCountedData{Through: n/3 + 1})
		}
	}
	expected := f.encodeDelegation("job")
	f.saveDelta()
	f.reloadState()
	expect.Equal(t, "delegation", f.encodeDelegation("job"), expected)
	if f.readCount > 300 {
		t.Errorf("the refold read %d of %d events", f.readCount, len(f.trail))
	}
}

func TestRefoldOfRootReadsNoEventOfItsDescendants(t *testing.T) {
	f := newFixture(t)
	f.startJob("root")
	for n := range schemas.MaxDescendants {
		f.addDenied(strconv.Itoa(n), func(data *schemas.RequestSubmittedData) { data.Parent = "root" })
	}
	expected := f.encodeDelegation("root")
	f.saveDelta()
	f.reloadState()
	expect.Equal(t, "events read", f.readCount, 4)
	expect.Equal(t, "root", f.encodeDelegation("root"), expected)
}

func TestReadsOmitRemovedContent(t *testing.T) {
	for name, removeContent := range map[string]func(*fixture){
		"erased, and still in the trail": func(f *fixture) {
			f.applyEvent(schemas.ErasureRequested, "id", &schemas.EventBase{})
			f.applyEvent(schemas.ContentErased, "id", f.state.Get("id").NewErasedData(nil))
			f.saveDelta()
		},
		"expired, and still in the trail": func(f *fixture) {
			f.applyEvent(schemas.ContentExpired, "", &schemas.ContentExpiredData{Through: 3})
			f.saveDelta()
		},
		"one event has lost it, ahead of the checkpoint": func(f *fixture) { f.replaceWithLeaf(2) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addDenied("id")
			f.saveDelta()
			removeContent(f)
			d, err := f.GetClosed("id")
			expect.NoError(t, err)
			found := []*state.Delegation{d}
			expect.NoError(t, f.Search(query.Query{}, math.MaxUint64, func(d *state.Delegation) bool {
				found = append(found, d)
				return true
			}))
			encoded, err := schemas.Marshal(found)
			expect.NoError(t, err)
			expect.Equal(t, "delegations found", len(found), 2)
			expect.Equal(t, "occurrences of the content", bytes.Count(encoded, []byte(secret)), 0)
		})
	}
}

// replaceWithLeaf replaces the content of the event at seq, which must have no nested object, with a digest.
func (f *fixture) replaceWithLeaf(seq uint64) {
	digest := fmt.Appendf(nil, `"content":"sha256:%064d"`, 0)
	f.trail[seq-1] = regexp.MustCompile(`"content":\{[^}]*\}`).ReplaceAll(f.trail[seq-1], digest)
}

func TestReceiptLosesFingerprintWithContent(t *testing.T) {
	f := newFixture(t)
	f.addDenied("id")
	f.saveDelta()
	expect.Equal(t, "receipt", *f.state.GetReceipt("id"), state.Receipt{Seq: 1, Fingerprint: secret, Subject: "id"})
	f.replaceWithLeaf(1)
	expect.Equal(t, "receipt without content", *f.state.GetReceipt("id"), state.Receipt{Seq: 1, Subject: "id"})
}

func TestTrailErrorDoesNotBlameCheckpoint(t *testing.T) {
	f := newFixture(t)
	f.addDenied("id")
	f.saveDelta()
	f.readErr = errors.New("injected")
	_, err := f.GetClosed("id")
	expect.Equal(t, "error", fmt.Sprint(err), "reading event 1 from the trail: injected")
}
