package scrubber

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/segment"
)

// uploadCheckInterval is the longest time between two comparisons of the object store with the trail.
const uploadCheckInterval = 5 * time.Second

// uploader keeps the object store in step with an audit-writer's trail.
//
// The leader uploads the sealed segments that no object covers. Each audit-writer, leading or not, replaces its own
// objects when it rewrites their segments, so an object never has content that its owner has complied with removing.
// The leader also replaces the objects of a deregistered owner. An object is removed only once the remover's own cover it.
type uploader struct {
	*Config
	js       jetstream.JetStream
	registry *Registry
	// mu serialises syncObjects.
	mu sync.Mutex

	// These belong to the worker that calls syncIfDue. They describe its last successful call.
	syncedSegments []segment.Info
	syncedAt       time.Time
}

// syncIfDue calls syncObjects if the sealed segments have changed, or uploadCheckInterval has passed.
func (u *uploader) syncIfDue(ctx context.Context) error {
	sealed := u.Trail.ListSealed()
	if slices.Equal(sealed, u.syncedSegments) && time.Since(u.syncedAt) < uploadCheckInterval {
		return nil
	}
	_, err := u.syncObjects(ctx)
	if err == nil {
		u.syncedSegments, u.syncedAt = sealed, time.Now()
	}
	return err
}

// syncThrough returns nil once objects cover every event up to lastSeq, and none of this process's is outdated.
func (u *uploader) syncThrough(ctx context.Context, lastSeq uint64) error {
	err := u.sealThrough(lastSeq)
	if err != nil {
		return err
	}
	errNotCovered, policy := fmt.Errorf("the leading audit-writer has yet to upload the events up to %d", lastSeq), waitPolicy
	policy.IsRetryable = func(err error) bool { return errors.Is(err, errNotCovered) }
	return retry.Do(ctx, policy, func() error {
		current, err := u.syncObjects(ctx)
		if err == nil && !isCovered(current, 1, lastSeq) {
			return errNotCovered
		}
		return err
	})
}

func (u *uploader) sealThrough(lastSeq uint64) error {
	if sealed := u.Trail.ListSealed(); len(sealed) > 0 && sealed[len(sealed)-1].LastSeq >= lastSeq {
		return nil
	}
	return u.Trail.Seal()
}

// syncObjects uploads what is missing, removes what is outdated, and returns the complete objects that remain.
func (u *uploader) syncObjects(ctx context.Context) (current []object, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	store, err := u.openStore(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := listObjects(ctx, store)
	if err != nil {
		return nil, err
	}
	outdated, current, err := u.classifyObjects(ctx, objects)
	if err != nil {
		return nil, err
	}
	current, err = u.uploadSegments(ctx, outdated, current)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(current), func(o object) bool { return o.owner != u.ProcessID })
	for _, o := range outdated {
		if o.isComplete && !isCovered(own, o.firstSeq, o.lastSeq) {
			return nil, fmt.Errorf("the trail does not yet have the events %d to %d of an outdated object", o.firstSeq, o.lastSeq)
		}
		err = removeObject(ctx, u.js, store, o)
		if err != nil {
			return nil, err
		}
	}
	return current, nil
}

// classifyObjects returns the objects that this process must remove, and the complete ones among the rest.
func (u *uploader) classifyObjects(ctx context.Context, objects []object) (outdated, current []object, err error) {
	// The list is read after objects, so it has every owner that has not been deregistered.
	ids, err := u.registry.listIDs(ctx)
	if err != nil {
		return nil, nil, err
	}
	versions := map[string]bool{}
	for _, sealed := range u.Trail.ListSealed() {
		versions[u.formatVersion(sealed)] = true
	}
	for _, o := range objects {
		isOwn := o.owner == u.ProcessID
		switch {
		case isOwn && (!o.isComplete || !versions[o.name[:strings.LastIndexByte(o.name, '-')]]), !isOwn && u.IsLeader() && !slices.Contains(ids, o.owner):
			outdated = append(outdated, o)
		case o.isComplete:
			current = append(current, o)
		}
	}
	return outdated, current, nil
}

// uploadSegments uploads the segments that replace outdated and, on the leader, those that current does not cover. It adds them to current.
func (u *uploader) uploadSegments(ctx context.Context, outdated, current []object) ([]object, error) {
	outdated = slices.DeleteFunc(slices.Clone(outdated), func(o object) bool { return !o.isComplete })
	for _, o := range outdated {
		err := u.sealThrough(min(o.lastSeq, u.Trail.LastSeq()))
		if err != nil {
			return nil, err
		}
	}
	for _, sealed := range u.Trail.ListSealed() {
		version := u.formatVersion(sealed)
		isReplacement := slices.ContainsFunc(outdated, func(o object) bool { return o.firstSeq <= sealed.LastSeq && sealed.FirstSeq <= o.lastSeq }) &&
			!slices.ContainsFunc(current, func(o object) bool { return strings.HasPrefix(o.name, version) })
		if !isReplacement && (!u.IsLeader() || isCovered(current, sealed.FirstSeq, sealed.LastSeq)) {
			continue
		}
		// The nonce keeps a delayed chunk of a failed attempt out of this object.
		o := object{name: version + "-" + rand.Text()[:8], firstSeq: sealed.FirstSeq, lastSeq: sealed.LastSeq, owner: u.ProcessID, isComplete: true}
		err := u.uploadFile(ctx, o.name, sealed.Path)
		if err != nil {
			return nil, err
		}
		current = append(current, o)
		slices.SortFunc(current, compareObjects)
	}
	return current, nil
}

// uploadFile uploads the segment at path unless it is damaged, since the object may become the only other copy.
func (u *uploader) uploadFile(ctx context.Context, name, path string) error {
	data, err := os.ReadFile(path)
	if err == nil {
		_, err = segment.ParseSealed(data)
	}
	if err != nil {
		return fmt.Errorf("reading %s for upload: %w", path, err)
	}
	return putObject(ctx, u.js, name, data)
}

// formatVersion returns the name, without its nonce, of this process's object for sealed.
func (u *uploader) formatVersion(sealed segment.Info) string {
	return fmt.Sprintf("%s-%s-%.16x", eventlog.FormatObjectName(sealed.FirstSeq, sealed.LastSeq), u.ProcessID, sealed.Digest)
}

// openStore returns the object store's stream, which it creates if necessary.
func (u *uploader) openStore(ctx context.Context) (jetstream.Stream, error) {
	store, err := u.js.Stream(ctx, objectStreamName)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return store, err
	}
	_, err = u.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: eventlog.BucketName, Replicas: u.Replicas})
	if err != nil {
		return nil, fmt.Errorf("creating the object store %s: %w", eventlog.BucketName, err)
	}
	return u.js.Stream(ctx, objectStreamName)
}
