// Package eventtest writes events in the shapes that AWS documents.
package eventtest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/internal/worker/queue"
)

// TestEvent is what S3 sends when a notification is set up.
const TestEvent = `{"Service":"Amazon S3","Event":"s3:TestEvent","Time":"2025-03-01T12:00:00.000Z","Bucket":"lake","RequestId":"R","HostId":"H"}`

// QueueARN is the source of a Batch.
const QueueARN = "arn:aws:sqs:us-east-1:123456789012:commits"

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

// Notification is S3's own event, with the key as given.
func Notification(bucket, key string) string {
	return fmt.Sprintf(`{"Records":[{"eventVersion":"2.1","eventSource":"aws:s3","awsRegion":"us-east-1","eventTime":"2025-03-01T12:00:00.000Z",
		"eventName":"ObjectCreated:Put","userIdentity":{"principalId":"AWS:WRITER"},"requestParameters":{"sourceIPAddress":"192.0.2.1"},
		"responseElements":{"x-amz-request-id":"R","x-amz-id-2":"H"},"s3":{"s3SchemaVersion":"1.0","configurationId":"commits",
		"bucket":{"name":%s,"ownerIdentity":{"principalId":"OWNER"},"arn":%s},"object":{"key":%s,"size":512,"eTag":"e","sequencer":"0A"}}}]}`,
		quote(bucket), quote("arn:aws:s3:::"+bucket), quote(key))
}

// EventBridge is the event of a new object, with the key as given.
func EventBridge(bucket, key string) string {
	return fmt.Sprintf(`{"version":"0","id":"i","detail-type":"Object Created","source":"aws.s3","account":"123456789012",
		"time":"2025-03-01T12:00:00Z","region":"us-east-1","resources":[%s],"detail":{"version":"0","bucket":{"name":%s},
		"object":{"key":%s,"size":512,"etag":"e","sequencer":"0A"},"request-id":"R","requester":"123456789012","reason":"PutObject"}}`,
		quote("arn:aws:s3:::"+bucket), quote(bucket), quote(key))
}

// SNS wraps a message as a topic does without raw delivery.
func SNS(message string) string {
	return fmt.Sprintf(`{"Type":"Notification","MessageId":"i","TopicArn":"arn:aws:sns:us-east-1:123456789012:commits",
		"Subject":"Amazon S3 Notification","Message":%s,"Timestamp":"2025-03-01T12:00:00.000Z","SignatureVersion":"1"}`, quote(message))
}

// Message is one delivery from a queue.
type Message struct {
	queue.Receipt
	Body string
}

// SQS is what Lambda makes of messages.
func SQS(messages ...Message) []byte {
	records := make([]string, len(messages))
	for i, m := range messages {
		records[i] = fmt.Sprintf(`{"messageId":%s,"receiptHandle":%s,"body":%s,"attributes":{"ApproximateReceiveCount":"%d","SentTimestamp":"1740830400000"},
			"messageAttributes":{},"eventSource":"aws:sqs","eventSourceARN":%s,"awsRegion":"us-east-1"}`,
			quote(m.ID), quote(m.Handle), quote(m.Body), m.Receives, quote(m.Queue))
	}
	return []byte(`{"Records":[` + strings.Join(records, ",") + `]}`)
}

// Batch is the first delivery of some bodies, whose ids count from "0".
func Batch(bodies ...string) []byte {
	messages := make([]Message, len(bodies))
	for i, body := range bodies {
		messages[i] = Message{queue.Receipt{Queue: QueueARN, ID: strconv.Itoa(i), Handle: "handle", Receives: 1}, body}
	}
	return SQS(messages...)
}
