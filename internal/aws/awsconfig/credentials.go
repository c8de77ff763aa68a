package awsconfig

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// failureMemory spares a run over many tables the search's timeouts for each one.
const failureMemory = 5 * time.Second

// credentials explains the failures of the SDK's search, or of assuming a role.
type credentials struct {
	*aws.CredentialsCache
	explain func(error) error
	last    atomic.Pointer[failure]
}

type failure struct {
	err error
	at  time.Time
}

func (c *credentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	if last := c.last.Load(); last != nil && time.Since(last.at) < failureMemory {
		return aws.Credentials{}, last.err
	}
	found, err := c.CredentialsCache.Retrieve(ctx)
	if err == nil || ctx.Err() != nil {
		return found, err
	}
	err = c.explain(err)
	c.last.Store(&failure{err, time.Now()})
	return found, err
}
