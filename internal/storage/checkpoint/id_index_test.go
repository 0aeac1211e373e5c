package checkpoint

import (
	"fmt"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestIDIndexFindsIDsAtEveryLevel(t *testing.T) {
	s := newFixture(t)
	// With all IDs in shard 0, the fewest are needed to reach level 2.
	var ids []string
	for i := 0; len(ids) < 6000; i++ {
		if id := fmt.Sprint("command-", i); newIDPointer(id+receiptSuffix, 0)[0] == 0 {
			ids = append(ids, id)
		}
	}
	saved := ids[:5900]
	for start := 0; start < len(saved); start += 100 {
		for i := start; i < start+100; i++ {
			s.applyEvent(schemas.CancelRequested, "", &schemas.BulkCancelData{Command: ids[i], Count: i})
		}
		s.saveDelta()
	}
	for i, id := range ids {
		receipt, err := s.GetReceipt(id)
		expect.NoError(t, err)
		expect.Equal(t, id+" is found", receipt != nil, i < len(saved))
		if receipt != nil {
			expect.Equal(t, "receipt number of "+id, receipt.Number, i)
		}
	}
	err := s.runReadTx(func(tx *bolt.Tx) error {
		for level := range byte(3) {
			if len(tx.Bucket(idBucket).Get([]byte{level, 0})) == 0 {
				t.Errorf("level %d was not reached, or is empty", level)
			}
		}
		return nil
	})
	expect.NoError(t, err)
}

func TestIDIndexIgnoresHashCollision(t *testing.T) {
	s := newFixture(t)
	s.addDenied("stored")
	s.saveDelta()
	err := s.db.Update(func(tx *bolt.Tx) error {
		return addPointers(tx.Bucket(idBucket), []idPointer{newIDPointer("colliding"+receiptSuffix, 1), newIDPointer("colliding"+closedSuffix, 3)})
	})
	expect.NoError(t, err)
	for id, expected := range map[string]bool{"stored": true, "colliding": false} {
		receipt, err := s.GetReceipt(id)
		expect.NoError(t, err)
		expect.Equal(t, "receipt "+id+" is found", receipt != nil, expected)
		d, err := s.GetClosed(id)
		expect.NoError(t, err)
		expect.Equal(t, "delegation "+id+" is found", d != nil, expected)
	}
}
