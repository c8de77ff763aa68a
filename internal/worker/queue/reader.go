package queue

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

// LongPoll is the longest that SQS waits for a message.
const LongPoll = 20 * time.Second

// Delivery is a message that was received.
type Delivery struct {
	Receipt
	Body string
}

// Reader takes messages from one queue, as Lambda does for a function. It is safe for concurrent use.
type Reader struct {
	*SQS
	URL string
	// Visibility is how long a message stays hidden after its reader has died.
	Visibility time.Duration

	mutex sync.Mutex
	// held has, by receipt handle, what ends a message's hiding.
	held map[string]func()
}

// Receive waits for up to MaxBatch messages. Each stays hidden until it is deleted or redelivered.
func (r *Reader) Receive(ctx context.Context) ([]Delivery, error) {
	url, inRegion, err := r.locate(ctx, r.URL)
	if err != nil {
		return nil, err
	}
	const count = types.MessageSystemAttributeNameApproximateReceiveCount
	reply, err := r.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &url,
		MaxNumberOfMessages:         MaxBatch,
		WaitTimeSeconds:             int32(LongPoll.Seconds()),
		VisibilityTimeout:           int32(r.Visibility.Seconds()),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{count},
	}, inRegion)
	if err != nil {
		return nil, awserr.Explain(err, awserr.Call{Action: "sqs:ReceiveMessage", Resource: r.URL})
	}
	deliveries := make([]Delivery, len(reply.Messages))
	for i, m := range reply.Messages {
		receipt := Receipt{Queue: r.URL, ID: aws.ToString(m.MessageId), Handle: aws.ToString(m.ReceiptHandle)}
		receipt.Receives, _ = strconv.Atoi(m.Attributes[string(count)])
		deliveries[i] = Delivery{receipt, aws.ToString(m.Body)}
		r.hold(receipt)
	}
	return deliveries, nil
}

// Redeliver has a message come back after a delay.
func (r *Reader) Redeliver(ctx context.Context, receipt Receipt, delay time.Duration) error {
	r.letGo(receipt)
	return r.SQS.Redeliver(ctx, receipt, delay)
}

// Delete acknowledges a message.
func (r *Reader) Delete(ctx context.Context, receipt Receipt) error {
	r.letGo(receipt)
	url, inRegion, err := r.locate(ctx, r.URL)
	if err != nil {
		return err
	}
	input := &sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: &receipt.Handle}
	_, err = r.client.DeleteMessage(ctx, input, inRegion)
	return awserr.Explain(err, awserr.Call{Action: "sqs:DeleteMessage", Resource: r.URL})
}

func (r *Reader) hold(receipt Receipt) {
	const longestTry = 2 * time.Second // Whoever lets go may have to wait for one.
	stop := make(chan struct{})
	var hiding sync.WaitGroup
	hiding.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(r.Visibility / 4):
			}
			ctx, cancel := context.WithTimeout(context.Background(), longestTry)
			_ = r.SQS.Redeliver(ctx, receipt, r.Visibility) // At worst the message is worked on twice.
			cancel()
		}
	})
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.held == nil {
		r.held = map[string]func(){}
	}
	r.held[receipt.Handle] = func() {
		close(stop)
		hiding.Wait() // A request that is on its way would undo the next.
	}
}

func (r *Reader) letGo(receipt Receipt) {
	r.mutex.Lock()
	stop := r.held[receipt.Handle]
	delete(r.held, receipt.Handle)
	r.mutex.Unlock()
	if stop != nil {
		stop()
	}
}
