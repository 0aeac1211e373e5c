package segment

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

const (
	activeMagic = "DEVIRWAL"

	sectorSize        = 512
	sectorHeaderSize  = 24
	sectorPayloadSize = sectorSize - sectorHeaderSize - crc32.Size
	// minFrameSectors is 2, so that a frame with one damaged sector still states its range and its checksum.
	minFrameSectors = 2
	// maxStrayBytes is the number of non-zero bytes up to which an invalid sector counts as unwritten. A written one has
	// hundreds, since JSON and padding have no zeros. So damage to unused space does not look like a lost frame.
	maxStrayBytes = 16
)

var sectorPadding = bytes.Repeat([]byte{0xFF}, sectorSize)

// frame is the events of one Append.
type frame struct {
	firstSeq   uint64
	eventCount int
	payload    []byte
}

// newFrame copies events into a frame, and also returns the copies.
func newFrame(firstSeq uint64, events [][]byte) (frame, [][]byte) {
	size := 0
	for _, event := range events {
		size += binary.MaxVarintLen32 + len(event)
	}
	payload := make([]byte, 0, size)
	for _, event := range events {
		payload = appendRecord(payload, event)
	}
	copies, _ := splitRecords(payload, len(events))
	return frame{firstSeq, len(events), payload}, copies
}

func (f frame) countSectors() int {
	return max(minFrameSectors, (len(f.payload)+sectorPayloadSize-1)/sectorPayloadSize)
}

// appendSectors encodes f. The result depends only on f, so a retried write has the same bytes.
func (f frame) appendSectors(out []byte) []byte {
	sectorCount, checksum, remaining := f.countSectors(), computeChecksum(f.payload), f.payload
	for index := range sectorCount {
		start, length := len(out), min(len(remaining), sectorPayloadSize)
		out = binary.BigEndian.AppendUint64(out, f.firstSeq)
		for _, field := range [...]uint32{uint32(f.eventCount), uint32(sectorCount), checksum, uint32(index)} {
			out = binary.BigEndian.AppendUint32(out, field)
		}
		out, remaining = finishSector(append(out, remaining[:length]...), start), remaining[length:]
	}
	return out
}

// finishSector pads the sector that begins at out[start], and appends its checksum.
func finishSector(out []byte, start int) []byte {
	return appendChecksum(append(out, sectorPadding[:start+sectorSize-crc32.Size-len(out)]...), start)
}

func encodeActiveHeader(firstSeq, syncedSeq uint64) []byte {
	out := append(make([]byte, 0, sectorSize), activeMagic...)
	return finishSector(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out, firstSeq), syncedSeq), 0)
}

// parseActiveHeader returns the last synced sequence from the start of the .wal file that begins at firstSeq.
func parseActiveHeader(data []byte, firstSeq uint64) (syncedSeq uint64, isValid bool) {
	if len(data) < sectorSize {
		return 0, false
	}
	syncedSeq = binary.BigEndian.Uint64(data[len(activeMagic)+8:])
	if !bytes.Equal(data[:sectorSize], encodeActiveHeader(firstSeq, syncedSeq)) {
		return 0, false
	}
	return syncedSeq, true
}

// storedFrame is a frame of which at least one sector is valid.
type storedFrame struct {
	// frame.payload includes the padding.
	frame
	// startSector and endSector are indexes in the file. endSector is exclusive.
	startSector, endSector int
	checksum               uint32
	// events is nil unless every sector is valid.
	events [][]byte
}

func (f storedFrame) getLastSeq() uint64 { return f.firstSeq + uint64(f.eventCount) - 1 }

// parseFrames returns the frames of a .wal file in order, and the index of its last damaged sector after sector 0, or 0.
func parseFrames(data []byte) (frames []storedFrame, damagedSector int) {
	for index := 1; (index+1)*sectorSize <= len(data); index++ {
		sector := data[index*sectorSize:][:sectorSize]
		if !hasValidChecksum(sector) {
			if sectorSize-bytes.Count(sector, []byte{0}) > maxStrayBytes {
				damagedSector = index
			}
			continue
		}
		start := index - int(binary.BigEndian.Uint32(sector[20:]))
		if len(frames) == 0 || frames[len(frames)-1].startSector != start {
			frames = append(frames, storedFrame{
				firstSeq: binary.BigEndian.Uint64(sector), eventCount: int(binary.BigEndian.Uint32(sector[8:])),
				startSector: start, endSector: start + int(binary.BigEndian.Uint32(sector[12:])), checksum: binary.BigEndian.Uint32(sector[16:]),
			})
		}
		f := &frames[len(frames)-1]
		f.payload = append(f.payload, sector[sectorHeaderSize:][:sectorPayloadSize]...)
		if len(f.payload) == (f.endSector-f.startSector)*sectorPayloadSize {
			f.events, _ = splitRecords(f.payload, f.eventCount)
		}
	}
	return frames, damagedSector
}
