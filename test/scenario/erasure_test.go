package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// applyTotalLimit previews and then applies a limit of 10 on total. It returns what each lists as uncounted.
func applyTotalLimit(e *servertest.Env, total string) (previewed, applied string) {
	e.T.Helper()
	files, operator := newOrgFiles(newWorkerPolicy("", total+" > 10 | deny")), e.ClientFor(schemas.Operator)
	formatUncounted := func(differences []schemas.OrgDifference) (text string) {
		for _, difference := range differences {
			if strings.Contains(difference.Message, "cannot count") {
				text += fmt.Sprintf("%s: %s", difference.Effect, difference.Message)
			}
		}
		return text
	}
	preview, err := operator.PreviewApply(e.T.Context(), files)
	e.RequireNoError(err)
	version, err := operator.ApplyOrg(e.T.Context(), files, "")
	e.RequireNoError(err)
	return formatUncounted(preview.Differences), formatUncounted(version.Uncounted)
}

func TestChangedTotalCountsOrNamesErasedDelegations(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "total(n, 30 days, n > 0, n < 100) > 10 | deny")))
	erased := submitRequest(e, "7")
	completeNextJob(e)
	eraseDelegation(e, erased)
	for _, c := range []struct {
		total     string
		isCounted bool
	}{
		{"total(n, 30 days)", true}, {"total(n, ever, requester)", true}, {"total(n, 7 days, n < 100)", true},
		{"total(n * 1, 30 days)", false}, {"total(n, 30 days, n > -1)", false},
	} {
		expectedHeadroom, expectedText := 3, ""
		if !c.isCounted {
			expectedHeadroom, expectedText = 10, "looser: `"+c.total+"` of b cannot count 1 erased or expired delegation in its window."
		}
		previewed, applied := applyTotalLimit(e, c.total)
		expect.Equal(t, "preview of "+c.total, previewed, expectedText)
		expect.Equal(t, "apply of "+c.total, applied, expectedText)
		expect.Equal(t, "headroom of "+c.total, getHeadroom(e), expectedHeadroom)
	}
	e.AdvanceClock(e.Clock.Now().Add(2 * time.Hour))
	_, applied := applyTotalLimit(e, "total(n * 2, 1 hour)")
	expect.Equal(t, "apply of a window that excludes the delegation", applied, "")
}

func TestNewTotalNamesExpiredDelegations(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy(""))
	files["org.yaml"] += "retention: {content: 1 day}\n"
	e := startServer(t, files)
	expired := submitRequest(e, "1")
	completeNextJob(e)
	e.AdvanceClock(e.Clock.Now().Add(25 * time.Hour))
	servertest.WaitUntil(t, "the delegation expires", func() bool { return e.GetDelegation(schemas.Operator, expired.ID).Erased })
	_, applied := applyTotalLimit(e, "total(n, 30 days)")
	expect.Equal(t, "uncounted", applied, "looser: `total(n, 30 days)` of b cannot count 1 erased or expired delegation in its window.")
}

func TestUsageAfterErasureCounts(t *testing.T) {
	for _, total := range []string{"total(usage.tokens, 30 days)", "total(usage.tokens, ever, n > 0)"} {
		t.Run(total, func(t *testing.T) {
			// count(open) makes each probe of getHeadroom use 1 of the limit.
			e := startServer(t, newOrgFiles(newWorkerPolicy("", total+" + count(open) > 10 | deny")))
			submitRequest(e, "1")
			job, worker := e.TakeJob("b"), e.ClientFor("b")
			reportTokens := func(tokens int64) {
				_, err := worker.Progress(t.Context(), job, "", client.WithUsage(&schemas.Usage{Tokens: tokens}))
				e.RequireNoError(err)
			}
			reportTokens(2)
			eraseDelegation(e, job)
			for _, tokens := range []int64{1, 2} {
				reportTokens(tokens)
				expect.Equal(t, "headroom after a report that adds nothing", getHeadroom(e), 8)
			}
			reportTokens(5)
			expect.Equal(t, "headroom after a progress report", getHeadroom(e), 5)
			_, err := worker.Complete(t.Context(), job, []byte(`{}`), client.WithUsage(&schemas.Usage{Tokens: 7}))
			e.RequireNoError(err)
			expect.Equal(t, "headroom after a late result", getHeadroom(e), 3)
			writeSubtotals(e, time.Now())
			expect.Equal(t, "headroom from subtotals", getHeadroom(e), 3)
			rebuildCheckpoint(e)
			expect.Equal(t, "headroom after a rebuild", getHeadroom(e), 3)
		})
	}
}

func TestErasureOverHTTPCoversSeveralPages(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n > 0 | deny")))
	ids, requester := make([]string, schemas.MaxPageSize+1), e.ClientFor("a")
	var requests errgroup.Group
	requests.SetLimit(16)
	for index := range ids {
		requests.Go(func() error {
			d, err := requester.Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Input: []byte(`{"n":1}`)})
			if err == nil {
				ids[index] = d.ID
			}
			return err
		})
	}
	e.RequireNoError(requests.Wait())
	connectOverHTTP := func(caller string) *client.Client {
		c, err := e.ConnectHTTP(e.GetToken(caller))
		e.RequireNoError(err)
		t.Cleanup(func() { c.Close() })
		return c
	}
	_, err := connectOverHTTP("a").Erase(t.Context(), schemas.ErasureSelection{IDs: ids[:1]}, "test", servertest.WaitTimeout)
	e.RequireErrorCode(err, schemas.CodeForbidden)

	admin, selection := connectOverHTTP("chief"), schemas.ErasureSelection{IDs: ids}
	// The test does not wait for the removal from disk, which takes a secure delete for each event.
	erasure, err := admin.Erase(t.Context(), selection, "test", time.Millisecond)
	e.RequireNoError(err)
	expect.Equal(t, "target count", len(erasure.Targets), len(ids))
	servertest.WaitUntil(t, "every delegation is erased", func() bool {
		erasure, err = admin.PreviewErasure(t.Context(), selection)
		e.RequireNoError(err)
		return !slices.ContainsFunc(erasure.Targets, func(target schemas.ErasureTarget) bool { return !target.Erased })
	})
	expect.Equal(t, "target count of the preview", len(erasure.Targets), len(ids))
}
