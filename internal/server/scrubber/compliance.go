package scrubber

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// registrationCheckInterval is how often a running process checks that it has not been deregistered.
const registrationCheckInterval = 5 * time.Second

func (s *Scrubber) buildRecord() Record {
	var causes []string
	for name, cause := range s.failures.Range {
		causes = append(causes, fmt.Sprintf("%s: %s", name, cause))
	}
	slices.Sort(causes)
	saved := s.progress.getSaved()
	return Record{
		ID: s.ProcessID, Name: s.ProcessName, LastErasureSeq: saved.LastErasureSeq, CompliedSeq: saved.getCompliedSeq(), Cause: strings.Join(causes, "; "),
	}
}

// newRecordPublisher returns a worker's step that stores the process's Record when it has changed, or has been deregistered.
func (s *Scrubber) newRecordPublisher() func(context.Context) error {
	published, checkedAt := s.registeredRecord, time.Now()
	return func(ctx context.Context) error {
		record := s.buildRecord()
		if record == published {
			if time.Since(checkedAt) < registrationCheckInterval {
				return nil
			}
			checkedAt = time.Now()
			_, err := s.registry.bucket.Get(ctx, s.ProcessID)
			if !errors.Is(err, jetstream.ErrKeyNotFound) {
				return err
			}
		}
		published = Record{}
		err := s.registry.putRecord(ctx, record)
		if err == nil {
			published = record
		}
		return err
	}
}

// listRecords returns the record of every process. Uploaded segments of a deregistered process count as one that has complied with nothing.
func (s *Scrubber) listRecords(ctx context.Context) ([]Record, error) {
	if s.registry == nil {
		return []Record{s.buildRecord()}, nil
	}
	var objects []object
	store, err := s.registry.js.Stream(ctx, objectStreamName)
	if err == nil {
		objects, err = listObjects(ctx, store)
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	records, err := s.registry.ListRecords(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range objects {
		if !slices.ContainsFunc(records, func(record Record) bool { return record.ID == o.owner }) {
			records = append(records, Record{ID: o.owner, Name: "a deregistered audit-writer", Cause: "the leader has yet to replace its uploaded segments"})
		}
	}
	return records, nil
}

// ListLagging returns the processes that have not complied with the latest erasure that any has read, or whose removals are failing.
func (s *Scrubber) ListLagging(ctx context.Context) (lagging []schemas.LaggingProcess, err error) {
	records, err := s.listRecords(ctx)
	var lastErasureSeq uint64
	for _, record := range records {
		lastErasureSeq = max(lastErasureSeq, record.LastErasureSeq)
	}
	for _, record := range records {
		if record.CompliedSeq < lastErasureSeq || record.Cause != "" {
			lagging = append(lagging, schemas.LaggingProcess{ID: record.ID, Name: record.Name, Cause: record.Cause})
		}
	}
	return lagging, err
}

// WaitForCompliance blocks until every process has complied with the content.erased event at seq and all earlier ones, or
// ctx is done. It then describes those that have not. It fails only if it could never read the registry.
func (s *Scrubber) WaitForCompliance(ctx context.Context, seq uint64) (lagging []string, err error) {
	for hasRead, delay := false, 10*time.Millisecond; ; delay = min(2*delay, 4*pollInterval) {
		records, readErr := s.listRecords(context.WithoutCancel(ctx))
		if readErr == nil {
			hasRead, lagging = true, nil
		}
		for _, record := range records {
			if record.CompliedSeq < seq {
				lagging = append(lagging, schemas.LaggingProcess{ID: record.ID, Name: record.Name, Cause: record.Cause}.String())
			}
		}
		if readErr == nil && len(lagging) == 0 || !retry.Sleep(ctx, delay) {
			if hasRead {
				return lagging, nil
			}
			return nil, fmt.Errorf("reading which processes have complied: %w", readErr)
		}
	}
}
