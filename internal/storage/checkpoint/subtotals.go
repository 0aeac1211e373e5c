package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/schemas"
)

// Subtotals hold content, so they are plain files that can be deleted, and not bbolt pages. Each agent has a directory
// under <checkpoint>.subtotals, with its policy.SubtotalKey in subtotalKeyFile and a file for each segment. They are not
// synced: a missing or damaged file is a gap, which policychecker.UpdateSubtotals fills again.
const (
	subtotalKeyFile   = "key"
	subtotalNameShape = "%016x-%016x-%x-%d"
)

// subtotalKind says what a segment's file holds.
type subtotalKind int

const (
	// emptySubtotal is a file without bytes, for a range in which the agent has no entry.
	emptySubtotal subtotalKind = iota
	contentFreeSubtotal
	contentSubtotal
)

// subtotalFile is the name of a segment's file. latestUnix is the time of its newest request, in seconds.
type subtotalFile struct {
	after, through uint64
	latestUnix     int64
	kind           subtotalKind
}

func (f subtotalFile) getPath(directory string) string {
	return filepath.Join(directory, fmt.Sprintf(subtotalNameShape, f.after, f.through, f.latestUnix, f.kind))
}

func (s *Store) getSubtotalRoot() string { return s.Path() + ".subtotals" }

func (s *Store) getSubtotalDirectory(agent string) string {
	return filepath.Join(s.getSubtotalRoot(), fmt.Sprintf("%.12x", sha256.Sum256([]byte(agent))))
}

// listSubtotalFiles returns the segments in directory in ascending order, or none if it cannot be read.
func listSubtotalFiles(directory string) (files []subtotalFile) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		var f subtotalFile
		_, err := fmt.Sscanf(entry.Name(), subtotalNameShape, &f.after, &f.through, &f.latestUnix, &f.kind)
		if err == nil {
			files = append(files, f)
		}
	}
	return files
}

// readChecksummedFile unmarshals the file at path, and reports whether it was intact.
func readChecksummedFile[T any](path string, target *T) bool {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = verifyChecksum(data)
	}
	return err == nil && json.Unmarshal(data, target) == nil
}

func writeChecksummedFile[T any](path string, value T) error {
	data, err := schemas.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, appendChecksum(data, data), 0o600)
}

func hasSubtotalKey(directory string, required policy.SubtotalKey) bool {
	var stored policy.SubtotalKey
	return readChecksummedFile(filepath.Join(directory, subtotalKeyFile), &stored) && stored.Covers(required)
}

// ReadSubtotals implements policychecker.History. It stops at the first gap.
func (s *Store) ReadSubtotals(agent string, key policy.SubtotalKey, visit func(*policy.Subtotal)) (through uint64, err error) {
	s.subtotalMu.Lock()
	defer s.subtotalMu.Unlock()
	directory := s.getSubtotalDirectory(agent)
	if !hasSubtotalKey(directory, key) {
		return 0, nil
	}
	for _, f := range listSubtotalFiles(directory) {
		if f.after != through {
			break
		}
		if visit != nil && f.kind != emptySubtotal && f.latestUnix >= key.Since.Unix() {
			subtotal := new(policy.Subtotal)
			if !readChecksummedFile(f.getPath(directory), subtotal) {
				return through, os.Remove(f.getPath(directory))
			}
			visit(subtotal)
		}
		through = f.through
	}
	return through, nil
}

// FindSubtotalGapEnd implements policychecker.History.
func (s *Store) FindSubtotalGapEnd(agent string, key policy.SubtotalKey, after uint64) uint64 {
	directory := s.getSubtotalDirectory(agent)
	files := listSubtotalFiles(directory)
	index := slices.IndexFunc(files, func(f subtotalFile) bool { return f.after > after })
	if index < 0 || !hasSubtotalKey(directory, key) {
		return math.MaxUint64
	}
	return files[index].after
}

// AppendSubtotals implements policychecker.History.
func (s *Store) AppendSubtotals(segments []policy.SubtotalSegment) error {
	s.subtotalMu.Lock()
	defer s.subtotalMu.Unlock()
	for _, segment := range segments {
		err := writeSubtotalSegment(s.getSubtotalDirectory(segment.Agent), segment)
		if err != nil {
			return fmt.Errorf("writing the subtotals of %s: %w", segment.Agent, err)
		}
	}
	return nil
}

func writeSubtotalSegment(directory string, subtotalSegment policy.SubtotalSegment) (err error) {
	if !hasSubtotalKey(directory, subtotalSegment.SubtotalKey) {
		// The sync keeps the files of another key from returning under the new one after a power failure.
		err = cmp.Or(os.RemoveAll(directory), os.MkdirAll(directory, 0o700), segment.OSFS{}.SyncDirectory(filepath.Dir(directory)))
	}
	if err == nil {
		err = writeChecksummedFile(filepath.Join(directory, subtotalKeyFile), subtotalSegment.SubtotalKey)
	}
	if err != nil {
		return err
	}
	file := subtotalFile{after: subtotalSegment.After, through: subtotalSegment.Through}
	if subtotalSegment.Subtotal != nil {
		file.latestUnix, file.kind = subtotalSegment.Subtotal.Latest.Unix(), contentFreeSubtotal
		if subtotalSegment.Subtotal.HasContent {
			file.kind = contentSubtotal
		}
		return writeChecksummedFile(file.getPath(directory), subtotalSegment.Subtotal)
	}
	for _, previous := range listSubtotalFiles(directory) {
		if previous.kind == emptySubtotal && previous.through == file.after {
			file.after = previous.after
			return os.Rename(previous.getPath(directory), file.getPath(directory))
		}
	}
	return os.WriteFile(file.getPath(directory), nil, 0o600)
}

// RemoveSubtotals durably deletes each segment that may hold content of a delegation that was reported up to expiredSeq, or at one of
// reportSeqs, which is sorted. It must not run during policychecker.UpdateSubtotals, which may have read that content.
func (s *Store) RemoveSubtotals(expiredSeq uint64, reportSeqs []uint64) error {
	s.subtotalMu.Lock()
	defer s.subtotalMu.Unlock()
	agents, err := os.ReadDir(s.getSubtotalRoot())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, agent := range agents {
		directory := filepath.Join(s.getSubtotalRoot(), agent.Name())
		for _, f := range listSubtotalFiles(directory) {
			index, _ := slices.BinarySearch(reportSeqs, f.after+1)
			if f.kind == contentSubtotal && (f.after < expiredSeq || index < len(reportSeqs) && reportSeqs[index] <= f.through) {
				err = cmp.Or(err, os.Remove(f.getPath(directory)), segment.OSFS{}.SyncDirectory(directory))
			}
		}
	}
	return err
}
