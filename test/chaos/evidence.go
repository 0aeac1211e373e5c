//go:build unix

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// sealedExtension ends the name of a sealed segment of a trail.
const sealedExtension = ".seg"

// Evidence is the output of a run.
type Evidence struct {
	// Rules has one entry for each version of the organisation.
	Rules []oracle.Rules
	// Calls are in the order of their answers.
	Calls []Call
	// Events is the whole trail at the end of the run.
	Events []Event
	// Messages holds the stream as it was read between the rounds, and then again from its start at the end.
	Messages []Message
	Erasures []Erasure
	// Leaks lists the files that held a marker after its erasure was complete.
	Leaks  []filesearch.Match
	Totals []TotalReading
	// Export is the file with the trail. Checkpoints were signed between the rounds, by whichever audit-writer led.
	Export      string
	Key         string
	Checkpoints []string
	SealedCount int
	Duration    time.Duration

	rounds [][]*injectedFault
}

// Event is one event of the trail.
type Event struct {
	*schemas.Event
	LeafHash tlog.Hash
	// Void is set if it had no effect.
	Void bool
}

// Message is one sequence of the stream. LeafHash is zero if the stream had no message there.
type Message struct {
	Seq      uint64
	LeafHash tlog.Hash
}

// TotalReading is the value of the total that the rule Budget reads for one worker.
type TotalReading struct {
	Worker string
	// Total is amountTotal or countTotal.
	Total string
	Value int
	// Sent counts from the start of the run.
	Sent time.Duration
}

// collectEvidence records a checkpoint, the totals, the stream's new messages and any leaks. No fault may be in progress.
func (r *chaosRun) collectEvidence(ctx context.Context) error {
	checkpoint, err := r.cluster.Operator.GetCheckpoint(ctx, schemas.CheckpointRequest{})
	if err != nil {
		return err
	}
	r.evidence.Checkpoints = append(r.evidence.Checkpoints, checkpoint.Text)
	for _, worker := range workers {
		err = cmp.Or(err, r.readTotal(ctx, worker))
	}
	return cmp.Or(err, r.readStream(ctx, uint64(len(r.evidence.Messages))+1, 0), r.searchErasedMarkers())
}

func (r *chaosRun) readTotal(ctx context.Context, worker string) error {
	reading := TotalReading{Worker: worker, Sent: time.Since(r.load.startedAt)}
	explanation, err := r.cluster.Operator.ExplainRequest(ctx, schemas.ExplainRequest{
		From: requester, To: worker, Skill: oracle.SkillPay, Input: []byte(`{"amount":1,"note":"probe"}`),
	})
	if err != nil {
		return fmt.Errorf("reading the total of %s: %w", worker, err)
	}
	index := slices.IndexFunc(explanation.Conditions, func(rule schemas.RuleEvaluation) bool { return rule.Name == budgetRule })
	if index < 0 || len(explanation.Conditions[index].EvaluatedValues) != 1 {
		return fmt.Errorf("the explanation for %s has no single value for the rule %s: %+v", worker, budgetRule, explanation.Conditions)
	}
	evaluated := explanation.Conditions[index].EvaluatedValues[0]
	value, err := strconv.Atoi(strings.ReplaceAll(evaluated.Value, ",", ""))
	// The explained request adds 1 to either total.
	reading.Total, reading.Value = evaluated.Name, value-1
	r.evidence.Totals = append(r.evidence.Totals, reading)
	return err
}

// collectFinalEvidence runs after the load has ended. It reads the trail last, so that this explains every hole in the stream.
func (r *chaosRun) collectFinalEvidence(ctx context.Context) error {
	follower := newTrailFollower(r.evidence, r.cluster.Operator)
	err := follower.readUntilIdle(ctx)
	if err != nil {
		return err
	}
	r.searchedCount, r.nextSearchAt = 0, time.Time{}
	err = cmp.Or(r.collectEvidence(ctx), r.readStream(ctx, 1, uint64(len(r.evidence.Events))), follower.readNewEvents(ctx), r.countSealedFiles())
	if err != nil {
		return err
	}
	key, err := r.cluster.Operator.GetSigningKey(ctx)
	if err != nil {
		return err
	}
	r.evidence.Key, r.evidence.Export = key.Key, filepath.Join(r.Dir, "trail.jsonl")
	file, err := os.Create(r.evidence.Export)
	if err != nil {
		return err
	}
	return errors.Join(r.cluster.Operator.ExportTrail(ctx, file, schemas.ExportRequest{}, nil), file.Close())
}

func (r *chaosRun) countSealedFiles() error {
	return filepath.WalkDir(r.cluster.DataDir, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, sealedExtension) {
			r.evidence.SealedCount++
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
