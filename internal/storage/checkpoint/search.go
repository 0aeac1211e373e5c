package checkpoint

import (
	"cmp"
	"encoding/binary"
	"math"
	"sort"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// closedEntry is a value of closedBucket: closeTime and maxCloseTime-closeTime as varints, and then record.
type closedEntry struct {
	// closeTime is the delegation's closing time, and maxCloseTime is Meta.MaxCloseTime after its report, which is
	// monotonic in the report's sequence. Both are in Unix microseconds.
	closeTime, maxCloseTime int64
	record                  []byte
}

func (e closedEntry) encodeTimes() []byte {
	return binary.AppendVarint(binary.AppendVarint(make([]byte, 0, 96), e.closeTime), e.maxCloseTime-e.closeTime)
}

func decodeClosedEntry(key, value []byte) (closedEntry, error) {
	payload, err := verifyEntry(key, value)
	if err != nil {
		return closedEntry{}, err
	}
	closeTime, timeSize := binary.Varint(payload)
	lag, lagSize := binary.Varint(payload[timeSize:])
	return closedEntry{closeTime, closeTime + lag, payload[timeSize+lagSize:]}, nil
}

// Search implements query.Archive. It intersects the postings of q's tags, and refolds only the matching delegations.
func (s *Store) Search(q query.Query, before uint64, visit func(*state.Delegation) bool) error {
	return s.searchRange(q, 0, before, visit)
}

// searchRange is Search for the reports with after < sequence < before.
func (s *Store) searchRange(q query.Query, after, before uint64, visit func(*state.Delegation) bool) error {
	if len(q.Groups) == 0 {
		var anyState []query.Tag
		for _, delegationState := range schemas.States {
			anyState = append(anyState, query.State.NewTag(string(delegationState)))
		}
		q = q.And(anyState)
	}
	return s.runReadTx(func(tx *bolt.Tx) error {
		before, err := narrowToUntil(tx, q.Until, before)
		if err != nil {
			return err
		}
		join, closed := newPostingJoin(tx.Bucket(tagBucket), q.Groups), tx.Bucket(closedBucket)
		for seq := join.findBefore(before); seq > after && join.err == nil; seq = join.findBefore(seq) {
			key := encodeUint64(seq)
			entry, err := decodeClosedEntry(key, closed.Get(key))
			if err != nil || time.UnixMicro(entry.maxCloseTime).Before(q.Since) {
				return err
			}
			if !q.CoversTime(time.UnixMicro(entry.closeTime)) {
				continue
			}
			d, err := s.refoldClosed(entry.record)
			if err != nil || !visit(d) {
				return err
			}
		}
		return join.err
	})
}

// narrowToUntil lowers the exclusive sequence limit before, by binary search, to skip reports that must have closed at or after until.
func narrowToUntil(tx *bolt.Tx, until time.Time, before uint64) (uint64, error) {
	if until.IsZero() {
		return before, nil
	}
	var meta Meta
	err := decodeRecord(tx.Bucket(metaBucket).Get(metaKey), &meta)
	threshold, cursor := until.Add(time.Duration(meta.MaxCloseTimeSkew)*time.Microsecond), tx.Bucket(closedBucket).Cursor()
	limit := sort.Search(int(min(before, meta.Seq+1)), func(seq int) bool {
		key, value := cursor.Seek(encodeUint64(uint64(seq)))
		if key == nil {
			return true
		}
		entry, decodeErr := decodeClosedEntry(key, value)
		err = cmp.Or(err, decodeErr)
		return !time.UnixMicro(entry.maxCloseTime).Before(threshold)
	})
	return uint64(limit), err
}

// VisitWorkedBy implements policychecker.History.
func (s *Store) VisitWorkedBy(agent string, since time.Time, after, through uint64, visit func(*state.Delegation)) error {
	q := query.Query{Since: since}
	if agent != policy.OrgPolicyFile {
		q = q.And(query.NewTagGroup(agent, query.To, query.PreviousWorker))
	}
	return s.searchRange(q, after, through+1, func(d *state.Delegation) bool {
		visit(d)
		return true
	})
}

// VisitLateSpending implements policychecker.History.
func (s *Store) VisitLateSpending(agent string, visit func(*state.Delegation)) error {
	return s.Search(query.Query{}.And(query.NewTagGroup(agent, query.LateSpender)), math.MaxInt64, func(d *state.Delegation) bool {
		visit(d)
		return true
	})
}
