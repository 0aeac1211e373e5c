package checkpoint

import (
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
)

var testSubtotalKey = policy.SubtotalKey{Signature: "a", Since: time.Unix(1_700_000_000, 0)}

// openWithSubtotals returns a store with content in (0, 10] and (30, 40], and no entries in (10, 30].
func openWithSubtotals(t *testing.T) *Store {
	t.Helper()
	s, err := Open(filepath.Join(t.TempDir(), "checkpoint.db"))
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, s.Close()) })
	subtotal := &policy.Subtotal{Latest: time.Unix(1_800_000_000, 0), HasContent: true}
	for index, contents := range []*policy.Subtotal{subtotal, nil, nil, subtotal} {
		segment := policy.SubtotalSegment{Agent: "payer", SubtotalKey: testSubtotalKey, After: uint64(10 * index), Through: uint64(10*index + 10), Subtotal: contents}
		expect.NoError(t, s.AppendSubtotals([]policy.SubtotalSegment{segment}))
	}
	return s
}

func readSubtotalCoverage(t *testing.T, s *Store, key policy.SubtotalKey) uint64 {
	t.Helper()
	through, err := s.ReadSubtotals("payer", key, func(*policy.Subtotal) {})
	expect.NoError(t, err)
	return through
}

func TestReadSubtotalsRequiresTheirKey(t *testing.T) {
	s := openWithSubtotals(t)
	expect.Equal(t, "coverage", readSubtotalCoverage(t, s, testSubtotalKey), 40)
	expect.Equal(t, "coverage", readSubtotalCoverage(t, s, policy.SubtotalKey{Signature: "b", Since: testSubtotalKey.Since}), 0)
}

func TestReadSubtotalsStopsAtDamagedFile(t *testing.T) {
	s := openWithSubtotals(t)
	directory := s.getSubtotalDirectory("payer")
	files := listSubtotalFiles(directory)
	expect.Equal(t, "file count", len(files), 3)
	expect.NoError(t, os.Truncate(files[2].getPath(directory), 9))
	expect.Equal(t, "coverage", readSubtotalCoverage(t, s, testSubtotalKey), 30)
}

func TestRemoveSubtotalsLeavesGap(t *testing.T) {
	s := openWithSubtotals(t)
	expect.NoError(t, s.RemoveSubtotals(0, []uint64{10, 30}))
	expect.Equal(t, "coverage", readSubtotalCoverage(t, s, testSubtotalKey), 0)
	expect.Equal(t, "end of the gap", s.FindSubtotalGapEnd("payer", testSubtotalKey, 0), 10)
	expect.NoError(t, s.AppendSubtotals([]policy.SubtotalSegment{{Agent: "payer", SubtotalKey: testSubtotalKey, Through: 10}}))
	expect.Equal(t, "coverage", readSubtotalCoverage(t, s, testSubtotalKey), 40)
	expect.Equal(t, "end of the gap", s.FindSubtotalGapEnd("payer", testSubtotalKey, 40), math.MaxUint64)
}
