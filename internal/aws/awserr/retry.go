package awserr

import (
	"errors"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
)

// AlsoRetry makes a retryer retry the given error codes too, and a reply that breaks
// off halfway, which the SDK takes for a lasting fault.
func AlsoRetry(retryer aws.Retryer, codes ...string) aws.Retryer {
	retryer = retry.AddWithErrorCodes(retryer, codes...)
	if full, ok := retryer.(aws.RetryerV2); ok {
		return brokenReplyRetryer{full}
	}
	return retryer
}

type brokenReplyRetryer struct{ aws.RetryerV2 }

func (r brokenReplyRetryer) IsErrorRetryable(err error) bool {
	return brokenReply(err) || r.RetryerV2.IsErrorRetryable(err)
}

func brokenReply(err error) bool {
	_, unreadable := errors.AsType[*smithy.DeserializationError](err)
	return unreadable && errors.Is(err, io.ErrUnexpectedEOF)
}
