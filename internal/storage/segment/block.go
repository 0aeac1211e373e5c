package segment

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/devir-dev/devir/internal/storage/trail"
)

const (
	// targetBlockBytes bounds the events of a block, unless it has only one. It trades space against the time of a random read.
	targetBlockBytes = 8 << 10
	dictionaryID     = 1
	// sealedValueSize is the length of the string that replaces content in a leaf.
	sealedValueSize = len(`"sha256:"`) + 2*sha256.Size
)

// The options are constant and valid, so the constructors cannot fail.
var (
	getEnvelopeEncoder = sync.OnceValue(func() *zstd.Encoder {
		return newEncoder(zstd.WithEncoderDictRaw(dictionaryID, []byte(EnvelopeDictionary)))
	})
	getContentEncoder = sync.OnceValue(func() *zstd.Encoder { return newEncoder(zstd.WithAllLitEntropyCompression(true)) })
	getDecoder        = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, []byte(EnvelopeDictionary)),
			zstd.WithDecoderMaxMemory(2*MaxEventBytes), zstd.WithDecoderLowmem(false))
		return decoder
	})
)

func newEncoder(option zstd.EOption) *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, option, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	return encoder
}

// envelope is an event without its content.
type envelope struct {
	text []byte
	// contentOffset is where the content belongs in text, and digest its SHA-256. Both are zero for an event that never had any.
	contentOffset int
	digest        []byte
}

// appendEvent appends the event with content or, if that is empty, its leaf form.
func (e envelope) appendEvent(out, content []byte) []byte {
	if e.digest == nil {
		return append(out, e.text...)
	}
	out = append(slices.Grow(out, len(e.text)+max(len(content), sealedValueSize)), e.text[:e.contentOffset]...)
	if len(content) == 0 {
		out = trail.AppendDigest(out, e.digest)
	}
	return append(append(out, content...), e.text[e.contentOffset:]...)
}

func decodeEnvelopes(stored []byte, eventCount int) ([]envelope, error) {
	digestCount, start := binary.Uvarint(stored)
	if start <= 0 || digestCount > uint64((len(stored)-start)/sha256.Size) {
		return nil, errMalformed
	}
	end := start + int(digestCount)*sha256.Size
	digests := stored[start:end]
	data, err := getDecoder().DecodeAll(stored[end:], nil)
	if err != nil {
		return nil, err
	}
	if eventCount > len(data) {
		return nil, errMalformed
	}
	envelopes := make([]envelope, eventCount)
	for i := range envelopes {
		offset, size := binary.Uvarint(data)
		text, rest, isValid := cutRecord(data[max(size, 0):])
		if size <= 0 || !isValid || offset > uint64(len(text)) || offset > 0 && len(digests) == 0 {
			return nil, errMalformed
		}
		envelopes[i], data = envelope{text: text, contentOffset: int(offset)}, rest
		if offset > 0 {
			envelopes[i].digest, digests = digests[:sha256.Size], digests[sha256.Size:]
		}
	}
	return envelopes, nil
}

// encodeContents compresses one content for each event. It returns nil if all are empty.
func encodeContents(contents [][]byte) []byte {
	size := 0
	for _, content := range contents {
		size += len(content)
	}
	if size == 0 {
		return nil
	}
	data := make([]byte, 0, size+len(contents)*binary.MaxVarintLen32)
	for _, content := range contents {
		data = appendRecord(data, content)
	}
	return getContentEncoder().EncodeAll(data, nil)
}

func decodeContents(stored []byte, eventCount int) ([][]byte, error) {
	if len(stored) == 0 {
		return make([][]byte, eventCount), nil
	}
	data, err := getDecoder().DecodeAll(stored, nil)
	if err != nil {
		return nil, err
	}
	contents, isValid := splitRecords(data, eventCount)
	if !isValid {
		return nil, errMalformed
	}
	return contents, nil
}

// block is consecutive events of a sealed segment, decoded. It is immutable.
type block struct {
	// segment identifies the version of the file, so a cached block is never served after a rewrite.
	segment   *Sealed
	firstSeq  uint64
	envelopes []envelope
	// contents is nil if they were not read.
	contents [][]byte
}

func (b *block) getLastSeq() uint64 { return b.firstSeq + uint64(len(b.envelopes)) - 1 }

func (b *block) buildEvent(seq uint64, withContent bool) []byte {
	var content []byte
	if withContent && b.contents != nil {
		content = b.contents[seq-b.firstSeq]
	}
	return b.envelopes[seq-b.firstSeq].appendEvent(nil, content)
}

// isSmall reports whether b is within targetBlockBytes.
func (b *block) isSmall() bool {
	return len(b.envelopes) > 1 || len(b.envelopes[0].text) <= targetBlockBytes && (b.contents == nil || len(b.contents[0]) <= targetBlockBytes)
}

// blockCache is a direct-mapped cache of small blocks.
type blockCache [1024]atomic.Pointer[block]

func (c *blockCache) findSlot(s *Sealed, blockIndex int) *atomic.Pointer[block] {
	return &c[(uint64(binary.BigEndian.Uint32(s.Digest[:]))+uint64(blockIndex))%uint64(len(c))]
}

// evictSegment drops the blocks of s.
func (c *blockCache) evictSegment(s *Sealed) {
	for i := range c {
		if b := c[i].Load(); b != nil && b.segment == s {
			c[i].CompareAndSwap(b, nil)
		}
	}
}
