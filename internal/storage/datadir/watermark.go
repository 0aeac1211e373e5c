package datadir

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
)

// A watermark file is one record: a big-endian sequence, the event's SHA-256, and the CRC-32 of both.
// It fits one disk sector, so an overwrite is atomic.
const (
	watermarkHashOffset     = 8
	watermarkChecksumOffset = watermarkHashOffset + sha256.Size
	watermarkSize           = watermarkChecksumOffset + crc32.Size
)

const watermarkPrefix = "watermark-"

// Watermark records the latest event that a process may have acknowledged. NATS silently truncates a block at a
// damaged record, and the checkpoint lags the stream, so nothing else shows that the newest events are lost.
//
// RecordEvent does not call fsync. The write survives a crash of the process, and since it follows the
// stream's fsync, a power failure can only leave it too low. It is not safe for concurrent use.
type Watermark struct {
	file   *os.File
	record [watermarkSize]byte
}

// OpenWatermark opens the watermark of processName. A new one is at sequence 0.
func (d *Dir) OpenWatermark(processName string) (*Watermark, error) {
	w, name := &Watermark{}, watermarkPrefix+processName
	content, err := os.ReadFile(d.FilePath(name))
	if errors.Is(err, fs.ErrNotExist) {
		w.encodeRecord(0, make([]byte, sha256.Size))
		content = w.record[:]
		err = d.WriteFile(name, content)
	}
	if err != nil {
		return nil, err
	}
	if !isValidWatermark(content) {
		return nil, fmt.Errorf("%s is damaged: it does not match its checksum. Delete it, and it will be rebuilt from the stream. "+
			"That start cannot detect the loss of events newer than the checkpoint", d.FilePath(name))
	}
	w.record = [watermarkSize]byte(content)
	w.file, err = os.OpenFile(d.FilePath(name), os.O_WRONLY, 0)
	return w, err
}

func isValidWatermark(content []byte) bool {
	return len(content) == watermarkSize && binary.BigEndian.Uint32(content[watermarkChecksumOffset:]) == crc32.ChecksumIEEE(content[:watermarkChecksumOffset])
}

// ReadWatermarkSeq returns the sequence in the watermark of processName, which may be running, or 0 if it has no valid one.
func (d *Dir) ReadWatermarkSeq(processName string) uint64 {
	content, err := os.ReadFile(d.FilePath(watermarkPrefix + processName))
	if err != nil || !isValidWatermark(content) {
		return 0
	}
	return binary.BigEndian.Uint64(content)
}

// Seq is the stream sequence of the recorded event, or 0.
func (w *Watermark) Seq() uint64 { return binary.BigEndian.Uint64(w.record[:]) }

// Hash is the SHA-256 of the event at Seq.
func (w *Watermark) Hash() []byte { return w.record[watermarkHashOffset:watermarkChecksumOffset] }

// Path is the file's path.
func (w *Watermark) Path() string { return w.file.Name() }

// RecordEvent records the event at seq, which must be durable in the stream. It ignores a seq that is not above Seq.
func (w *Watermark) RecordEvent(seq uint64, event []byte) error {
	if seq <= w.Seq() {
		return nil
	}
	hash := sha256.Sum256(event)
	return w.writeRecord(seq, hash[:])
}

// RecordHashAndSync is RecordEvent for an event's SHA-256, followed by fsync.
func (w *Watermark) RecordHashAndSync(seq uint64, hash []byte) error {
	if seq <= w.Seq() {
		return w.file.Sync()
	}
	return errors.Join(w.writeRecord(seq, hash), w.file.Sync())
}

func (w *Watermark) writeRecord(seq uint64, hash []byte) error {
	w.encodeRecord(seq, hash)
	_, err := w.file.WriteAt(w.record[:], 0)
	return err
}

// Close closes the file.
func (w *Watermark) Close() error { return w.file.Close() }

func (w *Watermark) encodeRecord(seq uint64, hash []byte) {
	binary.BigEndian.PutUint64(w.record[:], seq)
	copy(w.record[watermarkHashOffset:], hash)
	binary.BigEndian.PutUint32(w.record[watermarkChecksumOffset:], crc32.ChecksumIEEE(w.record[:watermarkChecksumOffset]))
}
