package checkpoint

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestSearchAgreesWithQueryMatches(t *testing.T) {
	f := newFixture(t)
	var newestFirst []*state.Delegation
	// The reports span three blocks, and each block is extended by several saves.
	for n := range 60 {
		for range blockSeqCount / 28 {
			f.applyEvent(schemas.KeyRetired, "", &schemas.EventBase{})
		}
		f.now = time.Unix(int64(n+1), 0)
		f.addDenied(strconv.Itoa(n), func(data *schemas.RequestSubmittedData) {
			data.From, data.To, data.Skill = fmt.Sprint("agent", n%3), fmt.Sprint("agent", n%4), fmt.Sprint("skill", n%5)
		})
		newestFirst = slices.Insert(newestFirst, 0, f.state.Get(strconv.Itoa(n)))
		if n%10 == 9 {
			f.saveDelta()
		}
	}
	for _, filter := range []schemas.Filter{
		{}, {Agent: "agent1"}, {Agent: "agent1", Skill: "skill2"}, {From: "agent0", To: "agent3", Skill: "skill0"}, {Agent: "unknown"},
		{Skill: "skill1", Since: time.Unix(11, 0), Until: time.Unix(41, 0)},
	} {
		for _, before := range []uint64{math.MaxUint64, newestFirst[20].Outcome.ReportSeq, blockSeqCount, 1} {
			q := query.New(filter)
			var got, expected []string
			for _, d := range newestFirst {
				if d.Outcome.ReportSeq < before && q.Matches(d) {
					expected = append(expected, d.ID)
				}
			}
			expect.NoError(t, f.Search(q, before, func(d *state.Delegation) bool {
				got = append(got, d.ID)
				return true
			}))
			expect.Equal(t, fmt.Sprintf("matches of %+v before %d", filter, before), fmt.Sprint(got), fmt.Sprint(expected))
		}
	}
}

func TestSearchUntilFindsOutOfOrderReports(t *testing.T) {
	f := newFixture(t)
	// These are the closing times, in the order of their reports.
	closeTimes := []int64{1, 2, 5, 6, 3, 7, 8, 4, 9, 12, 13, 14, 15, 16}
	for i, second := range closeTimes {
		f.now = time.Unix(second, 0)
		f.addDenied(strconv.Itoa(i))
	}
	f.saveDelta()
	// A later version of an old delegation keeps its position in the index.
	f.applyEvent(schemas.ReportAdded, "1", &schemas.EventBase{})
	f.saveDelta()
	for until := range int64(22) {
		var got []int64
		err := f.Search(query.Query{Until: time.Unix(until, 0)}, math.MaxUint64, func(d *state.Delegation) bool {
			got = slices.Insert(got, 0, d.Outcome.Time.Unix())
			return true
		})
		expect.NoError(t, err)
		expected := slices.DeleteFunc(slices.Clone(closeTimes), func(second int64) bool { return second >= until })
		expect.Equal(t, fmt.Sprint("closing times before ", until), fmt.Sprint(got), fmt.Sprint(expected))
	}
}

func TestSearchRejectsCorruptBlock(t *testing.T) {
	blockKey := append(encodeTagPrefix(query.Skill.NewTag("skill")), encodeUint64(0)...)
	for name, corrupt := range map[string]func(key, value []byte){
		"value": func(_, value []byte) { value[1] ^= 1 },
		"key":   func(key, _ []byte) { key[4] ^= 1 },
	} {
		t.Run(name, func(t *testing.T) {
			f := openPopulatedStore(t)
			expect.NoError(t, f.db.Update(func(tx *bolt.Tx) error {
				bucket := tx.Bucket(tagBucket)
				key, value := bytes.Clone(blockKey), bytes.Clone(bucket.Get(blockKey))
				corrupt(key, value)
				expect.NoError(t, bucket.Delete(blockKey))
				return bucket.Put(key, value)
			}))
			err := f.Search(query.New(schemas.Filter{Skill: "skill"}), math.MaxUint64, func(*state.Delegation) bool { return true })
			expect.Contains(t, fmt.Sprint(err), "is damaged", recoveryHint)
		})
	}
}
