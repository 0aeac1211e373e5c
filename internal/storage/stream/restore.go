package stream

import (
	"bytes"
	"context"
	"encoding/json" // NATS's types have time.Duration fields, which only v1 encodes as NATS does.
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// The server aborts a restore when it spends 5 s on one compressed block, and it may fsync each record.
// So a restorer compresses the records again, in batches that shrink to one record on a slow disk.
const (
	maxRestoreBatchRecords = 64
	// targetBatchDuration is the time for one batch above which the next is halved, and below which it is doubled.
	targetBatchDuration = 50 * time.Millisecond
	restoreChunkBytes   = 512 << 10
	// restoreTimeout bounds the wait for a cluster to form, and for the reply to each chunk.
	restoreTimeout = time.Minute
	// commitTimeout bounds the wait for the last reply, before which the server may flush all that it has buffered.
	commitTimeout = 10 * time.Minute
	// keepAliveInterval is well below the 5 s without a chunk after which the server aborts a restore.
	keepAliveInterval = time.Second
)

// emptyPaddingChunk is an S2 chunk that a reader skips.
var emptyPaddingChunk = []byte{0xfe, 0, 0, 0}

// restorer is the client of JetStream's restore API. It sends one snapshot.
type restorer struct {
	conn *nats.Conn
	// subject is where the server receives chunks.
	subject string
	// entries writes, through a compressor, to unsent.
	entries *archive.Writer
	unsent  bytes.Buffer
	// unsent is sent when recordCount reaches batchSize.
	recordCount, batchSize int
	// sendMu is held while a batch is being sent, so that padding falls between whole S2 chunks.
	sendMu sync.Mutex
}

// beginRestore asks the server to create the stream that manifest describes, and sends the snapshot's first entry.
func beginRestore(ctx context.Context, conn *nats.Conn, manifest Manifest) (*restorer, error) {
	request, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	r := &restorer{conn: conn, batchSize: 1}
	r.entries = archive.NewWriter(s2.NewWriter(&r.unsent, s2.WriterConcurrency(1)))
	err = retryUntilLeader(ctx, func(ctx context.Context) error {
		reply, err := requestAPI(ctx, conn, "$JS.API.STREAM.RESTORE."+schemas.StreamName, request, requestTimeout)
		r.subject = reply.DeliverSubject
		return err
	})
	if err == nil {
		err = writeState(r.entries, manifest.State)
	}
	if err != nil {
		return nil, err
	}
	return r, r.sendBatch(ctx)
}

// sendRecords sends every record of source, which may block for any time, and returns the state of the stored stream.
func (r *restorer) sendRecords(ctx context.Context, source RecordSource) (jetstream.StreamState, error) {
	keepAliveCtx, stopKeepAlive := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() { r.sendKeepAlives(keepAliveCtx) })
	err := source(func(record Record) error { return r.addRecord(ctx, record) })
	stopKeepAlive()
	group.Wait()
	if err != nil {
		return jetstream.StreamState{}, err
	}
	err = errors.Join(writeRecord(r.entries, Record{}), r.sendBatch(ctx))
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("sending the last events: %w", err)
	}
	// An empty chunk ends the transfer.
	reply, err := r.sendChunk(ctx, nil, commitTimeout)
	if err != nil {
		return jetstream.StreamState{}, fmt.Errorf("committing the stream: %w", err)
	}
	return reply.State, nil
}

func (r *restorer) sendKeepAlives(ctx context.Context) {
	for ticks := time.Tick(keepAliveInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			r.sendMu.Lock()
			_, _ = r.sendChunk(ctx, emptyPaddingChunk, restoreTimeout) // The next batch reports an aborted restore.
			r.sendMu.Unlock()
		}
	}
}

// addRecord sends the next record, or buffers it.
func (r *restorer) addRecord(ctx context.Context, record Record) error {
	err := writeRecord(r.entries, record)
	r.recordCount++
	if err != nil || r.recordCount < r.batchSize && r.unsent.Len() < restoreChunkBytes {
		return err
	}
	start := time.Now()
	err = r.sendBatch(ctx)
	if err != nil {
		return fmt.Errorf("sending event %d: %w", record.Seq(), err)
	}
	r.batchSize = nextBatchSize(r.batchSize, time.Since(start))
	return nil
}

// nextBatchSize is the number of records to send after a batch of size records took elapsed.
func nextBatchSize(size int, elapsed time.Duration) int {
	if elapsed > targetBatchDuration {
		return max(size/2, 1)
	}
	return min(size*2, maxRestoreBatchRecords)
}

func (r *restorer) sendBatch(ctx context.Context) error {
	r.sendMu.Lock()
	defer r.sendMu.Unlock()
	r.recordCount = 0
	err := r.entries.Flush()
	for err == nil && r.unsent.Len() > 0 {
		_, err = r.sendChunk(ctx, r.unsent.Next(restoreChunkBytes), restoreTimeout)
	}
	return err
}

// sendChunk retries on ErrNoResponders: on a cluster, the reply to the restore request can overtake the subscription to r.subject.
func (r *restorer) sendChunk(ctx context.Context, chunk []byte, timeout time.Duration) (apiReply, error) {
	policy := retry.Policy{
		Interval: retryInterval, Timeout: requestTimeout, IsRetryable: func(err error) bool { return errors.Is(err, nats.ErrNoResponders) },
	}
	return retry.DoValue(ctx, policy, func() (apiReply, error) { return requestAPI(ctx, r.conn, r.subject, chunk, timeout) })
}

// clusterFormingCodes lists the JetStream errors of a cluster that is still forming.
var clusterFormingCodes = []jetstream.ErrorCode{
	10005, // too few nodes have joined
	10008, // there is no leader yet
}

// retryUntilLeader repeats request for up to restoreTimeout while it times out or fails with one of clusterFormingCodes.
func retryUntilLeader(ctx context.Context, request func(context.Context) error) error {
	policy := retry.Policy{Interval: requestTimeout / 10, Timeout: restoreTimeout, IsRetryable: func(err error) bool {
		apiErr, isAPIError := errors.AsType[*jetstream.APIError](err)
		return errors.Is(err, context.DeadlineExceeded) || isAPIError && slices.Contains(clusterFormingCodes, apiErr.ErrorCode)
	}}
	return retry.Do(ctx, policy, func() error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return request(ctx)
	})
}
