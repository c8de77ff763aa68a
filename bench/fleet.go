package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

// The queues of a fleet.
const taskQueue, shareQueue = "tasks", "shares"

// fleet is processes of the Lambda binary that work off a lake's queues, each through a link of its own.
type fleet struct {
	*bench
	lake           lake
	processes      int
	bytesPerSecond int
	env            []string
}

// drain returns the time from sending a task until the queues are empty, and what all the processes cost.
func (f fleet) drain(ctx context.Context, task string) (all sample, _ error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f.lake.SQS.CreateQueue(shareQueue)
	f.lake.SQS.Send(taskQueue, task)
	all.Started = time.Now()
	samples, errs := make([]sample, f.processes), make([]error, f.processes)
	var running sync.WaitGroup
	for i := range f.processes {
		running.Go(func() {
			link := f.lake.Link(f.bytesPerSecond)
			defer link.Close()
			p := &poller{fleet: f, ctx: ctx}
			api := &runtimeAPI{next: p.next, answered: p.answered}
			samples[i], _, errs[i] = f.runFunction(ctx, append(link.Env(), f.env...), defaultMemoryMB, api)
			if errs[i] != nil {
				stop()
			}
		})
	}
	running.Wait()
	all.Wall = time.Since(all.Started)
	for _, s := range samples {
		all.CPU, all.PeakBytes, all.output = all.CPU+s.CPU, max(all.PeakBytes, s.PeakBytes), all.output+s.output
	}
	if strings.Contains(all.output, `"level":"ERROR"`) {
		errs = append(errs, fmt.Errorf("something failed:\n%s", all.output))
	}
	return all, errors.Join(errs...)
}

// poller does for one process what Lambda's does. It keeps to the delays that the function asks for.
type poller struct {
	fleet
	ctx context.Context
	// from and id name the message that the process has.
	from, id string
}

func (p *poller) next() ([]byte, bool) {
	sqs, queues := p.lake.SQS, []string{taskQueue, shareQueue}
	hasAny := func(name string) bool { return len(sqs.Messages(name)) > 0 }
	for p.ctx.Err() == nil && slices.ContainsFunc(queues, hasAny) {
		for _, name := range queues {
			if received := sqs.Receive(name, 1); len(received) > 0 {
				m := received[0]
				p.from, p.id = name, m.ID
				receipt := queue.Receipt{Queue: sqs.ARN(name), ID: m.ID, Handle: m.ReceiptHandle, Receives: m.Receives}
				return eventtest.SQS(eventtest.Message{Receipt: receipt, Body: m.Body}), true
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, false
}

func (p *poller) answered(reply []byte) bool {
	var response events.SQSEventResponse
	if json.Unmarshal(reply, &response) != nil || response.BatchItemFailures == nil {
		return false
	}
	if len(response.BatchItemFailures) == 0 {
		p.lake.SQS.Delete(p.from, p.id)
	}
	return true
}
