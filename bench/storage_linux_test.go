package bench

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

const (
	// fillGap separates the delegations that expire from those that do not. It exceeds the poll interval of retention.
	fillGap       = 4 * time.Second
	longRetention = 365 * 24 * time.Hour
	// bulkErasureCount is the number of consecutive delegations in one erasure, unless -history is too small for it.
	bulkErasureCount = 200
	// removalTimeout bounds an expiry or an erasure.
	removalTimeout = 20 * time.Minute
)

// BenchmarkStorage fills one server with -history delegations of 600 bytes of prose. At a million, the targets are 4 kB of disk
// for each and 1.5 kB past retention, 5 s to erase one, and 3 s from a restart after SIGKILL to the first answered request,
// with nine tenths past retention. It also erases bulkErasureCount delegations at once.
func BenchmarkStorage(b *testing.B) {
	buildPrograms(b)
	for b.Loop() {
		s := newStorageRun(b)
		oldCount, inFlightCount := *fillHistory*9/10, min(*fillHistory/100, 5000)
		startedAt := time.Now()
		s.fillHistory(oldCount / 2)
		middleID := s.fillHistory(1)
		var bulkIDs []string
		for range min(bulkErasureCount, oldCount/4) {
			bulkIDs = append(bulkIDs, s.fillHistory(1))
		}
		lastOldID := s.fillHistory(oldCount - s.delegationCount.Load())
		cutoff := time.Now()
		b.ReportMetric(float64(oldCount)/cutoff.Sub(startedAt).Seconds(), "fill/s")
		time.Sleep(fillGap)
		firstNewID := s.fillHistory(1)
		s.fillHistory(*fillHistory - inFlightCount - s.delegationCount.Load())

		b.ReportMetric(s.eraseDelegations(middleID).Seconds(), "erase-s")
		s.reportDiskUsage("")
		// The client must have reconnected before the measurement starts.
		s.GetDelegation(schemas.Operator, middleID)
		b.ReportMetric(s.eraseDelegations(bulkIDs...).Seconds(), "bulk-erase-s")

		b.ReportMetric(s.expireContent(cutoff, lastOldID).Seconds(), "expire-s")
		if s.GetDelegation("requester", firstNewID).Erased {
			b.Fatalf("retention reached %s, which is in the last tenth", firstNewID)
		}
		// The kill finds events that are in no checkpoint yet.
		s.fillHistory(inFlightCount)
		b.ReportMetric(s.restartAndDelegate().Seconds(), "killed-restart-s")

		lastID := s.fillHistory(1)
		cutoff = time.Now()
		time.Sleep(fillGap)
		s.expireContent(cutoff, lastID)
		s.reportDiskUsage("expired-")
	}
}

type storageRun struct {
	*server
	b               *testing.B
	prose           *proseGenerator
	delegationCount atomic.Int64
}

func newStorageRun(b *testing.B) *storageRun {
	s := &storageRun{server: startServer(b, buildRetentionOrg(longRetention)), b: b, prose: newProseGenerator()}
	b.Cleanup(startWorker(s.Env, "w0", 1000, func(context.Context, *client.Job) (any, error) { return jsontext.Value(`{"placed":true}`), nil }))
	return s
}

func buildRetentionOrg(retention time.Duration) policy.Files {
	files := path{}.buildOrg(1000)
	files["org.yaml"] += fmt.Sprintf("retention: {content: %d seconds}\n", retention/time.Second)
	return files
}

func (s *storageRun) buildRequest(wait schemas.Duration) schemas.Request {
	return schemas.Request{To: "w0", Skill: "order", Input: s.prose.buildInput(uint64(s.delegationCount.Add(1)), loadgen.InputSize), Wait: wait}
}

// fillHistory completes count delegations, and returns the id of the last one.
func (s *storageRun) fillHistory(count int64) string {
	var lastID atomic.Pointer[string]
	lastID.Store(new(""))
	requester := s.ClientFor("requester")
	runRepeatedly(s.b, count, func(ctx context.Context) error {
		d, err := requester.Delegate(ctx, s.buildRequest(longWait))
		if err == nil {
			lastID.Store(&d.ID)
		}
		return completeJob(ctx, requester, nil, d, err)
	})
	return *lastID.Load()
}

// eraseDelegations returns how long it takes until no file holds the content of ids.
func (s *storageRun) eraseDelegations(ids ...string) time.Duration {
	ctx, cancel := context.WithTimeout(s.b.Context(), removalTimeout)
	defer cancel()
	startedAt := time.Now()
	for isComplete := false; !isComplete; {
		isComplete = mustGet(s.ClientFor(schemas.Operator).Erase(ctx, schemas.ErasureSelection{IDs: ids}, "Benchmark.", time.Minute))(s.b).IsComplete
	}
	return time.Since(startedAt)
}

// expireContent lets retention remove what was reported before cutoff, up to lastID, and returns how long that took.
// It then restores longRetention, so that nothing else expires.
func (s *storageRun) expireContent(cutoff time.Time, lastID string) time.Duration {
	ctx, cancel := context.WithTimeout(s.b.Context(), removalTimeout)
	defer cancel()
	// A client that is still reconnecting after a restart would delay an apply or a read, and so move the cutoff.
	s.GetDelegation("requester", lastID)
	s.GetDelegation(schemas.Operator, lastID)
	log := mustGet(stream.Attach(ctx, s.ConnectInternal(natsserver.ServiceUser)))(s.b)
	firstSeq := mustGet(log.GetState(ctx))(s.b).FirstSeq
	startedAt := time.Now()
	s.ApplyOrg(buildRetentionOrg(startedAt.Sub(cutoff) - time.Second))
	s.RequireNoError(subprocess.WaitUntil(ctx, lastID+" has expired", func() bool { return s.GetDelegation("requester", lastID).Erased }))
	s.ApplyOrg(buildRetentionOrg(longRetention))
	s.RequireNoError(subprocess.WaitUntil(ctx, "the stream is purged", func() bool {
		state, err := log.GetState(ctx)
		return err == nil && state.FirstSeq > firstSeq
	}))
	s.eraseDelegations(lastID)
	return time.Since(startedAt)
}

// restartAndDelegate kills the server, and returns the time from its next start to the answer to a new request.
func (s *storageRun) restartAndDelegate() time.Duration {
	// A NATS client would add its reconnect delay.
	requester := mustGet(s.ConnectHTTP(s.GetToken("requester")))(s.b)
	defer requester.Close()
	startDuration, readyAt := s.restart(syscall.SIGKILL), time.Now()
	d := mustGet(requester.Delegate(s.b.Context(), s.buildRequest(0)))(s.b)
	elapsed := startDuration + time.Since(readyAt)
	s.RequireNoError(completeJob(s.b.Context(), requester, nil, d, nil))
	return elapsed
}

// reportDiskUsage reports the allocated bytes for each delegation. It measures a stopped server, whose checkpoint is complete.
func (s *storageRun) reportDiskUsage(prefix string) {
	s.process.Signal(syscall.SIGTERM)
	s.process.WaitForExitCode()
	sizes := map[string]int64{}
	s.RequireNoError(filepath.Walk(s.DataDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			size := info.Sys().(*syscall.Stat_t).Blocks * 512
			sizes[classifyDataFile(strings.TrimPrefix(path, s.DataDir))] += size
			sizes["total"] += size
		}
		return err
	}))
	for part, size := range sizes {
		s.b.ReportMetric(float64(size/s.delegationCount.Load()), prefix+part+"-B")
	}
	s.process = s.process.Restart()
}

// classifyDataFile returns the part of the storage to which path, relative to the data directory, belongs.
func classifyDataFile(path string) string {
	switch {
	case strings.HasPrefix(path, "/jetstream"):
		return "stream"
	case strings.HasPrefix(path, "/trail-"):
		return "trail"
	case strings.HasPrefix(path, "/checkpoint-"):
		return "checkpoint"
	}
	return "other"
}
