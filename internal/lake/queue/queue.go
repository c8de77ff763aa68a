// Package queue sends messages to the SQS queue that a message came from, and
// says when a message comes back.
package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
)

const (
	// MaxBatch is how many messages one request sends.
	MaxBatch = 10
	// maxTries is for entries that fail inside a reply that succeeds.
	maxTries = 4
)

// Receipt identifies one delivery of a message.
type Receipt struct {
	// Queue is an ARN.
	Queue      string
	ID, Handle string
	// Receives counts the deliveries so far, this one included.
	Receives int
}

// SQS is safe for concurrent use.
type SQS struct {
	load   func(context.Context) (aws.Config, error)
	once   sync.Once
	client *sqs.Client
}

// New calls load when a request needs the AWS configuration.
func New(load func(context.Context) (aws.Config, error)) *SQS { return &SQS{load: load} }

// Redeliver has a message that is not acknowledged come back after a delay.
func (q *SQS) Redeliver(ctx context.Context, r Receipt, delay time.Duration) error {
	url, inRegion, err := q.locate(ctx, r.Queue)
	if err != nil {
		return err
	}
	input := &sqs.ChangeMessageVisibilityInput{QueueUrl: &url, ReceiptHandle: &r.Handle, VisibilityTimeout: int32(delay.Seconds())}
	if _, err := q.client.ChangeMessageVisibility(ctx, input, inRegion); err != nil {
		return awserr.Explain(err, awserr.Call{Action: "sqs:ChangeMessageVisibility", Resource: r.Queue})
	}
	return nil
}

// Send adds messages to the queue with the given ARN. If it fails, some may
// have been sent.
func (q *SQS) Send(ctx context.Context, queue string, bodies []string, delay time.Duration) error {
	for batch := range slices.Chunk(bodies, MaxBatch) {
		entries := make([]types.SendMessageBatchRequestEntry, len(batch))
		for i := range batch {
			entry := &entries[i]
			entry.Id, entry.MessageBody = aws.String(strconv.Itoa(i)), &batch[i]
			if strings.HasSuffix(queue, ".fifo") {
				// Order does not matter to us, and FIFO queues take no delay for one message.
				entry.MessageGroupId, entry.MessageDeduplicationId = aws.String(rand.Text()), aws.String(rand.Text())
			} else {
				entry.DelaySeconds = int32(delay.Seconds())
			}
		}
		if err := q.sendBatch(ctx, queue, entries); err != nil {
			return err
		}
	}
	return nil
}

func (q *SQS) sendBatch(ctx context.Context, queue string, entries []types.SendMessageBatchRequestEntry) error {
	url, inRegion, err := q.locate(ctx, queue)
	if err != nil {
		return err
	}
	call := awserr.Call{Action: "sqs:SendMessage", Resource: queue}
	for try := 1; ; try++ {
		reply, err := q.client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &url, Entries: entries}, inRegion)
		if err != nil {
			return awserr.Explain(err, call)
		}
		if len(reply.Failed) == 0 {
			return nil
		}
		if first := reply.Failed[0]; first.SenderFault || try == maxTries {
			return awserr.Explain(awserr.Entry(first.Code, first.Message), call)
		}
		entries = slices.DeleteFunc(entries, func(entry types.SendMessageBatchRequestEntry) bool {
			return !slices.ContainsFunc(reply.Failed, func(failed types.BatchResultErrorEntry) bool { return aws.ToString(failed.Id) == *entry.Id })
		})
		if err := backoff.Sleep(ctx, backoff.Delay(try, 50*time.Millisecond, time.Second)); err != nil {
			return err
		}
	}
}

// locate works out a queue's URL from its ARN, which saves a request, a
// permission and a setting.
func (q *SQS) locate(ctx context.Context, queue string) (url string, inRegion func(*sqs.Options), err error) {
	name, err := arn.Parse(queue)
	if err != nil {
		return "", nil, fmt.Errorf("the message's eventSourceARN %q does not name a queue: %w", queue, err)
	}
	cfg, err := q.load(ctx)
	if err != nil {
		return "", nil, err
	}
	q.once.Do(func() { q.client = sqs.NewFromConfig(cfg) })
	options := q.client.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, sqs.EndpointParameters{Region: &name.Region, Endpoint: options.BaseEndpoint})
	if err != nil {
		return "", nil, fmt.Errorf("finding the queue %s: %w", queue, err)
	}
	return endpoint.URI.JoinPath(name.AccountID, name.Resource).String(), func(o *sqs.Options) { o.Region = name.Region }, nil
}
