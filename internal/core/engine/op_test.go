package engine

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestServeReadsFinishesReadsAndReturnsWriters(t *testing.T) {
	e, readCount := newRecoveringEngine(Config{}), 0
	read := NewReadOp(nil, func(*ReadTx) { readCount++ })
	writers := e.ServeReads([]Op{newSubmitOp("write", false, nil), read}, time.Now())
	expect.Equal(t, "writer count", len(writers), 1)
	expect.Equal(t, "finished read count", readCount, 1)
	expect.Equal(t, "sequence after the rollback", e.State.Position().Seq, 0)
}

// A take does this when it defers the job at the head of its queue, and then waits for another.
func TestServeReadsDropsOpThatEmitsAndBecomesLongPoll(t *testing.T) {
	e := newRecoveringEngine(Config{})
	longPoll := Op{Run: func(tx *Tx) func(*ReadTx) {
		newSubmitOp("write", false, nil).Run(tx)
		return nil
	}}
	writers := e.ServeReads([]Op{longPoll}, time.Now())
	expect.Equal(t, "writer count", len(writers), 0)
	expect.Equal(t, "sequence after the rollback", e.State.Position().Seq, 0)
}
