//go:build unix

package chaos

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

// The default seed kills, stops, freezes and partitions NATS, gateways and services, in two short rounds.
var (
	mode        = flag.String("mode", "both", "the deployment to test: cluster, up or both")
	seed        = flag.Uint64("seed", 4874, "the seed of the faults and of the callers' choices")
	faults      = flag.Int("faults", 8, "how many faults to inject; with -mode both, devir up gets half as many")
	delegations = flag.Int("delegations", 600, "the least number of delegations")
	limit       = flag.Duration("limit", 0, "begin no fault after this long, and check what there is")
	mutate      = flag.Bool("mutate", true, "also show that the checker fails on mutated copies of the evidence")
	keep        = flag.Bool("keep", false, "keep the data and the logs of a run that passes")
)

func TestMain(m *testing.M) { proctest.RunTests(m) }

func TestChaos(t *testing.T) {
	modes := []Mode{ModeCluster, ModeUp}
	if *mode != "both" {
		modes = slices.DeleteFunc(modes, func(m Mode) bool { return string(m) != *mode })
	}
	if len(modes) == 0 {
		t.Fatalf("-mode is %q, expected cluster, up or both", *mode)
	}
	for _, m := range modes {
		faultCount := *faults
		if m == ModeUp && len(modes) > 1 {
			faultCount /= 2
		}
		// In parallel, the modes compete for the processors, and take longer than in turn.
		t.Run(string(m), func(t *testing.T) { runAndCheck(t, m, faultCount, *mutate && m == modes[len(modes)-1]) })
	}
}

func runAndCheck(t *testing.T, mode Mode, faultCount int, shouldMutate bool) {
	dir, err := os.MkdirTemp("", "devir-chaos-") //nolint:usetesting // It outlives a run that fails.
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if t.Failed() || *keep {
			t.Logf("the data and logs of seed %d are in %s", *seed, dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	}()
	out := t.Output()
	fmt.Fprintf(out, "Seed %d: %d faults over at least %d delegations. A * marks a leader.\n", *seed, faultCount, *delegations)
	evidence, err := Run(t.Context(), Config{
		Mode: mode, Seed: *seed, Faults: faultCount, Delegations: *delegations, Limit: *limit, Bin: proctest.BinDir, Dir: dir, Progress: out,
	})
	if err != nil {
		t.Fatal(err)
	}
	evidence.PrintSummary(out)
	if err := evidence.Check(); err != nil {
		t.Fatal(err)
	}
	kinds := evidence.CountEventKinds()
	for _, kind := range []schemas.Kind{
		schemas.ApprovalGranted, schemas.RequestDenied, schemas.RequestCancelled, schemas.RequestRetried, schemas.ContentErased, schemas.ContentExpired,
	} {
		if kinds[kind] == 0 {
			t.Errorf("the load never led to %s", kind)
		}
	}
	fmt.Fprintln(out, "\nEvery invariant held.")
	if evidence.countFaults() < faultCount {
		t.Errorf("the time was up after %d of %d faults", evidence.countFaults(), faultCount)
	}
	if shouldMutate {
		checkMutationsAreDetected(t, evidence)
	}
}
