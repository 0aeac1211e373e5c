package client

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// PreviewErasure lists what Erase would cover. selection may have any number of IDs. A search reads the whole log, page by page.
func (c *Client) PreviewErasure(ctx context.Context, selection schemas.ErasureSelection) (*schemas.Erasure, error) {
	all, indexByID := &schemas.Erasure{}, map[string]int{}
	request, remaining := schemas.ErasurePreviewRequest{ErasureSelection: selection}, selection.IDs
	for {
		count := min(len(remaining), schemas.MaxPageSize)
		request.IDs, remaining = remaining[:count], remaining[count:]
		page, err := c.sendRead[schemas.Erasure](ctx, schemas.VerbErasurePreview, slowCallTimeout, request)
		if err != nil {
			return nil, err
		}
		mergeTargets(all, page, indexByID)
		if page.Next == 0 && len(remaining) == 0 {
			return all, nil
		}
		request.After = page.Next
	}
}

// Erase erases the content of the selected delegations, of their descendants, and of every delegation that holds a copy.
// It cancels those that are open, and erases nothing if the preview shows a legal hold. Only admins may call it.
//
// It waits up to timeout for each 1,000 delegations. If the result is not IsComplete, the erasure continues without the
// caller, and another call waits again.
func (c *Client) Erase(ctx context.Context, selection schemas.ErasureSelection, reason string, timeout time.Duration) (*schemas.Erasure, error) {
	_, value, _ := strings.Cut(selection.Where, "=")
	if searched := value + selection.Contains; len(searched) >= schemas.MinErasureTextBytes && strings.Contains(reason, searched) {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "the reason is stored permanently, so it must not contain the value that is erased")
	}
	all, err := c.PreviewErasure(ctx, selection)
	if err != nil {
		return nil, err
	}
	var ids []string
	indexByID := map[string]int{}
	for index, target := range all.Targets {
		if target.LegalHold != "" {
			return nil, schemas.Errorf(schemas.CodeWrongState, "%s is covered by the legal hold on %s, so nothing was erased", target.ID, target.LegalHold)
		}
		if target.Source == "" {
			ids = append(ids, target.ID)
		}
		indexByID[target.ID] = index
	}
	all.IsComplete, all.TargetsOmitted = true, 0
	request := schemas.EraseRequest{Reason: reason, Wait: schemas.Duration(min(timeout, schemas.MaxWait))}
	batches := slices.Collect(slices.Chunk(ids, schemas.MaxPageSize))
	if len(batches) == 0 {
		// A repeated search matches nothing, although a process may still hold what the first one erased. No ids wait for that.
		batches = [][]string{nil}
	}
	for _, request.IDs = range batches {
		page, err := c.sendCommand[schemas.Erasure](ctx, schemas.VerbErase, request.Wait+slowCallTimeout, request, nil)
		if err != nil {
			return nil, err
		}
		page.Targets = slices.DeleteFunc(page.Targets, func(target schemas.ErasureTarget) bool { return target.Source == "" })
		mergeTargets(all, page, indexByID)
		all.IsComplete, all.PendingCount = all.IsComplete && page.IsComplete, all.PendingCount+page.PendingCount
		all.LaggingProcesses = slices.Compact(slices.Sorted(slices.Values(append(all.LaggingProcesses, page.LaggingProcesses...))))
	}
	return all, nil
}

// mergeTargets adds the targets of page to all. One that is already listed is replaced only if page has it as named or matched.
func mergeTargets(all, page *schemas.Erasure, indexByID map[string]int) {
	all.TargetsOmitted += page.TargetsOmitted
	for _, target := range page.Targets {
		switch index, isListed := indexByID[target.ID]; {
		case !isListed:
			all.Targets, indexByID[target.ID] = append(all.Targets, target), len(all.Targets)
		case target.Source == "":
			all.Targets[index] = target
		}
	}
}

// PlaceLegalHolds exempts delegations and their descendants from erasure and retention. It returns all legal holds.
func (c *Client) PlaceLegalHolds(ctx context.Context, request schemas.LegalHoldRequest, options ...Option) ([]schemas.LegalHold, error) {
	return dereferenceHolds(c.sendCommand[[]schemas.LegalHold](ctx, schemas.VerbLegalHoldPlace, 0, request, options))
}

// ReleaseLegalHolds ends the legal holds on delegations. It returns the remaining ones.
func (c *Client) ReleaseLegalHolds(ctx context.Context, request schemas.LegalHoldRequest, options ...Option) ([]schemas.LegalHold, error) {
	return dereferenceHolds(c.sendCommand[[]schemas.LegalHold](ctx, schemas.VerbLegalHoldRelease, 0, request, options))
}

// ListLegalHolds returns all legal holds, oldest first.
func (c *Client) ListLegalHolds(ctx context.Context) ([]schemas.LegalHold, error) {
	return dereferenceHolds(c.sendRead[[]schemas.LegalHold](ctx, schemas.VerbLegalHoldList, 0, struct{}{}))
}

func dereferenceHolds(holds *[]schemas.LegalHold, err error) ([]schemas.LegalHold, error) {
	if err != nil {
		return nil, err
	}
	return *holds, nil
}
