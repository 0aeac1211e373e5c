package a2aserver

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/schemas"
)

const (
	defaultPageSize, maxPageSize = 50, 100
	// maxTotalSize caps totalSize, so that counting does not read the whole archive.
	maxTotalSize = 1000
	// maxPageArtifactBytes ends a page early, since pageSize results could take 100 MiB.
	maxPageArtifactBytes = 4 << 20
)

// ListTasks lists the caller's delegations to this agent. The first page counts them, and the page token carries that count.
func (handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	rc := getRequestContext(ctx)
	list, page, err := rc.parseListRequest(req)
	if err != nil {
		return nil, err
	}
	isFirstPage, lastCursor, hasMore := req.PageToken == "", "", false
	artifactBytes := 0
	for d, err := range rc.ListDelegations(ctx, list) {
		if err != nil {
			return nil, convertError(err, nil)
		}
		if !matchesFilter(req, d) {
			continue
		}
		if isFirstPage {
			page.TotalSize++
		}
		hasMore = len(page.Tasks) == page.PageSize || artifactBytes >= maxPageArtifactBytes
		if !hasMore {
			page.Tasks, lastCursor = append(page.Tasks, convertListedTask(req, d)), d.Cursor
			if req.IncludeArtifacts {
				artifactBytes += len(d.Result)
			}
		} else if !isFirstPage || page.TotalSize >= maxTotalSize {
			break
		}
	}
	if hasMore {
		page.NextPageToken = strconv.Itoa(page.TotalSize) + "." + lastCursor
	}
	return page, nil
}

func (rc *requestContext) parseListRequest(req *a2a.ListTasksRequest) (list schemas.ListRequest, page *a2a.ListTasksResponse, err error) {
	page = &a2a.ListTasksResponse{Tasks: []*a2a.Task{}, PageSize: cmp.Or(req.PageSize, defaultPageSize)}
	if page.PageSize < 1 || page.PageSize > maxPageSize {
		return list, nil, newInvalidParamsError("pageSize must be from 1 to %d.", maxPageSize)
	}
	list.From, _ = schemas.SplitCaller(rc.ID())
	list.To = rc.agent
	list.Open = req.Status != a2a.TaskStateUnspecified && !req.Status.Terminal()
	if req.StatusTimestampAfter != nil {
		list.Since = *req.StatusTimestampAfter
	}
	if req.PageToken != "" {
		var total string
		total, list.After, _ = strings.Cut(req.PageToken, ".")
		page.TotalSize, err = strconv.Atoi(total)
		if err != nil || list.After == "" {
			return list, nil, newInvalidParamsError("pageToken is not the nextPageToken of a page.")
		}
	}
	return list, page, nil
}

func matchesFilter(req *a2a.ListTasksRequest, d *schemas.Delegation) bool {
	return (req.Status == a2a.TaskStateUnspecified || req.Status == taskStates[d.State]) && (req.ContextID == "" || req.ContextID == getContextID(d))
}

func convertListedTask(req *a2a.ListTasksRequest, d *schemas.Delegation) *a2a.Task {
	if !req.IncludeArtifacts {
		d.Result = nil
	}
	return convertToTask(d, req.HistoryLength)
}
