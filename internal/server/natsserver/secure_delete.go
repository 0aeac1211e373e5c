package natsserver

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/minio/highwayhash"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/schemas"
)

// The server stores a stream in files N.blk. Each record, little-endian, starts with its length (4 bytes, whose top bit is a
// flag), sequence (8), timestamp (8) and subject length (2), and ends with a HighwayHash-64. A compressed file has
// compressedMagic, the original size as a varint, an S2 stream of all but the last hash, and that hash.
const (
	recordSeqOffset  = 4
	recordHashedEnd  = 20
	recordHeaderSize = 22
	recordHashSize   = 8
	recordLengthMask = 1<<31 - 1
	// erasedFlag marks the sequence of an overwritten record, and tombstoneFlag that of a record that deletes an earlier one.
	erasedFlag      = 1 << 63
	tombstoneFlag   = 1 << 62
	compressedMagic = "cmp\x01"
)

// listBlockDirectories returns the directories of the block files of the stream and of its mirror. They need not exist.
func listBlockDirectories(dir *datadir.Dir) (directories []string) {
	for _, account := range []string{ServicesAccount, ReplayAccount} {
		directories = append(directories, getBlockDirectory(dir, account))
	}
	return directories
}

func getBlockDirectory(dir *datadir.Dir, account string) string {
	return dir.FilePath(filepath.Join("jetstream", account, "streams", schemas.StreamName, "msgs"))
}

// listBlockIndexes returns the sorted indexes of the block files among entries.
func listBlockIndexes(entries []os.DirEntry) (indexes []int) {
	for _, entry := range entries {
		index, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk"))
		if err == nil {
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	return indexes
}

// FindBlockStart returns the sequence with which the block file that holds seq starts, in the stream of account. A purge up to seq
// deletes the files of all earlier messages. If a block is unreadable or not yet written, the result is an earlier block's start, or 0.
func (s *Server) FindBlockStart(account string, seq uint64) (startSeq uint64, err error) {
	directory := getBlockDirectory(s.dir, account)
	entries, err := os.ReadDir(directory)
	for indexes := listBlockIndexes(entries); len(indexes) > 0; {
		middle := len(indexes) / 2
		firstSeq := readFirstSeq(directory, indexes[middle])
		switch {
		case firstSeq == 0:
			indexes = slices.Delete(indexes, middle, middle+1)
		case firstSeq <= seq:
			startSeq, indexes = firstSeq, indexes[middle+1:]
		default:
			indexes = indexes[:middle]
		}
	}
	return startSeq, err
}

// readFirstSeq returns the sequence of a block's first record that is not a tombstone, or 0 if it has none.
func readFirstSeq(directory string, index int) uint64 {
	for seq := range iterateRecords(readBlock(directory, index, -1)) {
		if seq&tombstoneFlag == 0 {
			return seq &^ erasedFlag
		}
	}
	return 0
}

// SyncBlockDirectories makes secure deletes and purges durable. The server syncs a rewritten block, but not its directory.
func (s *Server) SyncBlockDirectories() error {
	for _, directory := range listBlockDirectories(s.dir) {
		err := segment.OSFS{}.SyncDirectory(directory)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// finishInterruptedDelete completes a secure delete during which the server stopped. The server writes the tombstone first, and
// never overwrites a message that has one. It locks the stream meanwhile, so that tombstone is the last record.
// The server must not be running.
func finishInterruptedDelete(directory string) error {
	entries, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".blk.tmp") {
			// The server leaves this partial copy of a block.
			err = errors.Join(err, os.Remove(filepath.Join(directory, entry.Name())))
		}
	}
	indexes := listBlockIndexes(entries)
	if err != nil || len(indexes) == 0 {
		return err
	}
	var lastSeq uint64
	for seq := range iterateRecords(readBlock(directory, indexes[len(indexes)-1], -1)) {
		lastSeq = seq
	}
	if lastSeq&tombstoneFlag == 0 {
		return nil
	}
	return overwriteRecord(directory, indexes, lastSeq&^tombstoneFlag)
}

// overwriteRecord replaces the message at seq, if a block still has it, by an erased record of the same length.
func overwriteRecord(directory string, indexes []int, seq uint64) error {
	for _, index := range slices.Backward(indexes) {
		// The first record of a block may be a tombstone, which says nothing about the block's range.
		header := readBlock(directory, index, recordHeaderSize)
		if len(header) < recordHeaderSize {
			continue
		}
		firstSeq := binary.LittleEndian.Uint64(header[recordSeqOffset:]) &^ erasedFlag
		isTombstone := firstSeq&tombstoneFlag != 0
		if !isTombstone && firstSeq > seq {
			continue
		}
		block := readBlock(directory, index, -1)
		for recordSeq, record := range iterateRecords(block) {
			if recordSeq == seq {
				return writeErasedRecord(directory, index, block, record)
			}
		}
		if !isTombstone {
			break
		}
	}
	return nil
}

// writeErasedRecord erases record, which is a part of block, and stores block uncompressed.
func writeErasedRecord(directory string, index int, block, record []byte) error {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", schemas.StreamName, index))
	digest, err := highwayhash.New64(key[:])
	if err != nil {
		return err
	}
	seq, hashOffset := binary.LittleEndian.Uint64(record[recordSeqOffset:]), len(record)-recordHashSize
	clear(record)
	binary.LittleEndian.PutUint32(record, uint32(len(record)))
	binary.LittleEndian.PutUint64(record[recordSeqOffset:], seq|erasedFlag)
	digest.Write(record[recordSeqOffset:recordHashedEnd])
	digest.Write(record[recordHeaderSize:hashOffset])
	copy(record[hashOffset:], digest.Sum(nil))
	// The temporary file gets a name that the next start removes.
	path := filepath.Join(directory, strconv.Itoa(index)+".blk")
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(block)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// readBlock returns the uncompressed records of a block, or only their first maxBytes unless that is negative.
// It returns nil for a block that cannot be read, whose damage the comparison with the trail reports.
func readBlock(directory string, index int, maxBytes int64) []byte {
	data, err := os.ReadFile(filepath.Join(directory, strconv.Itoa(index)+".blk"))
	compressed, isCompressed := bytes.CutPrefix(data, []byte(compressedMagic))
	if err != nil || !isCompressed {
		return data
	}
	_, sizeLength := binary.Uvarint(compressed)
	hashOffset := len(compressed) - recordHashSize
	if sizeLength <= 0 || hashOffset < sizeLength {
		return nil
	}
	reader := io.MultiReader(s2.NewReader(bytes.NewReader(compressed[sizeLength:hashOffset])), bytes.NewReader(compressed[hashOffset:]))
	if maxBytes >= 0 {
		reader = io.LimitReader(reader, maxBytes)
	}
	data, err = io.ReadAll(reader)
	if err != nil {
		return nil
	}
	return data
}

// iterateRecords yields each whole record of block, with its sequence and that sequence's flags.
func iterateRecords(block []byte) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for rest := block; len(rest) >= recordHeaderSize+recordHashSize; {
			length := int(binary.LittleEndian.Uint32(rest) & recordLengthMask)
			if length < recordHeaderSize+recordHashSize || length > len(rest) || !yield(binary.LittleEndian.Uint64(rest[recordSeqOffset:]), rest[:length]) {
				return
			}
			rest = rest[length:]
		}
	}
}
