package segment

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
)

const (
	sealedMagic    = "DEVIRSEG"
	blockEntrySize = 20
	subjectSize    = 2
)

var sealedHeaderSize = binary.Size(sealedHeader{}) + crc32.Size

// extent locates checksummed bytes in a .seg file.
type extent struct {
	Offset           uint64
	Length, Checksum uint32
}

// sealedHeader is encoded by package binary.
type sealedHeader struct {
	Magic                       [8]byte
	FirstSeq, LastSeq, FileSize uint64
	Index, Tree, Subjects       extent
	Digest                      [sha256.Size]byte
}

func parseSealedHeader(data []byte) (header sealedHeader, err error) {
	if len(data) < sealedHeaderSize || !hasValidChecksum(data[:sealedHeaderSize]) {
		return header, fmt.Errorf("header: %w", errChecksum)
	}
	_, err = binary.Decode(data, binary.BigEndian, &header)
	if err != nil || string(header.Magic[:]) != sealedMagic || header.FirstSeq == 0 || header.LastSeq < header.FirstSeq || header.LastSeq >= 1<<62 ||
		uint64(header.Subjects.Length) != (header.LastSeq-header.FirstSeq+1)*subjectSize {
		return sealedHeader{}, fmt.Errorf("header: %w", errMalformed)
	}
	return header, nil
}

// bitmap has one bit for each event of a segment.
type bitmap []byte

func (b bitmap) hasBit(index uint64) bool { return b[index/8]&(1<<(index%8)) != 0 }

func (b bitmap) setBit(index uint64) { b[index/8] |= 1 << (index % 8) }

// blockEntry locates a block.
type blockEntry struct {
	firstSeq            uint64
	eventCount          int
	envelopes, contents extent
}

func (e blockEntry) getLastSeq() uint64 { return e.firstSeq + uint64(e.eventCount) - 1 }

// sealedIndex is the index section.
type sealedIndex struct {
	// removed marks the events whose content is removed. It is apart from the blocks, so that their repair does not restore that content.
	removed bitmap
	blocks  []blockEntry
}

func parseIndex(data []byte, header sealedHeader) (*sealedIndex, error) {
	bitmapSize := int((header.LastSeq - header.FirstSeq + 8) / 8)
	if len(data) < bitmapSize || (len(data)-bitmapSize)%blockEntrySize != 0 {
		return nil, errMalformed
	}
	index := &sealedIndex{removed: slices.Clone(data[:bitmapSize]), blocks: make([]blockEntry, (len(data)-bitmapSize)/blockEntrySize)}
	seq, offset := header.FirstSeq, header.Subjects.Offset+uint64(header.Subjects.Length)
	for i := range index.blocks {
		getField := func(n int) uint32 { return binary.BigEndian.Uint32(data[bitmapSize+i*blockEntrySize+4*n:]) }
		if getField(0) == 0 {
			return nil, errMalformed
		}
		index.blocks[i] = blockEntry{seq, int(getField(0)), extent{offset, getField(1), getField(2)}, extent{0, getField(3), getField(4)}}
		seq, offset = seq+uint64(getField(0)), offset+uint64(getField(1))
	}
	for i := range index.blocks {
		contents := &index.blocks[i].contents
		contents.Offset, offset = offset, offset+uint64(contents.Length)
	}
	if seq != header.LastSeq+1 || offset != header.FileSize {
		return nil, errMalformed
	}
	return index, nil
}

// storedBlock is a block as it is in the file.
type storedBlock struct {
	eventCount          int
	envelopes, contents []byte
}

// sealedSections is the data of a .seg file, without offsets and checksums.
type sealedSections struct {
	firstSeq, lastSeq uint64
	removed           bitmap
	tree, subjects    []byte
	blocks            []storedBlock
}

func (s *sealedSections) encodeFile() []byte {
	index, blockBytes := slices.Clone([]byte(s.removed)), 0
	for _, b := range s.blocks {
		index = binary.BigEndian.AppendUint32(index, uint32(b.eventCount))
		for _, data := range [][]byte{b.envelopes, b.contents} {
			index = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(index, uint32(len(data))), computeChecksum(data))
			blockBytes += len(data)
		}
	}
	out := make([]byte, sealedHeaderSize, sealedHeaderSize+len(index)+len(s.tree)+len(s.subjects)+blockBytes)
	appendSection := func(data []byte) extent {
		out = append(out, data...)
		return extent{uint64(len(out) - len(data)), uint32(len(data)), computeChecksum(data)}
	}
	header := sealedHeader{Magic: [8]byte([]byte(sealedMagic)), FirstSeq: s.firstSeq, LastSeq: s.lastSeq}
	header.Index, header.Tree, header.Subjects = appendSection(index), appendSection(s.tree), appendSection(s.subjects)
	for _, b := range s.blocks {
		out = append(out, b.envelopes...)
	}
	for _, b := range s.blocks {
		out = append(out, b.contents...)
	}
	header.FileSize, header.Digest = uint64(len(out)), sha256.Sum256(out[sealedHeaderSize:])
	encodedHeader, _ := binary.Append(nil, binary.BigEndian, header) // It fails only for a type without a fixed size.
	copy(out, appendChecksum(encodedHeader, 0))
	return out
}

func hashSubject(subject []byte) uint16 { return uint16(computeChecksum(subject)) }
