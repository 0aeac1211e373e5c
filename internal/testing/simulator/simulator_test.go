package simulator_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator"
	"github.com/devir-dev/devir/schemas"
)

// coverageSeedCount is enough to reach all of listRequiredCounts. `make simulate` runs more.
const coverageSeedCount = 1000

// getSeedCount returns -seeds or its default. That is low with -short, and under the race detector, which is
// ten times slower and has only one goroutine to check.
func getSeedCount() uint64 {
	if *seedCountFlag > 0 {
		return *seedCountFlag
	}
	if info, ok := debug.ReadBuildInfo(); testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 50
	}
	return coverageSeedCount
}

var (
	seedCountFlag = flag.Uint64("seeds", 0, "number of seeds to run (default 1000, or 50 with -short or -race)")
	firstSeedFlag = flag.Uint64("first", 1, "the first seed")
	seedFlag      = flag.Uint64("seed", 0, "run only this seed, and print its history")
)

func TestMain(m *testing.M) {
	// A run has a small live heap and allocates much, so the default setting would collect constantly.
	debug.SetGCPercent(800)
	m.Run()
}

func TestSeeds(t *testing.T) {
	if *seedFlag != 0 {
		outcome := simulator.Trace(*seedFlag)
		fmt.Print(outcome.History)
		if outcome.Err != nil {
			t.Fail()
		}
		return
	}
	seedCount := getSeedCount()
	counts, failed := runSeeds(*firstSeedFlag, seedCount)
	if len(failed) > 0 {
		firstFailed := slices.Min(failed)
		t.Fatalf("seed %d fails:\n%s\nReplay it with: go test ./internal/testing/simulator -run TestSeeds -seed %d", firstFailed, simulator.Trace(firstFailed).History, firstFailed)
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%8d  %s", counts[name], name)
	}
	if seedCount < coverageSeedCount {
		t.Logf("coverage is not checked: %d seeds ran, and it needs %d", seedCount, coverageSeedCount)
		return
	}
	for _, name := range listRequiredCounts() {
		if counts[name] == 0 {
			t.Errorf("count of %q is 0 over all seeds, so that path is not covered", name)
		}
	}
}

// runSeeds runs count seeds from first on every core, and stops at the first failure.
func runSeeds(first, count uint64) (counts map[string]int, failed []uint64) {
	counts = map[string]int{}
	var next atomic.Uint64
	var mu sync.Mutex
	var group sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for n := next.Add(1); n <= count; n = next.Add(1) {
				outcome := simulator.Run(first + n - 1)
				mu.Lock()
				for name, occurrences := range outcome.Counts {
					counts[name] += occurrences
				}
				if outcome.Err != nil {
					failed = append(failed, first+n-1)
					next.Add(count)
				}
				mu.Unlock()
			}
		})
	}
	group.Wait()
	return counts, failed
}

var simulatedStages = []string{"request", "approval", "result", "report", "term", "stall", "org", "pause", "deputy", "cancel", "erasure", "legal_hold"}

func listRequiredCounts() []string {
	required := []string{
		"compressed", "atomic batch", "conflict", "term lost", "restart from a checkpoint", "answer by a deputy", "command sent twice",
		"equivalent apply", "preview with verdict changes", "exception permitted", "start with facts", "facts refreshed", "reason fact_unavailable",
		"review after cancelled", "review after expired", "review after failed", "review after completed",
		"reason deadlock", "cause sample", "decision accept", "crash", "frozen", "ack lost", "append interrupted", "append timed out, and still in flight",
		string(schemas.ContentErased), "pipelined commit", "rollback of a pipelined group", "backoff",
		"waiting take woken", "waiting get woken", "read served during an outage", "append from the reserve",
	}
	for _, kind := range schemas.ListKinds() {
		// Token and audit events are not simulated.
		if stage, _, _ := strings.Cut(string(kind), "."); slices.Contains(simulatedStages, stage) {
			required = append(required, string(kind))
		}
	}
	for _, state := range schemas.States {
		if state.IsFinal() {
			required = append(required, "state "+string(state))
		}
	}
	for _, noOpReason := range []state.NoOpReason{
		state.NoOpWrongRevision, state.NoOpInvalidTransition, state.NoOpStaleOrg, state.NoOpDuplicateCommand,
		state.NoOpWorkerPaused, state.NoOpParentClosed, state.NoOpNoFreeSlot, state.NoOpRefusedOnArrival, state.NoOpCommitAborted,
	} {
		required = append(required, string(noOpReason))
	}
	return required
}

func TestTraceIsDeterministicPerSeed(t *testing.T) {
	seedOf := map[string]uint64{}
	for n := uint64(1); n <= 20; n++ {
		a, b := simulator.Trace(n), simulator.Trace(n)
		if a.History != b.History {
			t.Fatalf("seed %d gave two histories:\n%s\nand\n%s", n, a.History, b.History)
		}
		if untraced := simulator.Run(n); !maps.Equal(untraced.Counts, a.Counts) {
			t.Fatalf("Run and Trace give different counts for seed %d", n)
		}
		if other, repeated := seedOf[a.History]; repeated {
			t.Fatalf("seeds %d and %d gave the same history", other, n)
		}
		seedOf[a.History] = n
	}
}
