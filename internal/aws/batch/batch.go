// Package batch completes the AWS calls that fail entry by entry inside a reply that
// succeeds, where the SDK sees nothing to retry.
package batch

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Send calls send with the entries, and then with those that it returns as failed, until
// it returns none or the given number of attempts have left as many. The result is
// send's last error.
func Send[Entry any](ctx context.Context, attempts int, entries []Entry, send func([]Entry) ([]Entry, error)) error {
	if len(entries) == 0 {
		return nil
	}
	pace := &backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2.5,
		RandomizationFactor: 0.25, MaxInterval: 8 * time.Second,
	}
	tries := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		failed, err := send(entries)
		if len(failed) < len(entries) {
			tries = 0
			pace.Reset()
		}
		tries++
		entries = failed
		if len(failed) == 0 || tries >= attempts {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace))
	return err
}
