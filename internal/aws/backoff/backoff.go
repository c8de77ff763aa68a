// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay returns the pause after the given failed try, counted from 1. It doubles
// from base up to limit, and its upper half is random so that callers spread out.
func Delay(try int, base, limit time.Duration) time.Duration {
	ceiling := min(base<<min(max(try-1, 0), 20), limit)
	return ceiling/2 + rand.N(ceiling/2+1)
}

// Sleep waits for d, or returns ctx's error as soon as it ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}

// Retryer is the part of the AWS SDK's retryer that sets the pace.
type Retryer interface {
	MaxAttempts() int
	RetryDelay(attempt int, err error) (time.Duration, error)
}

// Retry follows a failure that the SDK cannot see, such as one entry of a batch,
// with the pause that the SDK would make. It returns nil if the caller should try
// again, and otherwise cause or ctx's error.
func Retry(ctx context.Context, retryer Retryer, try int, cause error) error {
	if try >= retryer.MaxAttempts() {
		return cause
	}
	delay, err := retryer.RetryDelay(try, cause)
	if err != nil {
		return cause
	}
	return Sleep(ctx, delay)
}
