package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
)

// tagBucket is an inverted index from each query.Tag to the sequences of the reports of the delegations that have it.
// One value is a block, which covers blockSeqCount consecutive sequences. Its key is the tag's length (uint16), the tag,
// and the first sequence that it covers. It lists the offsets from that sequence as ascending uint16 values.
const (
	blockSeqCount = 4096
	offsetSize    = 2
)

// postingKey identifies a block.
type postingKey struct {
	tag      query.Tag
	firstSeq uint64
}

func encodeTagPrefix(tag query.Tag) []byte {
	return append(binary.BigEndian.AppendUint16(make([]byte, 0, len(tag)+10), uint16(len(tag))), tag...)
}

func (w *txWriter) addPostings(d *state.Delegation) {
	offset := d.Outcome.ReportSeq % blockSeqCount
	for _, tag := range query.ListTags(d) {
		key := postingKey{tag, d.Outcome.ReportSeq - offset}
		w.postings[key] = append(w.postings[key], uint16(offset))
	}
}

// stagePostings merges w.postings with the stored blocks.
func (w *txWriter) stagePostings() {
	for block, offsets := range w.postings {
		key := binary.BigEndian.AppendUint64(encodeTagPrefix(block.tag), block.firstSeq)
		if value := w.tx.Bucket(tagBucket).Get(key); value != nil {
			stored, err := verifyEntry(key, value)
			w.err = cmp.Or(w.err, err)
			for offset := range slices.Chunk(stored, offsetSize) {
				offsets = append(offsets, binary.BigEndian.Uint16(offset))
			}
		}
		slices.Sort(offsets)
		var payload []byte
		for _, offset := range slices.Compact(offsets) {
			payload = binary.BigEndian.AppendUint16(payload, offset)
		}
		w.stageEntry(tagBucket, key, payload)
	}
}

// postingJoin iterates, in descending order, over the report sequences that have a tag of every group.
type postingJoin struct {
	groups [][]*postingCursor
	// err is the first checksum error. Results are invalid once it is set.
	err error
}

// postingCursor iterates backward over one tag's sequences. seq is math.MaxUint64 before the first move, and 0 at the end.
type postingCursor struct {
	cursor *bolt.Cursor
	prefix []byte
	seq    uint64
	// firstSeq and offsets are those of the current block.
	firstSeq uint64
	offsets  []byte
}

func newPostingJoin(tags *bolt.Bucket, groups [][]query.Tag) *postingJoin {
	j := &postingJoin{groups: make([][]*postingCursor, len(groups))}
	for i, group := range groups {
		for _, tag := range group {
			j.groups[i] = append(j.groups[i], &postingCursor{cursor: tags.Cursor(), prefix: encodeTagPrefix(tag), seq: math.MaxUint64})
		}
	}
	return j
}

// findBefore returns the highest matching sequence below limit, or 0 if there is none.
func (j *postingJoin) findBefore(limit uint64) (match uint64) {
	for matchedGroups, i := 0, 0; matchedGroups < len(j.groups); i = (i + 1) % len(j.groups) {
		match = 0
		for _, p := range j.groups[i] {
			j.err = cmp.Or(j.err, p.moveBelow(limit))
			match = max(match, p.seq)
		}
		if match == 0 {
			break
		}
		if match+1 != limit {
			limit, matchedGroups = match+1, 0
		}
		matchedGroups++
	}
	return match
}

// moveBelow sets p.seq to the tag's highest sequence below limit, which must not exceed the limit of an earlier call.
func (p *postingCursor) moveBelow(limit uint64) error {
	for p.seq >= limit && p.seq != 0 {
		getSeq := func(index int) uint64 {
			return p.firstSeq + uint64(binary.BigEndian.Uint16(p.offsets[index*offsetSize:]))
		}
		count := sort.Search(len(p.offsets)/offsetSize, func(index int) bool { return getSeq(index) >= limit })
		if count > 0 {
			p.seq = getSeq(count - 1)
			return nil
		}
		if p.offsets != nil {
			limit = min(limit, p.firstSeq)
		}
		err := p.loadBlockBelow(limit)
		if err != nil {
			p.seq = 0
			return err
		}
	}
	return nil
}

// loadBlockBelow loads the tag's last block that starts below limit, or sets p.seq to 0. It verifies the blocks on both
// sides of that position, whatever their tags, so that a corrupt key cannot hide a block.
func (p *postingCursor) loadBlockBelow(limit uint64) (err error) {
	key, value := p.cursor.Seek(binary.BigEndian.AppendUint64(p.prefix, limit))
	if key == nil {
		key, value = p.cursor.Last()
	} else {
		_, err = verifyEntry(key, value)
		key, value = p.cursor.Prev()
	}
	if key != nil && err == nil {
		p.offsets, err = verifyEntry(key, value)
	}
	firstSeq, hasTag := bytes.CutPrefix(key, p.prefix)
	if err != nil || !hasTag {
		p.seq = 0
		return err
	}
	p.firstSeq = binary.BigEndian.Uint64(firstSeq)
	return nil
}
