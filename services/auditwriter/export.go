package auditwriter

import (
	"bytes"
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// exportCursor is the state that the client carries between pages, so that the server is stateless.
type exportCursor struct {
	// size is the size of the exported tree, and seq the sequence of the last event written.
	size, seq int64
	// rotations is the signing key's number of handovers. It detects a rotation between pages.
	rotations int
	// expirySeq is the sequence of the content.expired event in the manifest, or 0.
	expirySeq int64
	// needsLateExpiry is set once the export lacks content that only an expiry after size covers.
	needsLateExpiry bool
}

const exportCursorFormat = "%d.%d.%d.%d.%t"

// conditionMember starts Rule.When in an event. In an event without content nothing else can match it.
var conditionMember = []byte(`"when":"`)

var errExportCursor = schemas.Errorf(schemas.CodeBadRequest, "after is not a cursor into this trail. Pass the next member of the previous page, or start again.")

// exportWriter writes one page of an export to lines.
type exportWriter struct {
	schemas.ExportRequest
	exportCursor
	service  *Service
	snapshot delegationSnapshot
	signer   *trail.Signer
	hasher   trail.LeafHasher
	lines    []byte
}

// GetExportPage returns one page of an export. The caller's access is checked for each page.
func (s *Service) GetExportPage(ctx context.Context, caller string, request schemas.ExportRequest) (*schemas.ExportPage, error) {
	w, err := s.newExportWriter(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	if request.After == "" {
		err = w.writeManifest(ctx)
	} else {
		err = w.parseCursor(ctx)
	}
	if err == nil {
		err = w.writeEvents(ctx)
	}
	if err != nil {
		return nil, err
	}
	page := &schemas.ExportPage{Lines: string(w.lines), Reached: w.seq, Size: w.size}
	if w.seq < w.size {
		page.Next = fmt.Sprintf(exportCursorFormat, w.size, w.seq, w.rotations, w.expirySeq, w.needsLateExpiry)
	}
	return page, nil
}

func (s *Service) newExportWriter(ctx context.Context, caller string, request schemas.ExportRequest) (*exportWriter, error) {
	snapshot, err := s.takeDelegationSnapshot(ctx, caller, request.Delegation)
	if err != nil {
		return nil, err
	}
	if request.Delegation == "" {
		err = snapshot.viewer.CheckExportAll()
	} else {
		err = snapshot.viewer.CheckExport(request.Delegation, snapshot.delegation, !request.NoContent)
	}
	if err != nil {
		return nil, err
	}
	signer, err := s.getSigner(ctx)
	if err != nil {
		return nil, err
	}
	return &exportWriter{ExportRequest: request, service: s, snapshot: snapshot, signer: signer, rotations: len(signer.Public.Handovers)}, nil
}

func (w *exportWriter) parseCursor(ctx context.Context) error {
	head, err := w.service.readHead(ctx)
	if err != nil {
		return err
	}
	rotations := w.rotations
	_, err = fmt.Sscanf(w.After, exportCursorFormat, &w.size, &w.seq, &w.rotations, &w.expirySeq, &w.needsLateExpiry)
	if err != nil || w.seq < 0 || w.seq >= w.size || w.size > head.seq || w.expirySeq < 0 || w.expirySeq > w.size ||
		w.needsLateExpiry && int64(head.expiry.Seq) <= w.size {
		return errExportCursor
	}
	if w.rotations != rotations {
		return schemas.Errorf(schemas.CodeWrongState, "The signing key was rotated during this export. Start it again.")
	}
	return nil
}

func (w *exportWriter) writeEvents(ctx context.Context) error {
	events, isLastPage, err := w.readEvents()
	if err == nil && !w.NoContent {
		err = w.applyRemovals(ctx, events)
	}
	if err != nil {
		return err
	}
	for _, e := range events {
		err = w.writeEvent(e)
		if err == nil && w.Delegation == "" && w.seq%trail.CheckpointInterval == 0 && w.seq < w.size {
			err = w.writeCheckpoint()
		}
		if err != nil {
			return err
		}
	}
	if !isLastPage {
		return nil
	}
	w.seq = w.size
	err = w.writeCheckpoint()
	if err == nil && w.needsLateExpiry {
		err = w.writeLateExpiry(ctx)
	}
	return err
}

// readEvents reads the events of the page.
func (w *exportWriter) readEvents() (events []storedEvent, isLastPage bool, err error) {
	if w.Delegation == "" {
		events, err = w.service.readRange(w.seq+1, w.size, !w.NoContent)
		return events, w.seq+int64(len(events)) == w.size, err
	}
	isLastPage = true
	byteCount := 0
	err = w.visitDelegationEvents(func(e storedEvent) error {
		if byteCount >= maxPageBytes {
			isLastPage = false
			return errPageFull
		}
		if w.NoContent {
			e.removeContent()
		}
		events, byteCount = append(events, e), byteCount+len(e.data)+maxProofBytes
		return nil
	})
	return events, isLastPage, err
}

// maxProofBytes bounds the encoded inclusion proof of an event in a tree of up to 2^40 events.
const maxProofBytes = 2 << 10

// visitDelegationEvents visits the exported delegation's events that are not written yet.
func (w *exportWriter) visitDelegationEvents(visit func(storedEvent) error) error {
	return w.service.visitDelegationEvents(w.snapshot.viewer, w.Delegation, max(int64(w.snapshot.delegation.Seq), w.seq+1), w.size, visit)
}

// applyRemovals hides the removed content of events. It fails if only an erasure after w.size covers one of them.
func (w *exportWriter) applyRemovals(ctx context.Context, events []storedEvent) (err error) {
	var removals []removal
	if w.Delegation == "" {
		removals, err = w.service.applyAllRemovals(ctx, events)
	} else {
		removals, err = w.service.applyDelegationRemovals(ctx, w.snapshot, events)
	}
	if err != nil || len(removals) == 0 {
		return err
	}
	expiry, err := w.readManifestExpiry()
	if err != nil {
		return err
	}
	for _, r := range removals {
		switch {
		case r.erasureSeq != 0 && r.erasureSeq <= w.size, expiry.Covers(r.owner, uint64(r.seq)):
		case r.hasExpired:
			w.needsLateExpiry = true
		default:
			return schemas.Errorf(schemas.CodeWrongState, "The content of event %d was erased during this export. Start it again.", r.seq)
		}
	}
	return nil
}

func (w *exportWriter) readManifestExpiry() (state.Expiry, error) {
	if w.expirySeq == 0 {
		return state.Expiry{}, nil
	}
	event, err := w.service.Trail.ReadEvent(uint64(w.expirySeq))
	if err != nil {
		return state.Expiry{}, err
	}
	expiry, err := trail.ParseExpiry(w.expirySeq, event)
	if err != nil {
		return state.Expiry{}, errExportCursor
	}
	return expiry, nil
}

func (w *exportWriter) writeEvent(e storedEvent) (err error) {
	entry := trail.Entry{Seq: e.seq}
	entry.Hash, _ = w.hasher.HashEvent(e.data)
	if w.Delegation != "" {
		// Conditions are hashed with the event, so they cannot be omitted.
		if !w.snapshot.viewer.MayReadConditions(w.snapshot.delegation) && bytes.Contains(e.data, conditionMember) {
			return schemas.Errorf(schemas.CodeForbidden,
				"The events of %s quote conditions of a policy that you may not read. Ask an auditor for the export, or use `devir audit show`.", w.Delegation)
		}
		entry.Proof, err = tlog.ProveRecord(w.size, e.seq-1, w.service.Trail)
	}
	w.lines, w.seq = trail.AppendEvent(w.lines, entry, e.data), e.seq
	return err
}

func (w *exportWriter) writeCheckpoint() error {
	tree, err := w.service.getTree(w.seq)
	w.lines = w.signer.AppendCheckpoint(w.lines, tree)
	return err
}
