package segment_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const (
	proseBytes = 600
	// segmentDelegations is about what a segment of the default size holds.
	segmentDelegations = 4500
)

func reportTimePerDelegation(b *testing.B, delegationsPerIteration int) {
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*delegationsPerIteration), "µs/delegation")
}

// BenchmarkAppendAndSync includes the sealing that runs in the background.
func BenchmarkAppendAndSync(b *testing.B) {
	for _, delegationCount := range []int{1, 85} {
		b.Run(fmt.Sprintf("delegations=%d", delegationCount), func(b *testing.B) {
			log, events := openLog(b, b.TempDir(), segment.Options{}), eventtest.NewGenerator(1).GenerateEvents(delegationCount, proseBytes, delegationCount)
			for b.Loop() {
				appendAndSync(b, log, events, len(events))
			}
			reportTimePerDelegation(b, delegationCount)
		})
	}
}

func BenchmarkSeal(b *testing.B) {
	log := openLog(b, b.TempDir(), segment.Options{SegmentBytes: 1 << 30})
	events := eventtest.NewGenerator(1).GenerateEvents(segmentDelegations, proseBytes, 64)
	for b.Loop() {
		b.StopTimer()
		appendAndSync(b, log, events, len(events))
		b.StartTimer()
		expect.NoError(b, log.Seal())
	}
	reportTimePerDelegation(b, segmentDelegations)
}

// BenchmarkRandomRead reads from far more blocks than the cache holds. The files are in the page cache.
func BenchmarkRandomRead(b *testing.B) {
	log, events := openLog(b, b.TempDir(), segment.Options{}), eventtest.NewGenerator(1).GenerateEvents(segmentDelegations, proseBytes, 64)
	for range 12 {
		appendAndSync(b, log, events, len(events))
	}
	expect.NoError(b, log.Seal())
	random := rand.New(rand.NewPCG(1, 1))
	for b.Loop() {
		_, err := log.ReadEvent(1 + random.Uint64N(log.LastSeq()))
		if err != nil {
			b.Fatal(err)
		}
	}
}

// measureSealedBytes returns the size on disk for each delegation, before and after the removal of all content.
func measureSealedBytes(t testing.TB, delegationCount, concurrency int) (withContent, withoutContent float64) {
	log := openLog(t, t.TempDir(), segment.Options{})
	expect.NoError(t, log.Append(eventtest.NewGenerator(1).GenerateEvents(delegationCount, proseBytes, concurrency)))
	expect.NoError(t, log.Seal())
	measureFile := func() float64 {
		info, err := os.Stat(log.ListSealed()[0].Path)
		expect.NoError(t, err)
		return float64(info.Size()) / float64(delegationCount)
	}
	withContent = measureFile()
	expect.NoError(t, log.RemoveContentWhere(1, log.LastSeq(), func(uint64, []byte) bool { return true }))
	return withContent, measureFile()
}

func BenchmarkSealedBytes(b *testing.B) {
	for _, concurrency := range []int{1, 64} {
		b.Run(fmt.Sprintf("concurrency=%d", concurrency), func(b *testing.B) {
			var withContent, withoutContent float64
			for b.Loop() {
				withContent, withoutContent = measureSealedBytes(b, segmentDelegations, concurrency)
			}
			b.ReportMetric(withContent, "B/delegation")
			b.ReportMetric(withoutContent, "B/erased-delegation")
		})
	}
}

func TestSealedBytesAreWithinBudget(t *testing.T) {
	t.Parallel()
	withContent, withoutContent := measureSealedBytes(t, 500, 1)
	if withContent > 900 {
		t.Errorf("a delegation takes %.0f bytes, expected at most 900", withContent)
	}
	if withoutContent > 500 {
		t.Errorf("a delegation without content takes %.0f bytes, expected at most 500", withoutContent)
	}
}
