// Package queue sends messages to the SQS queue that a message came from, and says
// when a message comes back. Outside Lambda, it also receives and deletes them.
package queue

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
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
	"github.com/deltasync/deltasync/internal/aws/batch"
)

const (
	// MaxBatch is how many messages one request sends.
	MaxBatch = 10
	// maxTries is for entries that fail inside a reply that succeeds.
	maxTries = 4
)

type entry = types.SendMessageBatchRequestEntry

// Receipt identifies one delivery of a message.
type Receipt struct {
	// Queue is an ARN or a URL.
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
	input := &sqs.ChangeMessageVisibilityInput{
		QueueUrl: &url, ReceiptHandle: &r.Handle, VisibilityTimeout: int32(delay.Seconds()),
	}
	_, err = q.client.ChangeMessageVisibility(ctx, input, inRegion)
	return awserr.Explain(err, awserr.Call{Action: "sqs:ChangeMessageVisibility", Resource: r.Queue})
}

// Send adds messages to the queue with the given ARN or URL. If it fails, some may
// have been sent.
func (q *SQS) Send(ctx context.Context, queue string, bodies []string, delay time.Duration) error {
	for chunk := range slices.Chunk(bodies, MaxBatch) {
		entries := make([]entry, len(chunk))
		for i := range chunk {
			entries[i] = entry{Id: new(strconv.Itoa(i)), MessageBody: &chunk[i]}
			if strings.HasSuffix(queue, ".fifo") {
				// Order does not matter to us, and FIFO queues take no delay for one message.
				entries[i].MessageGroupId = new(rand.Text())
				entries[i].MessageDeduplicationId = new(rand.Text())
			} else {
				entries[i].DelaySeconds = int32(delay.Seconds())
			}
		}
		if err := q.sendBatch(ctx, queue, entries); err != nil {
			return err
		}
	}
	return nil
}

func (q *SQS) sendBatch(ctx context.Context, queue string, entries []entry) error {
	url, inRegion, err := q.locate(ctx, queue)
	if err != nil {
		return err
	}
	err = batch.Send(ctx, maxTries, entries, func(entries []entry) ([]entry, error) {
		input := &sqs.SendMessageBatchInput{QueueUrl: &url, Entries: entries}
		reply, err := q.client.SendMessageBatch(ctx, input, inRegion)
		if err != nil {
			return nil, err
		}
		var failed []entry
		for _, failure := range reply.Failed {
			err = awserr.Entry(failure.Code, failure.Message)
			i := slices.IndexFunc(entries, func(e entry) bool { return *e.Id == aws.ToString(failure.Id) })
			if failure.SenderFault || i < 0 {
				return nil, err
			}
			failed = append(failed, entries[i])
		}
		return failed, err
	})
	return awserr.Explain(err, awserr.Call{Action: "sqs:SendMessage", Resource: queue})
}

var (
	queueURL = regexp.MustCompile(`^https?://[^/\s]+(/[^/\s]+){2,}$`)
	// regionInURL is for AWS's own hosts, which may lie behind a VPC endpoint's name.
	regionInURL = regexp.MustCompile(`^https://([^/]+\.)?sqs(-fips)?\.([a-z0-9-]+)\.(vpce|amazonaws|api)\.`)
)

// IsURL reports whether text has the form of a queue's URL.
func IsURL(text string) bool { return queueURL.MatchString(text) }

// locate works out a queue's URL from its ARN, which saves a request, a permission and a setting.
// Requests go to the configured endpoint, whatever host a URL names.
func (q *SQS) locate(ctx context.Context, queue string) (url string, inRegion func(*sqs.Options), err error) {
	name, err := arn.Parse(queue)
	if err != nil && !IsURL(queue) {
		return "", nil, fmt.Errorf("the message's eventSourceARN %q does not name a queue: %w", queue, err)
	}
	cfg, err := q.load(ctx)
	if err != nil {
		return "", nil, err
	}
	q.once.Do(func() { q.client = sqs.NewFromConfig(cfg) })
	if IsURL(queue) {
		region := cfg.Region
		if match := regionInURL.FindStringSubmatch(queue); match != nil {
			region = match[3]
		}
		return queue, func(o *sqs.Options) { o.Region = region }, nil
	}
	options := q.client.Options()
	parameters := sqs.EndpointParameters{Region: &name.Region, Endpoint: options.BaseEndpoint}
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx, parameters)
	if err != nil {
		return "", nil, fmt.Errorf("finding the queue %s: %w", queue, err)
	}
	url = endpoint.URI.JoinPath(name.AccountID, name.Resource).String()
	return url, func(o *sqs.Options) { o.Region = name.Region }, nil
}
