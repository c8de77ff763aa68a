// Package event reads what a worker is given: S3 notifications and
// EventBridge events, bare or inside SNS and SQS, and deltasync's own tasks.
package event

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/deltasync/deltasync/internal/worker/queue"
)

// Batch is the payload of one invocation.
type Batch struct {
	// Queued says that the messages came from SQS. If not, there is just one.
	Queued   bool
	Messages []Message
}

// Message is what succeeds or fails as a whole. One with no tasks and no error
// is of no concern to us.
type Message struct {
	queue.Receipt
	Tasks []Task
	// Err says why the message cannot be read.
	Err error
}

// envelope has the fields that tell every kind of event from the others.
type envelope struct {
	Records []record

	// S3's test event.
	Event string
	// SNS.
	Type, Message string
	// EventBridge.
	Source     string
	DetailType string `json:"detail-type"`
	Detail     json.RawMessage
	// Our own.
	Deltasync string
}

type record struct {
	EventSource string

	EventName string
	S3        object

	SNS struct{ Message string }

	MessageID, ReceiptHandle, Body, EventSourceARN string
	Attributes                                     struct{ ApproximateReceiveCount string }
}

// maxEnvelopes is more than any route wraps an event in.
const maxEnvelopes = 4

var errUnknown = errors.New("this is no S3 notification, EventBridge event or deltasync task; check what sends it")

// Parse reads a payload. What is wrong with one message spoils no other.
func Parse(payload []byte) Batch {
	var e envelope
	err := json.Unmarshal(payload, &e)
	if err != nil || len(e.Records) == 0 || e.Records[0].EventSource != "aws:sqs" {
		var m Message
		m.Tasks, m.Err = parseBody(payload, maxEnvelopes)
		return Batch{Messages: []Message{m}}
	}
	batch := Batch{Queued: true, Messages: make([]Message, len(e.Records))}
	for i, r := range e.Records {
		receipt := queue.Receipt{Queue: r.EventSourceARN, ID: r.MessageID, Handle: r.ReceiptHandle}
		receipt.Receives, _ = strconv.Atoi(r.Attributes.ApproximateReceiveCount) // Hand-written events have none.
		batch.Messages[i] = ParseMessage(receipt, r.Body)
	}
	return batch
}

// ParseMessage reads a message from SQS.
func ParseMessage(receipt queue.Receipt, body string) Message {
	tasks, err := parseBody([]byte(body), maxEnvelopes)
	return Message{receipt, tasks, err}
}

// parseBody may return both tasks and an error, if only some records are bad.
func parseBody(body []byte, envelopes int) ([]Task, error) {
	var e envelope
	if err := json.Unmarshal(body, &e); err != nil {
		return nil, fmt.Errorf("the event is malformed (%w); check what sends it", err)
	}
	switch {
	case envelopes == 0:
		return nil, errUnknown
	case e.Deltasync != "":
		return parseTask(body)
	case e.Records != nil:
		return parseRecords(e.Records, envelopes)
	case e.Type == "Notification":
		return parseBody([]byte(e.Message), envelopes-1)
	case e.Event == "s3:TestEvent":
		return nil, nil
	case e.Source == "aws.s3":
		return parseEventBridge(e.DetailType, e.Detail)
	case e.DetailType == "Scheduled Event":
		return []Task{{Kind: Sweep}}, nil
	}
	return nil, errUnknown
}

func parseRecords(records []record, envelopes int) (tasks []Task, err error) {
	for _, r := range records {
		more, problem := []Task(nil), errUnknown
		switch r.EventSource {
		case "aws:s3":
			more, problem = parseNotification(r.EventName, r.S3)
		case "aws:sns":
			more, problem = parseBody([]byte(r.SNS.Message), envelopes-1)
		}
		tasks = append(tasks, more...)
		err = cmp.Or(err, problem)
	}
	return tasks, err
}
