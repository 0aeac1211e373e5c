//go:build unix

// Package chaos runs a real cluster, or `devir up`, under load and faults, and then compares the replies
// that its callers received with the stream and the audit trail.
//
// Erasures run throughout, and each seals the trail's active segment. Retention starts after half of the rounds.
//
// A seed fixes the faults and the callers' choices. It cannot fix how real processes interleave.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/subprocess"
)

// waitTimeout bounds a start, a round and the drain. A cluster that needs longer has stalled.
const waitTimeout = 2 * time.Minute

// Mode is the deployment that a run tests.
type Mode string

// The values of Mode.
const (
	ModeCluster Mode = "cluster"
	ModeUp      Mode = "up"
)

// Config sets the size of a run.
type Config struct {
	Mode   Mode
	Seed   uint64
	Faults int
	// Delegations is the least number. The load goes on until the last fault is over.
	Delegations int
	// Limit, if set, is the time after which no round begins, so that a slow run can still be checked.
	Limit time.Duration
	// Bin has the programs. Dir gets the data, the export and the members' logs.
	Bin, Dir string
	Progress io.Writer
}

type chaosRun struct {
	Config
	cluster  *cluster.Cluster
	load     *load
	evidence *Evidence
	// searchedCount is the length of the prefix of load.erasures for whose markers the files have been searched.
	searchedCount int
	// nextSearchAt keeps the searches of a large data directory to a small share of the run.
	nextSearchAt time.Time
}

// Run returns the evidence for Check. It fails if the cluster stalls, or if a member exits by itself.
func Run(ctx context.Context, config Config) (*Evidence, error) {
	r := &chaosRun{Config: config, load: newLoad(config.Seed, scale(config.Delegations)), evidence: &Evidence{}}
	files, err := r.addOrgVersion(false)
	if err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	r.cluster, err = cluster.Start(starting, cluster.Config{
		BinDir: r.Bin, DataDir: filepath.Join(r.Dir, "data"), Org: files, EnablePartitions: true, SingleProcess: r.Mode == ModeUp,
	})
	if err != nil {
		return nil, err
	}
	defer r.cluster.Close()
	defer r.load.close()
	err = r.load.connectClients(starting, r.cluster.Operator)
	if err == nil {
		err = r.runPhases(ctx)
	}
	if err == nil {
		r.evidence.Calls, r.evidence.Erasures, r.evidence.Duration = r.load.calls, r.load.erasures, time.Since(r.load.startedAt)
		err = r.collectFinalEvidence(ctx)
	}
	return r.evidence, errors.Join(err, r.cluster.CheckCrashes(), r.keepLogs())
}

func (r *chaosRun) runPhases(ctx context.Context) error {
	ctx, stall := context.WithCancelCause(ctx)
	defer stall(nil)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return r.load.run(ctx) })
	watchdog := time.AfterFunc(waitTimeout, func() { stall(fmt.Errorf("no delegation has closed for %s", waitTimeout)) })
	defer watchdog.Stop()
	both.Go(func() error { return r.runRounds(ctx, watchdog) })
	if err := both.Wait(); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}

func (r *chaosRun) runRounds(ctx context.Context, watchdog *time.Timer) error {
	defer r.load.stopRequests.Store(true)
	rounds := buildSchedule(r.Mode, r.Seed, r.Faults)
	for i := 0; ; i++ {
		err := r.waitForProgress(ctx, r.Delegations/(len(rounds)+1), (i+1)*r.Delegations/(len(rounds)+1), watchdog)
		if err == nil {
			err = r.collectEvidence(ctx)
		}
		if err == nil && i == len(rounds)/2 {
			err = r.startRetention(ctx)
		}
		if err != nil || i == len(rounds) || r.Limit > 0 && time.Since(r.load.startedAt) > r.Limit {
			return err
		}
		err = r.injectRound(ctx, rounds[i])
		if err != nil {
			return err
		}
	}
}

// addOrgVersion returns the files of the organisation's next version, and records its rules for the oracle.
func (r *chaosRun) addOrgVersion(hasRetention bool) (policy.Files, error) {
	files, rules, err := buildOrg(r.load.scale, hasRetention)
	r.evidence.Rules = append(r.evidence.Rules, rules)
	return files, err
}

// startRetention applies the organisation with retention. It first collects the evidence on erasure, which retention would mask.
func (r *chaosRun) startRetention(ctx context.Context) error {
	err := subprocess.WaitUntil(ctx, "an erasure is complete", func() bool { return len(r.load.listErasures()) > 0 })
	if err != nil {
		return err
	}
	r.nextSearchAt = time.Time{}
	err = cmp.Or(r.checkSearchFindsContent(), r.collectEvidence(ctx))
	if err != nil {
		return err
	}
	files, err := r.addOrgVersion(true)
	if err == nil {
		_, err = r.cluster.Operator.ApplyOrg(ctx, files, "")
	}
	return err
}

// waitForProgress waits until total delegations have closed, and enough of them from now on to show that the cluster has recovered.
func (r *chaosRun) waitForProgress(ctx context.Context, share, total int, watchdog *time.Timer) error {
	last := r.load.closed.Load()
	goal := max(int64(total), last+int64(min(share, r.load.inFlight())/2))
	err := subprocess.WaitUntil(ctx, fmt.Sprintf("%d delegations have closed", goal), func() bool {
		if now := r.load.closed.Load(); now > last {
			last = now
			watchdog.Reset(waitTimeout)
		}
		return last >= goal || r.cluster.CheckCrashes() != nil
	})
	return errors.Join(err, r.cluster.CheckCrashes())
}

func (r *chaosRun) injectRound(ctx context.Context, faults []fault) (err error) {
	strikes := make([]*injectedFault, len(faults))
	for i, f := range faults {
		if strikes[i], err = f.selectTarget(ctx, r.cluster); err != nil {
			return err
		}
	}
	r.evidence.rounds = append(r.evidence.rounds, strikes)
	fmt.Fprintf(r.Progress, "%s %6s  %6d closed  %4d erased  fault %3d  %v\n", time.Now().Format(time.TimeOnly),
		time.Since(r.load.startedAt).Round(time.Second), r.load.closed.Load(), len(r.load.listErasures()), r.evidence.countFaults(), strikes)
	var striking errgroup.Group
	for _, s := range strikes {
		striking.Go(func() error { return s.injectAndRevert(ctx, r.cluster) })
	}
	return striking.Wait()
}

func (r *chaosRun) keepLogs() (err error) {
	for _, m := range r.cluster.Members {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.Dir, m.Name+".log"), []byte(m.Log()), 0o600))
	}
	return err
}
