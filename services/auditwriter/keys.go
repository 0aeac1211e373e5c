package auditwriter

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// KeyStore holds the signing key and its file. A rotation replaces the file, which destroys the old
// private key, before it emits key.rotated. After a crash between the two, getSigner emits the event.
type KeyStore struct {
	dir *datadir.Dir
	// IsNew is set if there was no file, and OpenKeyStore generated the first key.
	IsNew bool

	mu     sync.Mutex
	signer *trail.Signer
}

// OpenKeyStore reads the signing key in dir, or generates one if there is no file.
func OpenKeyStore(dir *datadir.Dir) (*KeyStore, error) {
	k := &KeyStore{dir: dir}
	err := k.loadKey()
	k.IsNew = errors.Is(err, fs.ErrNotExist)
	if k.IsNew {
		err = k.replaceKey(trail.NewSigner())
	}
	return k, err
}

func (k *KeyStore) loadKey() error {
	path := k.dir.FilePath(datadir.TrailKeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	signer, err := trail.ParseKeyFile(text)
	if err == nil {
		k.signer = signer
		return nil
	}
	return fmt.Errorf("the signing key in %s is damaged: %w. Restore that file from a backup. "+
		"If you delete it instead, Devir makes an unrelated key, which auditors must be given afresh", path, err)
}

func (k *KeyStore) replaceKey(next *trail.Signer, err error) error {
	if err != nil {
		return err
	}
	text, err := json.Marshal(next.KeyFile, jsontext.WithIndent("  "))
	if err == nil {
		err = k.dir.WriteFile(datadir.TrailKeyFile, append(text, '\n'))
	}
	if err == nil {
		k.signer = next
	}
	return err
}

// listUnrecordedHandovers lists the file's handovers that the stream lacks.
func (k *KeyStore) listUnrecordedHandovers(globalState *state.GlobalState) []schemas.KeyHandover {
	return slices.DeleteFunc(slices.Clone(k.signer.Public.Handovers), func(h schemas.KeyHandover) bool { return slices.Contains(globalState.Handovers, h) })
}

// isOutdated reports whether the stream records a later key. Instances with separate data directories
// can each rotate from the same key, and then only the latest handover is valid.
func (k *KeyStore) isOutdated(globalState *state.GlobalState) bool {
	key := k.signer.Public.Key
	if unrecorded := k.listUnrecordedHandovers(globalState); len(unrecorded) > 0 {
		key = unrecorded[0].Old
	}
	isRecorded := slices.ContainsFunc(globalState.Handovers, func(h schemas.KeyHandover) bool { return h.Old == key || h.New == key })
	return isRecorded && key != globalState.Handovers[len(globalState.Handovers)-1].New
}

// getSigner returns the current signing key. It first performs and records a pending rotation.
func (s *Service) getSigner(ctx context.Context) (*trail.Signer, error) {
	k := s.Keys
	k.mu.Lock()
	defer k.mu.Unlock()
	globalState, err := s.readState(ctx, func(tx *engine.ReadTx) (*state.GlobalState, error) { return tx.Global, nil })
	if err != nil {
		return nil, err
	}
	if globalState.KeyRetired || k.isOutdated(globalState) {
		// The operator, or another instance on this data directory, may have replaced the file.
		if err := k.loadKey(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	switch {
	case !globalState.KeyRetired && k.isOutdated(globalState):
		return nil, schemas.Errorf(schemas.CodeWrongState, "The audit-writer's %s holds a key that has been retired, so it signs nothing. "+
			"Give it the newer file or, if that is lost, run `devir audit key --rotate`.", datadir.TrailKeyFile)
	case len(k.listUnrecordedHandovers(globalState)) > 0:
	case globalState.KeyRetired:
		if err := k.replaceKey(k.signer.RotateKey()); err != nil {
			return nil, err
		}
	default:
		return k.signer, nil
	}
	handovers := k.signer.Public.Handovers
	return k.signer, s.Loop.RunTx(ctx, func(tx *engine.Tx) error { return recordHandovers(tx, handovers) })
}

func recordHandovers(tx *engine.Tx, handovers []schemas.KeyHandover) error {
	for _, h := range handovers {
		if slices.Contains(tx.Global.Handovers, h) {
			continue
		}
		noOpReason := tx.Emit(schemas.AuditWriter, schemas.KeyRotated, "", &schemas.KeyRotatedData{KeyHandover: h})
		if noOpReason != "" {
			return fmt.Errorf("the new signing key could not be recorded, because %s", noOpReason)
		}
	}
	return nil
}

// GetSigningKey returns the public key, with the handovers from its predecessors.
func (s *Service) GetSigningKey(ctx context.Context, _ string, _ struct{}) (*schemas.SigningKey, error) {
	signer, err := s.getSigner(ctx)
	if err != nil {
		return nil, err
	}
	return &signer.Public, nil
}
