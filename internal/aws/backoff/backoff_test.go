package backoff

import (
	"testing"
	"time"
)

func TestDelay(t *testing.T) {
	for try, ceiling := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 4: 8 * time.Second, 1000: time.Minute} {
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := Delay(try, time.Second, time.Minute)
			if seen[delay] = true; delay < ceiling/2 || delay > ceiling {
				t.Fatalf("try %d waits %v", try, delay)
			}
		}
		if len(seen) < 50 {
			t.Errorf("try %d has little jitter: %d different delays", try, len(seen))
		}
	}
}
