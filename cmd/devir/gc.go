package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// minGarbageBytes is the allocation between two collections when there is nothing to scan.
	minGarbageBytes = 96 << 20
	// minHeapBytes is the runtime's lower bound on the heap size to which it applies the GC percentage.
	minHeapBytes = 4 << 20
)

// startGCTuning makes each collection start after minGarbageBytes plus twice the scannable memory have been
// allocated, unless GOGC is set. Commands that run a server call it. Go's default is proportional to the live heap:
// it collects a small heap dozens of times a second under load, and doubles the memory of compressed delegations.
func startGCTuning() {
	if os.Getenv("GOGC") == "" {
		tuneGC(struct{}{})
	}
}

// tuneGC sets the GC percentage, and registers itself as the cleanup of an unreachable object, to run after the next collection.
func tuneGC(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	liveBytes, scannableBytes := samples[0].Value.Uint64()+samples[1].Value.Uint64(), samples[2].Value.Uint64()
	debug.SetGCPercent(int(100 * (minGarbageBytes + 2*scannableBytes) / max(minHeapBytes, liveBytes)))
	runtime.AddCleanup(new(*byte), tuneGC, struct{}{})
}
