package devserver

import (
	"context"
	"fmt"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// pollInterval is how often the directory is read. Polling by path follows renames, new directories and symbolic links.
const pollInterval = 200 * time.Millisecond

// snapshot is one read of the organisation's directory.
type snapshot struct {
	files policy.Files
	err   error
	// version is the digest of files, or the text of err.
	version string
}

func readSnapshot(directory string) snapshot {
	files, err := policy.ReadDir(directory)
	if err != nil {
		return snapshot{err: err, version: err.Error()}
	}
	return snapshot{files: files, version: schemas.OrgDigest(files)}
}

func (s snapshot) compile() (*policy.Organisation, error) {
	if s.err != nil {
		return nil, s.err
	}
	return policy.Load(s.files)
}

// applyAtStart puts initial in force. If it has errors, the version from the previous run stays in force.
func (s *session) applyAtStart(ctx context.Context, initial snapshot) error {
	org, compileErr := initial.compile()
	if compileErr == nil {
		_, err := s.applyFiles(ctx, initial.files, org)
		return err
	}
	files, err := s.operator.GetOrgFiles(ctx, 0)
	if err == nil {
		s.org, err = policy.Load(files)
	}
	if err != nil {
		return compileErr
	}
	s.reportRejectedSave(compileErr)
	return nil
}

func (s *session) applyFiles(ctx context.Context, files policy.Files, org *policy.Organisation) (*schemas.OrgVersion, error) {
	version, err := s.operator.ApplyOrg(ctx, files, "Saved under devir dev")
	if err != nil {
		return nil, fmt.Errorf("applying %s: %w", s.OrgDir, err)
	}
	s.org = org
	return version, nil
}

func (s *session) reportRejectedSave(err error) {
	s.PrintMessage("%s was not reloaded, so the last valid version stays in force:\n%v", s.OrgDir, err)
}

// watchDirectory reloads each version that follows handledVersion, until ctx ends. A version must be
// read twice in a row, so that a file that an editor has truncated or moved aside is not applied.
func (s *session) watchDirectory(ctx context.Context, handledVersion string) {
	previousVersion := handledVersion
	for retry.Sleep(ctx, pollInterval) {
		current := readSnapshot(s.OrgDir)
		isStable := current.version == previousVersion
		previousVersion = current.version
		if !isStable || current.version == handledVersion {
			continue
		}
		err := s.reloadSnapshot(ctx, current)
		if err != nil && ctx.Err() == nil {
			s.reportRejectedSave(err)
		}
		if client.CodeOf(err) != schemas.CodeUnavailable {
			handledVersion = current.version
		}
	}
}

func (s *session) reloadSnapshot(ctx context.Context, current snapshot) error {
	org, err := current.compile()
	if err != nil {
		return err
	}
	version, err := s.applyFiles(ctx, current.files, org)
	if err != nil {
		return err
	}
	s.PrintMessage("Reloaded %s: version %d is in force.", s.OrgDir, version.Version)
	select {
	case s.reloaded <- struct{}{}:
	default:
	}
	if err := s.publishAccess(ctx); err != nil {
		s.PrintMessage("The client's configuration cannot be printed: %v", err)
	}
	return nil
}
