package awstest

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxMessageBytes = 1 << 20

var entryID = regexp.MustCompile(`^[\w-]{1,80}$`)

// sqsEntry has the members of all batch entries.
type sqsEntry struct {
	ID                         string `json:"Id"`
	MessageBody, ReceiptHandle string
	MessageAttributes          json.RawMessage
	DelaySeconds               int
	VisibilityTimeout          *int
}

// sqsInput has the members of all requests.
type sqsInput struct {
	sqsEntry
	QueueURL            string `json:"QueueUrl"`
	QueueName           string
	MaxNumberOfMessages int
	Entries             []sqsEntry
}

func (in *sqsInput) queue() string { return cmp.Or(in.QueueName, path.Base(in.QueueURL)) }

func (s *SQS) parse(operation string, body []byte) call {
	var in sqsInput
	c := jsonCall("sqs", operation, body, &in, func(fault Fault) (object, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.handle(operation, &in, fault)
	})
	c.Action, c.Queue, c.Entries = strings.TrimSuffix(c.Action, "Batch"), in.queue(), len(in.Entries)
	return c
}

func (s *SQS) handle(operation string, in *sqsInput, fault Fault) (object, error) {
	if _, ok := s.queues[in.queue()]; !ok && operation != "CreateQueue" {
		return nil, failure("QueueDoesNotExist", "The specified queue does not exist.")
	}
	single, isBatch := strings.CutSuffix(operation, "Batch")
	var apply func(queue string, entry sqsEntry) (object, *apiError)
	switch single {
	case "CreateQueue", "GetQueueUrl":
		return object{"QueueUrl": s.create(in.queue())}, nil
	case "ReceiveMessage":
		return s.receiveMessages(in)
	case "SendMessage":
		apply = s.sendMessage
	case "ChangeMessageVisibility":
		apply = s.changeVisibility
	case "DeleteMessage":
		apply = s.deleteMessage
	default:
		return nil, unknownOperation(operation)
	}
	if isBatch {
		return applyBatch(in, fault, apply)
	}
	output, err := apply(in.queue(), in.sqsEntry)
	if err != nil {
		return nil, err
	}
	return output, nil
}

func applyBatch(in *sqsInput, fault Fault, apply func(string, sqsEntry) (object, *apiError)) (object, error) {
	if err := checkBatch(in.Entries); err != nil {
		return nil, err
	}
	successful, failed := []object{}, []object{}
	for i, entry := range in.Entries {
		if code := fault.entry(i); code != "" {
			failed = append(failed, object{"Id": entry.ID, "Code": code, "SenderFault": false})
		} else if output, err := apply(in.queue(), entry); err != nil {
			failed = append(failed,
				object{"Id": entry.ID, "Code": err.ErrorCode, "Message": err.ErrorMessage, "SenderFault": true})
		} else {
			output["Id"] = entry.ID
			successful = append(successful, output)
		}
	}
	return object{"Successful": successful, "Failed": failed}, nil
}

func checkBatch(entries []sqsEntry) error {
	if len(entries) == 0 {
		return failure("EmptyBatchRequest", "There should be at least one entry in the request.")
	}
	ids, bytes := map[string]bool{}, 0
	for i, entry := range entries {
		bytes += len(entry.MessageBody)
		switch {
		case i == 10:
			return failure("TooManyEntriesInBatchRequest", "Maximum number of entries per request are 10.")
		case !entryID.MatchString(entry.ID):
			return failure("InvalidBatchEntryId",
				"A batch entry id has 1 to 80 letters, digits, hyphens and underscores.")
		case ids[entry.ID]:
			return failure("BatchEntryIdsNotDistinct", "Id %s repeated.", entry.ID)
		case bytes > maxMessageBytes:
			return failure("BatchRequestTooLong", "Batch requests cannot be longer than %d bytes.", maxMessageBytes)
		}
		ids[entry.ID] = true
	}
	return nil
}

func (s *SQS) sendMessage(queue string, entry sqsEntry) (object, *apiError) {
	if entry.MessageBody == "" || len(entry.MessageBody) > maxMessageBytes || entry.DelaySeconds < 0 ||
		entry.DelaySeconds > 900 {
		return nil, failure("InvalidParameterValue",
			"The body is empty or too long, or the delay is not from 0 to 900 seconds.")
	}
	if checkText("the body", entry.MessageBody, maxMessageBytes, "\t\r\n") != nil {
		return nil, failure("InvalidMessageContents", "The body has a character that is not allowed.")
	}
	message := s.send(queue, entry.MessageBody)
	message.attributes = entry.MessageAttributes
	message.hide(time.Duration(entry.DelaySeconds) * time.Second)
	return object{"MessageId": message.ID, "MD5OfMessageBody": message.digest()}, nil
}

func (s *SQS) receiveMessages(in *sqsInput) (object, error) {
	if in.MaxNumberOfMessages < 0 || in.MaxNumberOfMessages > 10 {
		return nil, failure("InvalidParameterValue", "MaxNumberOfMessages must be between 1 and 10.")
	}
	visibility := defaultVisibility
	if in.VisibilityTimeout != nil {
		visibility = time.Duration(*in.VisibilityTimeout) * time.Second
	}
	messages := []object{}
	for _, m := range s.receive(in.queue(), max(in.MaxNumberOfMessages, 1), visibility) {
		message := object{
			"MessageId":     m.ID,
			"ReceiptHandle": m.ReceiptHandle,
			"Body":          m.Body,
			"MD5OfBody":     m.digest(),
			"Attributes": object{
				"ApproximateReceiveCount": strconv.Itoa(m.Receives),
				"SentTimestamp":           strconv.FormatInt(m.sent.UnixMilli(), 10),
			},
		}
		if m.attributes != nil {
			message["MessageAttributes"] = m.attributes
		}
		messages = append(messages, message)
	}
	return object{"Messages": messages}, nil
}

func (s *SQS) changeVisibility(queue string, entry sqsEntry) (object, *apiError) {
	seconds := *cmp.Or(entry.VisibilityTimeout, new(0))
	i := slices.IndexFunc(s.queues[queue], entry.names)
	switch {
	case seconds < 0 || seconds > 43200:
		return nil, failure("InvalidParameterValue", "VisibilityTimeout must be from 0 to 43200 seconds.")
	case i < 0:
		return nil, failure("ReceiptHandleIsInvalid", "The receipt handle is not valid.")
	case !time.Now().Before(s.queues[queue][i].visibleAt):
		return nil, failure("MessageNotInflight", "The message is not in flight.")
	}
	s.queues[queue][i].hide(time.Duration(seconds) * time.Second)
	return object{}, nil
}

// deleteMessage succeeds with an old receipt handle too, and then deletes nothing.
func (s *SQS) deleteMessage(queue string, entry sqsEntry) (object, *apiError) {
	s.remove(queue, entry.names)
	return object{}, nil
}

func (e sqsEntry) names(m *Message) bool { return m.Receives > 0 && m.ReceiptHandle == e.ReceiptHandle }
