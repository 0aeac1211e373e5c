//go:build unix

package chaos

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/schemas"
)

const (
	eraseBatchSize = 8
	eraseInterval  = 200 * time.Millisecond
	// eraseWait is shorter than some faults, so that some erasures return incomplete and are repeated.
	eraseWait = 3 * time.Second
	// searchIntervalFactor is the least time between two searches of the files, as a multiple of the first one's duration.
	searchIntervalFactor = 10
)

// markerPattern matches the text that is unique to one delegation, in its input and in its results.
var markerPattern = regexp.MustCompile(`marker[0-9a-f]{16}`)

// Erasure is a delegation whose erasure was reported as complete.
type Erasure struct {
	ID, Marker string
	// CompletedAt counts from the start of the run.
	CompletedAt time.Duration
}

// erasableRequest is a delegation to erase, with the command that retries its request.
type erasableRequest struct {
	Erasure
	call Call
	send sendCall
}

// offerForErasure drops request if the eraser is behind.
func (l *load) offerForErasure(request erasableRequest) {
	select {
	case l.erasable <- request:
	default:
	}
}

func (l *load) takeErasable() (batch []erasableRequest) {
	for len(batch) < eraseBatchSize {
		select {
		case request := <-l.erasable:
			batch = append(batch, request)
		default:
			return batch
		}
	}
	return batch
}

// runEraser erases one batch, and then retries each of its requests, which must still find their delegations.
func (a *actor) runEraser(ctx context.Context) error {
	if !retry.Sleep(ctx, eraseInterval) {
		return ctx.Err()
	}
	batch := a.takeErasable()
	var selection schemas.ErasureSelection
	for _, request := range batch {
		selection.IDs = append(selection.IDs, request.ID)
	}
	err := a.eraseCompletely(ctx, selection)
	for index := 0; index < len(batch) && err == nil; index++ {
		request := batch[index]
		a.recordErasure(request.Erasure)
		_, err = a.recordCall(request.call, request.send)
	}
	return err
}

// eraseCompletely repeats an erasure until every process has complied.
func (a *actor) eraseCompletely(ctx context.Context, selection schemas.ErasureSelection) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for status := (&schemas.Erasure{}); len(selection.IDs) > 0 && !status.IsComplete; {
		next, err := a.Erase(ctx, selection, "Requested by the data subject.", eraseWait)
		if err != nil {
			return fmt.Errorf("erasing %v, with %d pending and the lagging processes %v: %w", selection.IDs, status.PendingCount, status.LaggingProcesses, err)
		}
		status = next
	}
	return nil
}

func (h *history) recordErasure(erasure Erasure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	erasure.CompletedAt = time.Since(h.startedAt)
	h.erasures = append(h.erasures, erasure)
}

func (h *history) listErasures() []Erasure {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.erasures)
}

// searchErasedMarkers records the files that hold the marker of an erasure that has completed since the last search.
func (r *chaosRun) searchErasedMarkers() error {
	var markers []string
	for _, erasure := range r.load.listErasures()[r.searchedCount:] {
		markers = append(markers, erasure.Marker)
	}
	startedAt := time.Now()
	if len(markers) == 0 || startedAt.Before(r.nextSearchAt) {
		return nil
	}
	matches, err := r.searchFiles(markers...)
	r.searchedCount += len(markers)
	r.nextSearchAt = time.Now().Add(searchIntervalFactor * time.Since(startedAt))
	r.evidence.Leaks = append(r.evidence.Leaks, matches...)
	return err
}

func (r *chaosRun) searchFiles(markers ...string) ([]filesearch.Match, error) {
	matches, err := filesearch.FindMarkers(r.cluster.DataDir, markers...)
	return slices.DeleteFunc(matches, func(match filesearch.Match) bool { return filesearch.IsRaftLog(match.Path) }), err
}

// checkSearchFindsContent returns an error unless the search finds a delegation that is not erased, in a sealed segment.
func (r *chaosRun) checkSearchFindsContent() error {
	r.load.mu.Lock()
	var markers []string
	for _, call := range r.load.calls {
		// Most of these are not erased, and the first erasure has sealed them.
		if call.Verb == schemas.VerbRequest && len(markers) < r.load.inFlight() {
			markers = append(markers, string(markerPattern.Find(call.Content)))
		}
	}
	r.load.mu.Unlock()
	matches, err := r.searchFiles(markers...)
	if err == nil && !slices.ContainsFunc(matches, func(match filesearch.Match) bool { return strings.HasSuffix(match.Path, sealedExtension) }) {
		return errors.New("the search of the files finds no marker in any sealed segment, so it cannot show that an erasure removed one")
	}
	return err
}
