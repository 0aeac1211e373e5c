package auditwriter_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
)

// engineLoop implements auditwriter.EventLoop without a stream.
type engineLoop struct{ engine *engine.Engine }

func (l engineLoop) Submit(op engine.Op) {
	tx := l.engine.Begin(time.Now())
	op.Run(tx)(&tx.ReadTx)
}

func (l engineLoop) RunTx(_ context.Context, run func(*engine.Tx) error) error {
	return run(l.engine.Begin(time.Now()))
}

func (engineLoop) Flush(context.Context) error { return nil }

func (l engineLoop) Position() uint64 { return l.engine.State.Position().Seq }

type emptyArchive struct{ state.Archive }

func (emptyArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (emptyArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }

// offlineService is an audit-writer with a copy of a server's events. It has no scrubber, so the test decides when content leaves its trail.
type offlineService struct {
	*auditwriter.Service
	t      *testing.T
	engine *engine.Engine
}

func (env auditEnv) copyToOfflineService(t *testing.T) offlineService {
	dir := mustSucceed(datadir.Create(t.TempDir()))
	e := engine.New(engine.Config{State: state.Restore(state.Snapshot{}, emptyArchive{}), Orgs: &engine.OrgCache{}})
	s := offlineService{t: t, engine: e, Service: &auditwriter.Service{
		Loop: engineLoop{e}, Trail: mustSucceed(segment.Open(dir.TrailDirPath("all"), segment.Options{})),
		IssuedSizes: auditwriter.NewIssuedSizes(dir), Keys: mustSucceed(auditwriter.OpenKeyStore(dir)), Logger: slog.Default(),
	}}
	t.Cleanup(func() { expect.NoError(t, s.Trail.Close()) })
	for _, stored := range env.ReadEvents() {
		s.commitEvent(stored.Event)
	}
	return s
}

func (s offlineService) commitEvent(e *schemas.Event) {
	s.t.Helper()
	expect.Equal(s.t, "no-op reason of "+string(e.Kind), s.engine.ApplyCommitted(e).NoOp, "")
	expect.NoError(s.t, s.Trail.Append([][]byte{mustSucceed(e.Encode())}))
}

func (s offlineService) commitNewEvent(source schemas.Service, kind schemas.Kind, id string, data schemas.Payload) {
	data.Base().Org = s.engine.State.Global().Org.Version
	s.commitEvent(&schemas.Event{Source: source, Kind: kind, Time: time.Now(), Delegation: id, Data: data})
}

func (s offlineService) commitErasure(id string) {
	request := &schemas.EventBase{By: admin, Content: &schemas.Content{Message: "Asked by the subject"}}
	s.commitNewEvent(schemas.Gateway, schemas.ErasureRequested, id, request)
	s.commitNewEvent(schemas.PolicyChecker, schemas.ContentErased, id, s.engine.State.Get(id).NewErasedData(nil))
}

func (s offlineService) commitExpiry(except ...string) {
	s.commitNewEvent(schemas.AuditWriter, schemas.ContentExpired, "", &schemas.ContentExpiredData{Through: s.Trail.LastSeq(), Except: except})
}

// scrubDelegation removes the erasable content of id from the trail, whether or not an event has asked for that.
func (s offlineService) scrubDelegation(id string) {
	expect.NoError(s.t, s.Trail.RemoveContentWhere(1, s.Trail.LastSeq(), func(_ uint64, leaf []byte) bool { return trail.FindErasableOwner(leaf) == id }))
}

// exportTrail returns the export from request.After to its end.
func (s offlineService) exportTrail(request schemas.ExportRequest) (string, error) {
	var file strings.Builder
	for hasNext := true; hasNext; hasNext = request.After != "" {
		page, err := s.GetExportPage(s.t.Context(), auditor, request)
		if err != nil {
			return "", err
		}
		file.WriteString(page.Lines)
		request.After = page.Next
	}
	return file.String(), nil
}

func (s offlineService) verifyExport(export string, saved ...trail.Checkpoint) (*trail.Result, error) {
	return verifyExport(export, mustSucceed(s.GetSigningKey(s.t.Context(), auditor, struct{}{})).Key, saved...)
}
