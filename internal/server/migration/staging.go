package migration

import (
	"bufio"
	"context"
	"encoding/json" // NATS's types have time.Duration fields, which only v1 encodes as NATS does.
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/stream"
)

// stagingStream is the lock, and holds the target's snapshot in messages of at most chunkBytes.
const (
	stagingStream  = "DEVIR_MIGRATION"
	stagingSubject = "devir.migration.chunk"
	chunkBytes     = 512 << 10
)

// The keys of stagingStream's metadata. snapshotKey has a stagedSnapshot, once that is complete and verified.
const (
	ownerKey    = "devir.owner"
	snapshotKey = "devir.snapshot"
)

// stagedSnapshot has all that is needed to create the new target once the old one is gone.
type stagedSnapshot struct {
	// Config is the new target's.
	Config        jetstream.StreamConfig `json:"config"`
	LastSeq       uint64                 `json:"last_seq"`
	ConsumerCount int                    `json:"consumers"`
	// Digest is the SHA-256 of the old target's events. See hashRecord.
	Digest []byte `json:"digest"`
	// FirstChunk and LastChunk are sequences of stagingStream.
	FirstChunk uint64 `json:"first_chunk"`
	LastChunk  uint64 `json:"last_chunk"`
}

// createStaging fails if another process has created it, since the configurations then differ in token.
func (r *replacement) createStaging(ctx context.Context, token string, replicas int) error {
	_, err := r.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: stagingStream, Subjects: []string{stagingSubject}, Replicas: replicas, Metadata: map[string]string{ownerKey: token},
	})
	return err
}

// parseStagedSnapshot returns nil if markStagingComplete has not been called.
func parseStagedSnapshot(config jetstream.StreamConfig) (staged *stagedSnapshot, err error) {
	if text := config.Metadata[snapshotKey]; text != "" {
		err = json.Unmarshal([]byte(text), &staged)
	}
	return staged, err
}

func (r *replacement) markStagingComplete(ctx context.Context, config jetstream.StreamConfig, staged *stagedSnapshot) error {
	text, err := json.Marshal(staged)
	if err != nil {
		return err
	}
	config.Metadata[snapshotKey] = string(text)
	_, err = r.js.UpdateStream(ctx, config)
	return err
}

// writeStagedRecords replaces the content of stagingStream with records, and sets staged.FirstChunk and staged.LastChunk.
func (r *replacement) writeStagedRecords(ctx context.Context, staged *stagedSnapshot, records stream.RecordSource) error {
	staging, err := r.js.Stream(ctx, stagingStream)
	if err == nil {
		err = staging.Purge(ctx)
	}
	if err != nil {
		return fmt.Errorf("emptying %s: %w", stagingStream, err)
	}
	staged.LastChunk = staging.CachedInfo().State.LastSeq
	staged.FirstChunk = staged.LastChunk + 1
	chunks := bufio.NewWriterSize(&chunkWriter{ctx: ctx, js: r.js, lastChunk: &staged.LastChunk}, chunkBytes)
	err = stream.WriteSnapshot(chunks, records)
	if err != nil {
		return err
	}
	return chunks.Flush()
}

// chunkWriter appends to stagingStream after the sequence *lastChunk, which it advances.
type chunkWriter struct {
	ctx       context.Context
	js        jetstream.JetStream
	lastChunk *uint64
}

func (w *chunkWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		chunk := data[written:min(len(data), written+chunkBytes)]
		_, err = w.js.Publish(w.ctx, stagingSubject, chunk, jetstream.WithExpectLastSequence(*w.lastChunk))
		if err != nil {
			return written, fmt.Errorf("appending to %s: %w", stagingStream, err)
		}
		*w.lastChunk++
		written += len(chunk)
	}
	return written, nil
}

func (r *replacement) readStagedRecords(ctx context.Context, staged *stagedSnapshot) stream.RecordSource {
	return func(visit func(stream.Record) error) error {
		staging, err := r.js.Stream(ctx, stagingStream)
		if err != nil {
			return err
		}
		return stream.ReadSnapshot(&chunkReader{ctx: ctx, staging: staging, nextChunk: staged.FirstChunk, lastChunk: staged.LastChunk}, staged.LastSeq, visit)
	}
}

// chunkReader reads the messages nextChunk to lastChunk of stagingStream.
type chunkReader struct {
	ctx                  context.Context
	staging              jetstream.Stream
	nextChunk, lastChunk uint64
	unread               []byte
}

func (r *chunkReader) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.nextChunk > r.lastChunk {
			return 0, io.EOF
		}
		message, err := r.staging.GetMsg(r.ctx, r.nextChunk)
		if err != nil {
			return 0, fmt.Errorf("reading message %d of %s: %w", r.nextChunk, stagingStream, err)
		}
		r.unread = message.Data
		r.nextChunk++
	}
	count := copy(buffer, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}
