package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector lets garbage grow to 32 MiB plus a quarter of the live heap. A large heap is mostly
// paths, which cost little to mark, and a small one would otherwise be marked many times a second.
func tuneCollector() {
	const slack, leastHeap = 32 << 20, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(25 + int(100*slack/max(live[0].Value.Uint64(), leastHeap)))

	// Nothing keeps this object, so the next collection ends by tuning the one after it.
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneCollector() }, struct{}{})
}
