package checkpoint

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// openPopulatedStore returns a checkpoint at sequence 5 that has a record in every bucket.
func openPopulatedStore(t *testing.T) *fixture {
	f := newFixture(t)
	f.applyEvent(schemas.KeyRetired, "", &schemas.EventBase{})
	f.submitRequest("open")
	f.addDenied("reported")
	f.delta.Orgs = []*state.Org{{Version: 1, Files: map[string]string{"org.yaml": "name: test"}}}
	f.saveDelta()
	return f
}

func TestLoadReturnsSavedStateAfterReopening(t *testing.T) {
	f := openPopulatedStore(t)
	path := f.Path()
	expect.NoError(t, f.Close())
	s, err := Open(path)
	expect.NoError(t, err)
	defer s.Close()
	s.AttachTrail(f)

	loaded, meta, err := s.Load()
	expect.NoError(t, err)
	expect.Equal(t, "sequence", loaded.Position().Seq, 5)
	expect.Equal(t, "hash", string(meta.Hash), "hash")
	expect.Equal(t, "outdated", meta.IsOutdated(), false)
	expect.Equal(t, "KeyRetired", loaded.Global().KeyRetired, true)
	expect.Equal(t, "org.yaml", loaded.Global().Org.Files["org.yaml"], "name: test")
	expect.Equal(t, "open delegation is in memory", loaded.IsInMemory("open"), true)
	expect.Equal(t, "reported delegation is in memory", loaded.IsInMemory("reported"), false)
	expect.Equal(t, "report sequence", loaded.Get("reported").Outcome.ReportSeq, 5)
	expect.Equal(t, "receipt subject", loaded.GetReceipt("open").Subject, "open")
}

func TestSaveMovesReportedDelegationToArchive(t *testing.T) {
	f := openPopulatedStore(t)
	f.denyAndReport("open")
	f.saveDelta()
	f.reloadState()
	expect.Equal(t, "delegation is in memory", f.state.IsInMemory("open"), false)
	expect.Equal(t, "report sequence", f.state.Get("open").Outcome.ReportSeq, 7)
}

func TestResetReplacesFile(t *testing.T) {
	f := openPopulatedStore(t)
	expect.NoError(t, f.Reset())
	f.reloadState()
	expect.Equal(t, "sequence", f.state.Position().Seq, 0)
	expect.Equal(t, "archived delegation", f.state.Get("reported"), nil)
	data, err := os.ReadFile(f.Path())
	expect.NoError(t, err)
	expect.Equal(t, "occurrences of an earlier value", bytes.Count(data, []byte("name: test")), 0)
}

func TestLoadRejectsDeletedOrCorruptEntry(t *testing.T) {
	for name, entry := range map[string]struct{ bucket, key []byte }{
		"meta":            {metaBucket, metaKey},
		"global state":    {metaBucket, globalStateKey},
		"open delegation": {openBucket, encodeUint64(2)},
		"org version":     {orgBucket, encodeUint64(1)},
		"org files":       {filesBucket, encodeUint64(1)},
		"ID index":        {idBucket, []byte{0, newIDPointer("open"+receiptSuffix, 0)[0]}},
	} {
		for _, isDeleted := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s/deleted=%t", name, isDeleted), func(t *testing.T) {
				s := openPopulatedStore(t)
				expect.NoError(t, s.db.Update(func(tx *bolt.Tx) error {
					bucket := tx.Bucket(entry.bucket)
					if isDeleted {
						return bucket.Delete(entry.key)
					}
					value := bytes.Clone(bucket.Get(entry.key))
					value[2] ^= 1
					return bucket.Put(entry.key, value)
				}))
				_, _, err := s.Load()
				expect.Contains(t, fmt.Sprint(err), "is damaged", recoveryHint)
			})
		}
	}
}

// Released versions have written these names, so they cannot change.
func TestMetaEncodingIsUnchanged(t *testing.T) {
	data, err := schemas.Marshal(Meta{Seq: 1, Hash: []byte{2}, OrgVersion: 3, MaxCloseTime: 5, MaxCloseTimeSkew: 6, Version: 7})
	expect.NoError(t, err)
	expect.Equal(t, "JSON", string(data),
		`{"seq":1,"hash":"Ag==","org":3,"latest_close":5,"disorder":6,"version":7,"open_digest":0,"id_digest":0,"has_world":false}`)
}
