package migration

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/storage/boltfile"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// format1Files lists the files of format 1 that a process must convert or remove.
type format1Files struct {
	isCheckpointOutdated bool
	// trails has the names of the trails. Only an audit-writer lists them.
	trails []string
}

// HasFormat1Files reports whether MigrateEvents would convert the process's directory.
func (p *Process) HasFormat1Files() (bool, error) {
	files, err := p.listFormat1Files()
	return files != nil, err
}

// listFormat1Files returns nil if there is nothing to convert.
func (p *Process) listFormat1Files() (*format1Files, error) {
	meta, err := p.Checkpoint.ReadMeta()
	if err != nil {
		return nil, err
	}
	files := &format1Files{isCheckpointOutdated: meta.IsOutdated()}
	if p.isAuditWriter() {
		files.trails, err = fs.Glob(os.DirFS(p.Dir.Path), "trail*.db")
	}
	if p.Dir.Format == datadir.Format && !files.isCheckpointOutdated && len(files.trails) == 0 {
		return nil, err
	}
	return files, err
}

// migrateDirectory copies the stream to the process's trail, and compares that with the stream and with
// each trail and checkpoint of format 1. Only then does it mark the directory as format 2, and remove those.
func (p *Process) migrateDirectory(ctx context.Context) error {
	files, err := p.listFormat1Files()
	if err != nil || files == nil {
		return err
	}
	err = p.copyStreamToTrail(ctx)
	if err != nil {
		return err
	}
	p.startStep("comparing the trail with the old files", p.Events.Trail.LastSeq())
	for _, name := range files.trails {
		err = errors.Join(err, p.importFormat1Trail(p.Dir.FilePath(name)))
	}
	if files.isCheckpointOutdated {
		err = errors.Join(err, p.verifyCheckpoint(p.Checkpoint))
	}
	if err == nil {
		err = p.Dir.UpgradeFormat()
	}
	if err != nil {
		return err
	}
	return p.removeFormat1Files(files)
}

func (p *Process) removeFormat1Files(files *format1Files) (err error) {
	p.startStep("removing the old trail", 0)
	for _, name := range files.trails {
		err = errors.Join(err, os.RemoveAll(p.Dir.FilePath(name)))
	}
	if err != nil || !files.isCheckpointOutdated {
		return err
	}
	p.startStep("removing the old checkpoint", 0)
	return p.Checkpoint.Reset()
}

// resetAbandonedCheckpoints empties the checkpoints of instances that have not run with format 2, which have no trail directory.
func (p *Process) resetAbandonedCheckpoints() error {
	names, err := fs.Glob(os.DirFS(p.Dir.Path), "checkpoint-*.db")
	for _, name := range names {
		if !p.Dir.HasFile("trail-" + strings.TrimSuffix(strings.TrimPrefix(name, "checkpoint-"), ".db")) {
			err = errors.Join(err, resetOutdatedCheckpoint(p.Dir.FilePath(name)))
		}
	}
	return err
}

// resetOutdatedCheckpoint leaves a checkpoint that is in use to its process.
func resetOutdatedCheckpoint(path string) error {
	store, err := checkpoint.Open(path)
	if errors.Is(err, boltfile.ErrInUse) {
		return nil
	}
	if err != nil {
		return err
	}
	meta, err := store.ReadMeta()
	if err == nil && meta.IsOutdated() {
		err = store.Reset()
	}
	return errors.Join(err, store.Close())
}

// verifyCheckpoint returns stream.ErrDamaged unless the trail has the event at which store was saved.
func (p *Process) verifyCheckpoint(store *checkpoint.Store) error {
	meta, err := store.ReadMeta()
	if err != nil {
		return err
	}
	if meta.Seq > p.Events.Trail.LastSeq() {
		return fmt.Errorf("%w: it ends at event %d, but %s was saved at event %d", stream.ErrDamaged, p.Events.Trail.LastSeq(), store.Path(), meta.Seq)
	}
	return p.Events.CheckAnchor(eventlog.Anchor{Source: "the checkpoint " + store.Path(), Seq: meta.Seq, Hash: meta.Hash})
}

// importFormat1Trail checks that the trail extends the one at path, and records the sizes of the checkpoints that were signed from that.
func (p *Process) importFormat1Trail(path string) error {
	tree, issuedSizes, err := readFormat1Trail(path)
	if errors.Is(err, fs.ErrNotExist) {
		// Another audit-writer on this directory has imported it.
		return nil
	}
	if err != nil {
		return err
	}
	if uint64(tree.N) > p.Events.Trail.LastSeq() {
		return fmt.Errorf("%w: it ends at event %d, but %s has %d events", stream.ErrDamaged, p.Events.Trail.LastSeq(), path, tree.N)
	}
	root, err := tlog.TreeHash(tree.N, p.Events.Trail)
	if err != nil {
		return err
	}
	if root != tree.Hash {
		return fmt.Errorf("the first %d events of the stream differ from those of %s, so one of the two is damaged. "+
			"Verify an export from the earlier release against a checkpoint that you kept. If only that file is damaged, move it away", tree.N, path)
	}
	for _, size := range issuedSizes {
		err = errors.Join(err, p.RecordIssuedSize(size))
	}
	return err
}
