package replay

import (
	"bufio"
	"encoding/binary"
	"encoding/json/v2"
	"fmt"
	"hash/maphash"
	"os"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// archiveBucketCount makes fileArchive.heads 32 MiB. A delegation adds about four
	// records, so a lookup reads about one record for each million closed delegations.
	archiveBucketCount = 1 << 22
	// recordHeaderSize is the size of the offset of the bucket's previous record (8 bytes) and of the value's size (4 bytes).
	recordHeaderSize = 12

	// A request's receipt has the same id as its delegation, so each kind of key has a prefix.
	delegationKeyPrefix = "delegation:"
	receiptKeyPrefix    = "receipt:"
)

// fileArchive is a state.Archive in a temporary file: an append-only hash table whose buckets are linked lists.
// Its memory use is constant. A record is a header, the key and a newline, and the value as JSON.
type fileArchive struct {
	file *os.File
	// size is the file's size, including what writer has buffered.
	size   int64
	writer *bufio.Writer
	seed   maphash.Seed
	// heads has the offset of each bucket's newest record, plus 1, so that 0 is an empty bucket. So has each header.
	heads []int64
}

func newFileArchive(bucketCount int) (*fileArchive, error) {
	file, err := os.CreateTemp("", "devir-replay-")
	if err != nil {
		return nil, fmt.Errorf("creating the replay archive: %w", err)
	}
	return &fileArchive{file: file, writer: bufio.NewWriter(file), seed: maphash.MakeSeed(), heads: make([]int64, bucketCount)}, nil
}

// removeFile closes and deletes the file. Its content is not needed again, so errors are ignored.
func (a *fileArchive) removeFile() {
	_ = a.file.Close()
	_ = os.Remove(a.file.Name())
}

// saveDelta stores what state.State.EvictArchived removes from memory: delta's settled delegations and its receipts.
func (a *fileArchive) saveDelta(delta *state.Delta) error {
	for id, d := range delta.Delegations {
		if !d.IsSettled() {
			continue
		}
		if err := a.appendRecord(delegationKeyPrefix+id, d); err != nil {
			return err
		}
	}
	for command, receipt := range delta.Receipts {
		if err := a.appendRecord(receiptKeyPrefix+command, receipt); err != nil {
			return err
		}
	}
	return a.writer.Flush()
}

// GetClosed implements state.Archive.
func (a *fileArchive) GetClosed(id string) (*state.Delegation, error) {
	return a.findValue[state.Delegation](delegationKeyPrefix + id)
}

// GetReceipt implements state.Archive.
func (a *fileArchive) GetReceipt(command string) (*state.Receipt, error) {
	return a.findValue[state.Receipt](receiptKeyPrefix + command)
}

func (a *fileArchive) getBucketHead(key string) *int64 {
	return &a.heads[maphash.String(a.seed, key)%uint64(len(a.heads))]
}

func (a *fileArchive) appendRecord[T any](key string, value *T) error {
	data, err := schemas.Marshal(value)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", key, err)
	}
	head := a.getBucketHead(key)
	record := binary.BigEndian.AppendUint64(nil, uint64(*head))
	record = binary.BigEndian.AppendUint32(record, uint32(len(data)))
	record = append(append(record, key+"\n"...), data...)
	*head = a.size + 1
	a.size += int64(len(record))
	_, err = a.writer.Write(record)
	return err
}

// findValue returns the newest value of key, or nil.
func (a *fileArchive) findValue[T any](key string) (*T, error) {
	buffer := make([]byte, recordHeaderSize+len(key)+1)
	for next := *a.getBucketHead(key); next != 0; next = int64(binary.BigEndian.Uint64(buffer)) {
		// The file's last record may be shorter than buffer, if it has another key.
		offset := next - 1
		prefix := buffer[:min(int64(len(buffer)), a.size-offset)]
		if _, err := a.file.ReadAt(prefix, offset); err != nil {
			return nil, fmt.Errorf("looking up %s: %w", key, err)
		}
		if string(prefix[recordHeaderSize:]) != key+"\n" {
			continue
		}
		data := make([]byte, binary.BigEndian.Uint32(prefix[8:]))
		if _, err := a.file.ReadAt(data, offset+int64(len(prefix))); err != nil {
			return nil, fmt.Errorf("reading %s: %w", key, err)
		}
		value := new(T)
		return value, json.Unmarshal(data, value)
	}
	return nil, nil
}
