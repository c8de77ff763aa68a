package awsconfig

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

const (
	// maxAttempts rides out about a quarter of a minute of throttling.
	// AWS_MAX_ATTEMPTS overrides it.
	maxAttempts = 8
	// maxLastingAttempts is for faults that waiting rarely mends.
	maxLastingAttempts = 3
)

func newRetryer(adaptive bool, onRetry func(message string)) aws.Retryer {
	announced := func(attempt int, cause error) (time.Duration, error) {
		pause, err := delay(attempt, cause)
		if err == nil && onRetry != nil && timedOut(cause) {
			onRetry(fmt.Sprintf("a request to AWS timed out: trying again (attempt %d of %d)",
				attempt+1, maxLastingAttempts))
		}
		return pause, err
	}
	standard := func(options *retry.StandardOptions) {
		options.MaxAttempts = maxAttempts
		options.Backoff = retry.BackoffDelayerFunc(announced)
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

// jitter pauses for up to 2, 4, 8 ... 80 seconds, which delay scales down.
var jitter = retry.NewExponentialJitterBackoff(80 * time.Second)

// delay ends the retries by returning the request's own error.
func delay(attempt int, cause error) (time.Duration, error) {
	if attempt >= maxLastingAttempts && lasting(cause) {
		return 0, cause
	}
	pause, err := jitter.BackoffDelay(attempt, cause)
	if awserr.Throttled(cause) {
		return pause / 10, err
	}
	return pause / 80, err
}

func lasting(err error) bool {
	return timedOut(err) || awserr.Unreachable(err) || awserr.Expired(err) || awserr.Code(err) == "InvalidToken"
}

func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}
