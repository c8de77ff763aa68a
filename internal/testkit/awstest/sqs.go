package awstest

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

const defaultVisibility = 30 * time.Second

// SQS holds standard queues, which deliver in order and never wait for a message.
type SQS struct {
	baseURL string

	mu     sync.Mutex
	queues map[string][]*Message
	sent   int
}

// Message is a message in a queue.
type Message struct {
	ID, Body string
	// ReceiptHandle is that of the latest of its Receives.
	ReceiptHandle string
	Receives      int
	// Hidden is the delay or visibility timeout that was set last.
	Hidden time.Duration

	attributes json.RawMessage
	sent       time.Time
	visibleAt  time.Time
}

func (m *Message) hide(d time.Duration) { m.Hidden, m.visibleAt = d, time.Now().Add(d) }

func (m *Message) digest() string { return fmt.Sprintf("%x", md5.Sum([]byte(m.Body))) }

func newSQS(baseURL string) *SQS { return &SQS{baseURL: baseURL, queues: map[string][]*Message{}} }

// CreateQueue creates a queue unless it exists, and returns its URL.
func (s *SQS) CreateQueue(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.create(name)
}

// ARN returns a queue's ARN, as a Lambda event has it.
func (s *SQS) ARN(queue string) string { return "arn:aws:sqs:" + Region + ":" + Account + ":" + queue }

// Send adds a message to a queue, which it creates if need be.
func (s *SQS) Send(queue, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send(queue, body)
}

// Receive takes up to most visible messages, as Lambda's poller would.
func (s *SQS) Receive(queue string, most int) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.receive(queue, most, defaultVisibility)
}

// Delete removes a message by its ID.
func (s *SQS) Delete(queue, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(queue, func(m *Message) bool { return m.ID == id })
}

// Messages returns all of a queue's messages, hidden ones too.
func (s *SQS) Messages(queue string) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var messages []Message
	for _, message := range s.queues[queue] {
		messages = append(messages, *message)
	}
	return messages
}

// Reveal ends every delay and visibility timeout in a queue.
func (s *SQS) Reveal(queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, message := range s.queues[queue] {
		message.visibleAt = time.Time{}
	}
}

func (s *SQS) create(name string) string {
	if _, ok := s.queues[name]; !ok {
		s.queues[name] = nil
	}
	return s.baseURL + "/" + Account + "/" + name
}

func (s *SQS) send(queue, body string) *Message {
	s.sent++
	message := &Message{ID: fmt.Sprintf("message-%d", s.sent), Body: body, sent: time.Now()}
	s.queues[queue] = append(s.queues[queue], message)
	return message
}

func (s *SQS) receive(queue string, most int, visibility time.Duration) (received []Message) {
	for _, message := range s.queues[queue] {
		if len(received) < most && !time.Now().Before(message.visibleAt) {
			message.Receives++
			message.ReceiptHandle = fmt.Sprintf("%s/%d", message.ID, message.Receives)
			message.hide(visibility)
			received = append(received, *message)
		}
	}
	return received
}

func (s *SQS) remove(queue string, is func(*Message) bool) {
	s.queues[queue] = slices.DeleteFunc(s.queues[queue], is)
}
