package process

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// maxServerMegabytes caps the server's anonymous memory. Without limits on replies, the floods below take several gigabytes.
const maxServerMegabytes = 900

const floodPolicy = `---
capacity: 1
queue: 100
lease: 5s
observer: boss
---
| Skill | Who may ask | Retries |
|---|---|---|
| work | anyone | 1 |

| Field | Skill | Type | From |
|---|---|---|---|
| n | work | whole number | request |
| text | work | text | request, default "" |
| notes | work | text | request, default "" |

| Rule | Skill | When | Then |
|---|---|---|---|
| Large | work | n > 0 | approve: boss |
`

var buildFloodOrg = policy.Files{
	"org.yaml": `
people:
  boss: {roles: [admin, auditor]}
agents:
  flooder: {responsible_id: boss, delegates_to: [idle]}
  clerk:   {responsible_id: boss, delegates_to: [healthy]}
  idle:    {responsible_id: boss}
  healthy: {responsible_id: boss}
`,
	"agents/flooder/policy.md": floodPolicy, "agents/clerk/policy.md": floodPolicy,
	"agents/idle/policy.md": floodPolicy, "agents/healthy/policy.md": floodPolicy,
}

// flood is callCount calls of one verb, sent without waiting for replies.
type flood struct {
	caller    string
	verb      schemas.Verb
	callCount int
	data      string
}

// sendAndCountSlowed returns how many calls got slow_down, once all have been answered. NATS closes the connection of a caller
// that has 64 MB of unread replies, which a stalled test process can cause. The flood is then sent again.
func (f flood) sendAndCountSlowed(e *servertest.Env) (slowedCount int) {
	e.T.Helper()
	servertest.WaitUntil(e.T, "every call of "+string(f.verb)+" is answered", func() (isComplete bool) {
		slowedCount, isComplete = f.sendOnce(e)
		return isComplete
	})
	return slowedCount
}

// sendOnce sends the flood on a new connection. isComplete is false if NATS closed that before the last reply.
func (f flood) sendOnce(e *servertest.Env) (slowedCount int, isComplete bool) {
	e.T.Helper()
	conn := e.ConnectNATS(e.GetToken(f.caller), nats.NoReconnect())
	defer conn.Close()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	e.RequireNoError(err)
	e.RequireNoError(replies.SetPendingLimits(-1, -1))
	for i := range f.callCount {
		body := []byte(f.data)
		if f.verb.IsCommand() {
			body = fmt.Appendf(nil, `{"specversion":"1.0","id":"%s %d","source":"test","type":%q,"data":%s}`, replies.Subject, i, f.verb.Type(), f.data)
		}
		if err := conn.PublishRequest(f.verb.Subject(f.caller), replies.Subject, body); !conn.IsClosed() {
			e.RequireNoError(err)
		}
	}
	for replyCount := range f.callCount {
		reply, err := replies.NextMsg(servertest.WaitTimeout)
		switch {
		case conn.IsClosed():
			e.T.Logf("NATS closed the connection after %d of %d replies to %s", replyCount, f.callCount, f.verb)
			return slowedCount, false
		case err != nil:
			e.T.Fatalf("reply %d of %d to %s: %v", replyCount+1, f.callCount, f.verb, err)
		case bytes.HasPrefix(reply.Data, []byte(`{"error":{"code":"slow_down"`)):
			slowedCount++
		case bytes.HasPrefix(reply.Data, []byte(`{"error":{"code":"bad_request"`)):
			e.T.Fatalf("%s was not served: %s", f.verb, reply.Data)
		}
	}
	return slowedCount, true
}

// listFloods has an expensive call of every verb. The delegation openID is a large open ask, and closedID a large one that has closed.
func listFloods(openID, closedID string) []flood {
	open, closed := fmt.Sprintf(`{"id":%q,"detail":true}`, openID), fmt.Sprintf(`{"id":%q,"message":"x"}`, closedID)
	attempt := fmt.Sprintf(`{"id":%q,"attempt":1}`, closedID)
	large := fmt.Sprintf(`{"to":"idle","skill":"work","input":{"n":"invalid","text":%q}}`, strings.Repeat("x", 400_000))
	few, many := expect.ScaleCount(12), expect.ScaleCount(100)
	return []flood{
		{"flooder", schemas.VerbRequest, 40, large},
		{"flooder", schemas.VerbExplain, few, large},
		{"flooder", schemas.VerbGet, many, open},
		{"flooder", schemas.VerbCancel, many, closed},
		{"flooder", schemas.VerbReport, few, closed},
		{"flooder", schemas.VerbAcknowledge, many, fmt.Sprintf(`{"id":%q}`, closedID)},
		{"flooder", schemas.VerbCancelMany, many, `{"skill":"unused"}`},
		{"flooder", schemas.VerbTake, many, `{}`},
		{"flooder", schemas.VerbResult, few, fmt.Sprintf(`{"id":%q,"attempt":1,"result":{}}`, closedID)},
		{"flooder", schemas.VerbProgress, few, attempt},
		{"flooder", schemas.VerbDecline, few, attempt},
		{"flooder", schemas.VerbFail, few, attempt},
		{"flooder", schemas.VerbEscalate, few, attempt},
		{"flooder", schemas.VerbAgents, many, `{}`},
		{"flooder", schemas.VerbSelf, many, `{}`},
		{"flooder", schemas.VerbOwnSkills, few, `{}`},
		{"flooder", schemas.VerbDrift, few, `{"added":["new_tool"]}`},
		{"flooder", schemas.VerbList, 600, `{"limit":1000,"until":"UNTIL"}`},
		{"boss", schemas.VerbReports, few, `{"limit":1000}`},
		{"boss", schemas.VerbAsks, few, `{"limit":1000}`},
		{"boss", schemas.VerbReply, few, fmt.Sprintf(`{"ask":"%s.1","decision":"approve"}`, closedID)},
		{"boss", schemas.VerbDeputy, many, `{}`},
		{"boss", schemas.VerbPause, many, `{"agent":"idle"}`},
		{"boss", schemas.VerbResume, many, `{"agent":"idle"}`},
		{"boss", schemas.VerbUpload, many, `{"index":0}`},
		{"boss", schemas.VerbPreview, 4, `{"version":1}`},
		{"boss", schemas.VerbSuggest, 4, `{"agent":"healthy"}`},
		{"boss", schemas.VerbApply, few, `{"version":1}`},
		{"boss", schemas.VerbVersions, many, `{}`},
		{"boss", schemas.VerbOrgFiles, many, `{}`},
		{"boss", schemas.VerbTokenIssue, 1, fmt.Sprintf(`{"for":"idle","hash":%q}`, schemas.HashSecret("secret"))},
		{"boss", schemas.VerbTokenList, many, `{}`},
		{"boss", schemas.VerbTokenRevoke, many, `{"id":"idle"}`},
		{"boss", schemas.VerbStatus, few, `{}`},
		{"boss", schemas.VerbAuditLog, few, `{"limit":1000}`},
		{"boss", schemas.VerbAuditFollow, few, `{}`},
		{"boss", schemas.VerbAuditHistory, few, fmt.Sprintf(`{"id":%q}`, closedID)},
		{"boss", schemas.VerbAuditReport, 4, `{"agent":"idle"}`},
		{"boss", schemas.VerbAuditCheckpoint, many, `{}`},
		{"boss", schemas.VerbAuditKey, many, `{}`},
		{"boss", schemas.VerbAuditExport, few, `{}`},
		{"boss", schemas.VerbAuditEvents, few, `{}`},
		{"boss", schemas.VerbAuditSign, many, `{"agent":"idle","until":"UNTIL"}`},
		{"boss", schemas.VerbAuditRotate, few, `{}`},
		{"boss", schemas.VerbErasurePreview, 4, `{"contains":"absent text"}`},
		{"boss", schemas.VerbLegalHoldPlace, few, fmt.Sprintf(`{"ids":[%q],"reason":"Case"}`, closedID)},
		{"boss", schemas.VerbLegalHoldList, few, `{}`},
		{"boss", schemas.VerbLegalHoldRelease, few, fmt.Sprintf(`{"ids":[%q],"reason":"Closed"}`, closedID)},
		{"boss", schemas.VerbErase, few, fmt.Sprintf(`{"ids":[%q],"reason":"Requested"}`, closedID)},
	}
}

// watchHealthyWorker renews a job's lease, and fails the test if that is refused or the server exceeds its memory cap. stop waits for it.
func watchHealthyWorker(e *servertest.Env, server *proctest.Process, job *schemas.Delegation) (stop func()) {
	ctx, cancel := context.WithCancel(e.T.Context())
	worker, residentMemory := e.ClientFor(job.To), regexp.MustCompile(`RssAnon:\s*(\d+)`)
	var running sync.WaitGroup
	running.Go(func() {
		peakMegabytes, longestCall := 0, time.Duration(0)
		defer func() { e.T.Logf("peak memory %d MB, longest progress call %s", peakMegabytes, longestCall) }()
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			start := time.Now()
			_, err := worker.Progress(ctx, job, "")
			longestCall = max(longestCall, time.Since(start))
			if err != nil && ctx.Err() == nil {
				e.T.Errorf("progress: %v", err)
				return
			}
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
			if match := residentMemory.FindSubmatch(status); match != nil {
				kilobytes, _ := strconv.Atoi(string(match[1]))
				peakMegabytes = max(peakMegabytes, kilobytes>>10)
			}
			if peakMegabytes > maxServerMegabytes {
				e.T.Errorf("the server uses %d MB, expected at most %d", peakMegabytes, maxServerMegabytes)
				server.Signal(os.Kill)
				return
			}
		}
	})
	stop = func() { cancel(); running.Wait() }
	e.T.Cleanup(stop)
	return stop
}

// sendUnreadRequests opens connections that ask for path and read only the first byte of the reply.
func sendUnreadRequests(e *servertest.Env, caller, path string, connectionCount int) {
	e.T.Helper()
	server, err := (&datadir.Dir{Path: e.DataDir}).ReadServerFile()
	e.RequireNoError(err)
	address := strings.TrimPrefix(server.HTTPURL, "http://")
	var conns []net.Conn
	for range connectionCount {
		conn, err := net.Dial("tcp", address)
		e.RequireNoError(err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", path, address, e.GetToken(caller))
		e.RequireNoError(err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		e.RequireNoError(conn.SetReadDeadline(time.Now().Add(servertest.WaitTimeout)))
		_, err := conn.Read(make([]byte, 1))
		e.RequireNoError(err)
	}
}

func TestFloodOfEveryVerbStaysBoundedBesideAHealthyWorker(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	server := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--data", data, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", "127.0.0.1:0")
	e := servertest.Attach(t, data)
	e.ApplyOrg(buildFloodOrg)
	var large []*schemas.Delegation
	for range 12 {
		large = append(large, e.Delegate("flooder", "idle", "work", fmt.Sprintf(`{"n":1,"text":%q,"notes":%[1]q}`, strings.Repeat("x", 200_000))))
	}
	afterLarge := time.Now().UTC().Format(time.RFC3339Nano)
	_, err := e.ClientFor("flooder").CancelDelegation(t.Context(), large[0].ID, "")
	e.RequireNoError(err)
	flood{"flooder", schemas.VerbRequest, 1500, `{"to":"idle","skill":"work","input":{"n":1}}`}.sendAndCountSlowed(e)
	e.Delegate("clerk", "healthy", "work", `{"n":0}`)
	job := e.TakeJob("healthy")
	stop := watchHealthyWorker(e, server, job)

	slowedCounts := map[schemas.Verb]int{}
	for _, f := range listFloods(large[1].ID, large[0].ID) {
		f.data = strings.Replace(f.data, "UNTIL", afterLarge, 1)
		slowedCounts[f.verb] = f.sendAndCountSlowed(e)
	}
	sendUnreadRequests(e, "flooder", "/v1/delegations?until="+afterLarge, expect.ScaleCount(200))
	stop()

	for _, verb := range schemas.ListVerbs() {
		if _, flooded := slowedCounts[verb]; !flooded {
			t.Errorf("listFloods lacks %s", verb)
		}
	}
	if slowedCounts[schemas.VerbList] == 0 {
		t.Error("none of 600 lists of 4 MB got slow_down")
	}
	completed, err := e.ClientFor("healthy").Complete(t.Context(), job, jsontext.Value(`{}`))
	e.RequireNoError(err)
	expect.Equal(t, "the job's state", completed.State, schemas.Completed)
	expect.Equal(t, "the job's attempt", completed.Attempt, 1)
}
