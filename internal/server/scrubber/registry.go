package scrubber

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// RegistryBucket is the KV bucket that has a Record for each process, under its ID.
const RegistryBucket = "DEVIR_PROCESSES"

const registrySubjectPrefix = "$KV." + RegistryBucket + "."

// Record is what a process publishes about its removals.
type Record struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// LastErasureSeq is the sequence of the latest content.erased event that the process has read,
	// and CompliedSeq that of the latest one up to which it has removed all content.
	LastErasureSeq uint64 `json:"last_erasure"`
	CompliedSeq    uint64 `json:"complied"`
	// Cause lists the steps that are failing, with their errors.
	Cause string `json:"cause,omitzero"`
}

// Registry lists every process that has run on a deployment with outside servers. It is safe for concurrent use.
type Registry struct {
	js     jetstream.JetStream
	bucket jetstream.KeyValue
}

// OpenRegistry opens RegistryBucket, and creates it with the given number of replicas if necessary.
func OpenRegistry(ctx context.Context, conn *nats.Conn, replicas int) (*Registry, error) {
	js, err := newJetStream(conn)
	if err != nil {
		return nil, err
	}
	bucket, err := js.KeyValue(ctx, RegistryBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: RegistryBucket, Replicas: replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", RegistryBucket, err)
	}
	return &Registry{js: js, bucket: bucket}, nil
}

// ListRecords returns the records of all registered processes, ordered by name.
func (r *Registry) ListRecords(ctx context.Context) (records []Record, err error) {
	// Unlike KeyValue.Keys, this needs no consumer.
	stream, err := r.js.Stream(ctx, "KV_"+RegistryBucket)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(registrySubjectPrefix+">"))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		id := strings.TrimPrefix(subject, registrySubjectPrefix)
		// The replica that replies may lack a new key, whose process then counts as not having complied.
		record := Record{ID: id, Name: id}
		message, err := stream.GetLastMsgForSubject(ctx, subject)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
		case err != nil:
			return nil, err
		case len(message.Data) == 0:
			// This is the delete marker of a deregistered process.
			continue
		default:
			err = json.Unmarshal(message.Data, &record)
			if err != nil {
				return nil, fmt.Errorf("decoding the record of process %s: %w", id, err)
			}
		}
		records = append(records, record)
	}
	slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
	return records, nil
}

func (r *Registry) listIDs(ctx context.Context) (ids []string, err error) {
	records, err := r.ListRecords(ctx)
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	return ids, err
}

// Deregister removes the process with this id. A process that is running, or starts again, registers again.
func (r *Registry) Deregister(ctx context.Context, id string) error {
	ids, err := r.listIDs(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(ids, id) {
		return fmt.Errorf("no process with the id %q is registered", id)
	}
	return r.bucket.Delete(ctx, id)
}

func (r *Registry) putRecord(ctx context.Context, record Record) error {
	data, err := json.Marshal(record)
	if err == nil {
		_, err = r.bucket.Put(ctx, record.ID, data)
	}
	if err != nil {
		return fmt.Errorf("updating the bucket %s: %w", RegistryBucket, err)
	}
	return nil
}
