package segment

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// builder encodes a .seg file from its events.
type builder struct {
	sections sealedSections
	tree     *treeBuilder
	leaf     []byte

	// The remaining fields are the unfinished block.
	envelopes, digests []byte
	contents           [][]byte
	blockBytes         int
}

// newBuilder starts the segment that follows the leaves of start.
func newBuilder(start trail.Frontier) *builder {
	return &builder{sections: sealedSections{firstSeq: uint64(start.Size()) + 1, lastSeq: uint64(start.Size())}, tree: newTreeBuilder(start)}
}

// addEvent adds the next event, which may be in leaf form. It retains event until its block is finished.
func (b *builder) addEvent(event []byte) {
	if b.blockBytes+len(event) > targetBlockBytes {
		b.finishBlock()
	}
	s := &b.sections
	s.lastSeq++
	index := s.lastSeq - s.firstSeq
	if index%8 == 0 {
		s.removed = append(s.removed, 0)
	}
	s.subjects = binary.BigEndian.AppendUint16(s.subjects, hashSubject(trail.ExtractSubject(event)))

	var content []byte
	leaf := event
	start, end, form := trail.FindContent(event)
	if form == trail.PlainContent {
		content = event[start:end]
		digest := sha256.Sum256(content)
		b.digests = append(b.digests, digest[:]...)
		b.leaf = append(trail.AppendDigest(append(b.leaf[:0], event[:start]...), digest[:]), event[end:]...)
		leaf = b.leaf
	} else if digest, isDigest := trail.ParseDigest(event[start:end]); isDigest {
		b.digests = append(b.digests, digest...)
		s.removed.setBit(index)
	} else {
		start, end = 0, 0
	}
	b.tree.addLeaf(leaf)
	b.envelopes = binary.AppendUvarint(binary.AppendUvarint(b.envelopes, uint64(start)), uint64(len(event)-(end-start)))
	b.envelopes = append(append(b.envelopes, event[:start]...), event[end:]...)
	b.contents, b.blockBytes = append(b.contents, content), b.blockBytes+len(event)
}

func (b *builder) finishBlock() {
	if len(b.contents) == 0 {
		return
	}
	envelopes := append(binary.AppendUvarint(slices.Grow([]byte(nil), len(b.envelopes)/4), uint64(len(b.digests)/sha256.Size)), b.digests...)
	envelopes = getEnvelopeEncoder().EncodeAll(b.envelopes, envelopes)
	b.sections.blocks = append(b.sections.blocks, storedBlock{len(b.contents), envelopes, encodeContents(b.contents)})
	b.envelopes, b.digests, b.contents, b.blockBytes = b.envelopes[:0], b.digests[:0], b.contents[:0], 0
}

func (b *builder) encodeFile() []byte {
	b.finishBlock()
	b.sections.tree = b.tree.encodeSection()
	return b.sections.encodeFile()
}
