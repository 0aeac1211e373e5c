package migration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

const (
	// pollInterval is the delay before a waiting process reads the streams' state again.
	pollInterval = 200 * time.Millisecond
	// waitLogInterval is the period at which it logs why it waits.
	waitLogInterval = 10 * time.Second
)

// remoteState is what NATS holds of one replacement. A stream that does not exist is nil.
type remoteState struct{ target, staging *jetstream.StreamInfo }

func (s remoteState) isTargetFormat1() bool {
	return s.target != nil && stream.IsFormat1(s.target.Config)
}

// isPending reports whether the target must still be replaced. Without staging, an absent
// target is a new deployment, and an unfinished one is not the migration's.
func (s remoteState) isPending() bool {
	if s.target == nil || stream.IsRebuildUnfinished(s.target.Config) {
		return s.staging != nil
	}
	return s.isTargetFormat1()
}

// readRemoteState reads the target first. Staging exists for as long as a migration keeps the target absent.
func (r *replacement) readRemoteState(ctx context.Context) (state remoteState, err error) {
	state.target, err = r.getStreamInfo(ctx, schemas.StreamName)
	if err == nil {
		state.staging, err = r.getStreamInfo(ctx, stagingStream)
	}
	return state, err
}

func (r *replacement) getStreamInfo(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	found, err := r.js.Stream(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return found.CachedInfo(), nil
}

// waitForLock returns once nothing is pending, or this process holds the lock.
// While a migration is pending, it retries every failure of NATS until ctx is done.
func (r *replacement) waitForLock(ctx context.Context) (remoteState, error) {
	state, err := retry.DoValue(ctx, r.process.StartPolicy, func() (remoteState, error) { return r.readRemoteState(ctx) })
	if err != nil {
		return state, fmt.Errorf("requesting the format of the %s: %w", r.name, err)
	}
	var lastLog time.Time
	logWait := func(message string, args ...any) {
		if time.Since(lastLog) >= waitLogInterval {
			lastLog = time.Now()
			r.process.Logger.Warn(message, args...)
		}
	}
	for ; ; state, err = r.readRemoteState(ctx) {
		switch {
		case err != nil:
			logWait("waiting for NATS to report the format of the "+r.name, "cause", err)
		case !state.isPending():
			return state, nil
		case !r.canReplace:
			logWait("waiting for an audit-writer of this release to migrate the stream to format 2")
		default:
			token, err := r.loadToken()
			switch {
			case err != nil:
				return state, err
			case state.staging == nil:
				err = r.createStaging(ctx, token, state.target.Config.Replicas)
				if err == nil {
					continue
				}
				logWait("waiting for the lock on the migration of the "+r.name, "cause", err)
			case state.staging.Config.Metadata[ownerKey] == token:
				// The target was read before the lock, so it is read again.
				return retry.DoValue(ctx, r.process.StartPolicy, func() (remoteState, error) { return r.readRemoteState(ctx) })
			default:
				logWait("waiting for another process to migrate the "+r.name+" to format 2; if that one will never run again, write the token to the file",
					"token", state.staging.Config.Metadata[ownerKey], "file", r.process.Dir.FilePath(r.getTokenFile()))
			}
		}
		if !retry.Sleep(ctx, pollInterval) {
			return state, errors.Join(ctx.Err(), err)
		}
	}
}

func (r *replacement) getTokenFile() string { return "migration-" + r.name + "-" + r.process.Name }

// loadToken returns the token by which this process recognises its lock after a restart. It creates one if there is none.
func (r *replacement) loadToken() (string, error) {
	content, err := os.ReadFile(r.process.Dir.FilePath(r.getTokenFile()))
	if errors.Is(err, fs.ErrNotExist) {
		content = []byte(rand.Text())
		err = r.process.Dir.WriteFile(r.getTokenFile(), content)
	}
	return strings.TrimSpace(string(content)), err
}
