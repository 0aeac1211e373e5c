package segment

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
)

// Info describes a sealed segment.
type Info struct {
	FirstSeq, LastSeq uint64
	// Path is empty for the result of ParseSealed. A rewrite replaces the file atomically.
	Path string
	// Digest is the SHA-256 of the file after its header. It changes when content is removed.
	Digest [sha256.Size]byte
}

// Sealed is one version of a .seg file. It is safe for concurrent use.
type Sealed struct {
	Info
	header sealedHeader
	// fs is nil if the file is in data. Otherwise each read opens Path, so that file descriptors do not grow with the log.
	fs    FS
	data  []byte
	cache *blockCache
	// index and tree are read on first use.
	index atomic.Pointer[sealedIndex]
	tree  atomic.Pointer[sealedTree]
}

// ParseSealed checks the bytes of a .seg file against their digest. The result retains data. Its error is a *DamageError.
func ParseSealed(data []byte) (*Sealed, error) {
	s := &Sealed{data: data, cache: &blockCache{}}
	err := s.setHeader(data, int64(len(data)))
	if err == nil && sha256.Sum256(data[sealedHeaderSize:]) != s.Digest {
		err = errChecksum
	}
	if err != nil {
		return nil, &DamageError{Path: "in memory", FirstSeq: max(s.FirstSeq, 1), LastSeq: s.LastSeq, Cause: err}
	}
	return s, nil
}

// setHeader parses the header at the start of data. If only fileSize is wrong, it sets the fields and returns an error.
func (s *Sealed) setHeader(data []byte, fileSize int64) error {
	header, err := parseSealedHeader(data)
	if err != nil {
		return err
	}
	if s.FirstSeq != 0 && header.FirstSeq != s.FirstSeq {
		return fmt.Errorf("it starts at event %d, expected %d", header.FirstSeq, s.FirstSeq)
	}
	s.header, s.FirstSeq, s.LastSeq, s.Digest = header, header.FirstSeq, header.LastSeq, header.Digest
	if uint64(fileSize) != header.FileSize {
		return fmt.Errorf("it has %d bytes, expected %d", fileSize, header.FileSize)
	}
	return nil
}

func (l *Log) newSealed(firstSeq uint64) *Sealed {
	return &Sealed{FirstSeq: firstSeq, Path: l.formatPath(firstSeq, sealedExtension), fs: l.fs, cache: &l.cache}
}

// openSealed reads the header of the .seg file at firstSeq. After an error, the result's LastSeq is 0 unless the header is valid.
func (l *Log) openSealed(firstSeq uint64) (*Sealed, error) {
	s := l.newSealed(firstSeq)
	file, err := s.openFile()
	if err != nil {
		return s, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return s, err
	}
	data := make([]byte, sealedHeaderSize)
	_, err = file.ReadAt(data, 0)
	if err == nil {
		err = s.setHeader(data, size)
	}
	return s, s.wrapDamage(err)
}

func (s *Sealed) openFile() (File, error) {
	file, err := s.fs.OpenFile(s.Path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.wrapDamage(err)
	}
	return file, err
}

// wrapDamage returns a *DamageError for the whole segment, or nil if cause is nil.
func (s *Sealed) wrapDamage(cause error) error {
	return s.wrapRangeDamage(s.FirstSeq, s.LastSeq, cause)
}

func (s *Sealed) wrapRangeDamage(firstSeq, lastSeq uint64, cause error) error {
	if cause == nil {
		return nil
	}
	return &DamageError{Path: s.Path, FirstSeq: firstSeq, LastSeq: lastSeq, Cause: cause}
}

// readExtent reads and checks e, on which the events from firstSeq to lastSeq depend.
func (s *Sealed) readExtent(e extent, firstSeq, lastSeq uint64) (data []byte, err error) {
	switch {
	case e.Length == 0:
	case s.fs != nil:
		file, openErr := s.openFile()
		if openErr != nil {
			return nil, openErr
		}
		defer file.Close()
		data = make([]byte, e.Length)
		_, err = file.ReadAt(data, int64(e.Offset))
	case e.Offset > uint64(len(s.data)) || uint64(e.Length) > uint64(len(s.data))-e.Offset:
		err = io.ErrUnexpectedEOF
	default:
		data = s.data[e.Offset:][:e.Length:e.Length]
	}
	if err == nil && computeChecksum(data) != e.Checksum {
		err = errChecksum
	}
	if err != nil {
		return nil, s.wrapRangeDamage(firstSeq, lastSeq, fmt.Errorf("%d bytes at offset %d: %w", e.Length, e.Offset, err))
	}
	return data, nil
}

func (s *Sealed) readSection(section extent) ([]byte, error) {
	return s.readExtent(section, s.FirstSeq, s.LastSeq)
}

// loadSection returns the value in cached, which it first parses from section if it is nil.
func loadSection[T any](s *Sealed, cached *atomic.Pointer[T], section extent, parse func([]byte, sealedHeader) (*T, error)) (*T, error) {
	if value := cached.Load(); value != nil {
		return value, nil
	}
	data, err := s.readSection(section)
	if err != nil {
		return nil, err
	}
	value, err := parse(data, s.header)
	cached.Store(value)
	return value, s.wrapDamage(err)
}

func (s *Sealed) loadIndex() (*sealedIndex, error) {
	return loadSection(s, &s.index, s.header.Index, parseIndex)
}

func (s *Sealed) loadTree() (*sealedTree, error) {
	return loadSection(s, &s.tree, s.header.Tree, parseTree)
}

// findBlock returns the index of the block that holds seq.
func (x *sealedIndex) findBlock(seq uint64) int {
	index, _ := slices.BinarySearchFunc(x.blocks, seq, func(e blockEntry, seq uint64) int { return cmp.Compare(e.getLastSeq(), seq) })
	return index
}

// loadBlock returns the block that holds seq. It has its contents if an event from seq to contentLastSeq has content.
func (s *Sealed) loadBlock(seq, contentLastSeq uint64) (*block, error) {
	index, err := s.loadIndex()
	if err != nil {
		return nil, err
	}
	blockIndex := index.findBlock(seq)
	entry, slot := index.blocks[blockIndex], s.cache.findSlot(s, blockIndex)
	b := slot.Load()
	if b == nil || b.segment != s || b.firstSeq != entry.firstSeq {
		b = &block{segment: s, firstSeq: entry.firstSeq}
		b.envelopes, err = decodeExtent(s, entry, entry.envelopes, decodeEnvelopes)
		if err != nil {
			return nil, err
		}
	}
	for ; b.contents == nil && seq <= min(contentLastSeq, entry.getLastSeq()); seq++ {
		if b.envelopes[seq-b.firstSeq].digest != nil && !index.removed.hasBit(seq-s.FirstSeq) {
			b = new(*b)
			b.contents, err = decodeExtent(s, entry, entry.contents, decodeContents)
			if err != nil {
				return nil, err
			}
		}
	}
	if b.isSmall() {
		slot.Store(b)
	}
	return b, nil
}

// decodeExtent reads the envelopes or the contents of a block.
func decodeExtent[T any](s *Sealed, entry blockEntry, e extent, decode func([]byte, int) ([]T, error)) ([]T, error) {
	data, err := s.readExtent(e, entry.firstSeq, entry.getLastSeq())
	if err != nil {
		return nil, err
	}
	values, err := decode(data, entry.eventCount)
	return values, s.wrapRangeDamage(entry.firstSeq, entry.getLastSeq(), err)
}

// ReadEvent is Log.ReadEvent for the segment's events.
func (s *Sealed) ReadEvent(seq uint64) ([]byte, error) { return readEvent(s.Scan, seq) }

// Scan is Log.Scan for the segment's events.
func (s *Sealed) Scan(firstSeq, lastSeq uint64, withContent bool, visit func(seq uint64, event []byte) error) error {
	err := checkRange(firstSeq, lastSeq, s.FirstSeq, s.LastSeq)
	if err != nil {
		return err
	}
	return scanRuns(firstSeq, lastSeq, withContent, visit, func(seq, contentLastSeq uint64) (*block, [][]byte, error) {
		b, err := s.loadBlock(seq, contentLastSeq)
		return b, nil, err
	})
}
