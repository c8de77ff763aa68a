package awsconfig

import (
	"errors"
	"net"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
)

const (
	// maxAttempts rides out about a quarter of a minute of throttling.
	// AWS_MAX_ATTEMPTS overrides it.
	maxAttempts = 8
	// maxHopelessAttempts is for faults that waiting rarely mends.
	maxHopelessAttempts = 3
)

func newRetryer(adaptive bool) aws.Retryer {
	standard := func(options *retry.StandardOptions) {
		options.MaxAttempts = maxAttempts
		options.Backoff = retry.BackoffDelayerFunc(delay)
		// With the SDK's quota, one burst of throttling across 64 requests fails the run.
		options.RateLimiter = ratelimit.None
	}
	if adaptive {
		return retry.NewAdaptiveMode(func(options *retry.AdaptiveModeOptions) {
			options.StandardOptions = append(options.StandardOptions, standard)
		})
	}
	return retry.NewStandard(standard)
}

// delay ends the retries by returning the request's own error.
func delay(attempt int, err error) (time.Duration, error) {
	if awserr.Throttled(err) {
		return backoff.Delay(attempt, 200*time.Millisecond, 8*time.Second), nil
	}
	network, ok := errors.AsType[net.Error](err)
	hopeless := ok && network.Timeout() || awserr.Unreachable(err) || awserr.Expired(err) || awserr.Code(err) == "InvalidToken"
	if hopeless && attempt >= maxHopelessAttempts {
		return 0, err
	}
	return backoff.Delay(attempt, 25*time.Millisecond, time.Second), nil
}
