package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// These are the defaults of template.yaml.
const (
	batchSize       = 10
	defaultMemoryMB = 1024
)

// syncBatches returns the queue's deliveries of a sync task for each table.
func syncBatches(urls []string) iter.Seq[[]byte] {
	var batches [][]byte
	for chunk := range slices.Chunk(urls, batchSize) {
		var bodies []string
		for _, url := range chunk {
			bodies = append(bodies, event.Task{Kind: event.Sync, URL: url}.Body())
		}
		batches = append(batches, eventtest.Batch(bodies...))
	}
	return slices.Values(batches)
}

func (b *bench) lambdaStart(ctx context.Context) error {
	const work = "Lambda, from start to first poll"
	l := newLake()
	defer l.Close()
	start := &side{name: "deltasync", run: func(ctx context.Context) (sample, error) {
		s, startUp, err := b.invoke(ctx, l, defaultMemoryMB, syncBatches(nil))
		s.Wall = startUp
		return s, err
	}}
	return b.interleave(ctx, work, 21, start)
}

func (b *bench) sweep(ctx context.Context) error {
	const work = "Sweep of 1,000 unchanged tables"
	t, err := b.table(ctx, tiny)
	if err != nil {
		return err
	}
	l, urls := newLake(), tableURLs(1000)
	defer l.Close()
	if err := l.upload(t, urls...); err != nil {
		return err
	}
	l.SetLatency(0)
	if _, _, err := b.invoke(ctx, l, defaultMemoryMB, syncBatches(urls)); err != nil {
		return err
	}
	if err := l.check(t, urls...); err != nil {
		return err
	}
	l.SetLatency(latency)

	var discovery []awstest.Request
	sweep := &side{name: "one Lambda process", run: func(ctx context.Context) (sample, error) {
		s, _, err := b.invoke(ctx, l, defaultMemoryMB, sweepEvents(l, &discovery))
		if err != nil {
			return s, err
		}
		if n := strings.Count(s.output, `"outcome":"unchanged"`); n != len(urls) {
			return s, fmt.Errorf("it found %d tables unchanged, not %d", n, len(urls))
		}
		return s, l.checkNoWrites()
	}}
	if err := b.interleave(ctx, work, 1, sweep); err != nil {
		return err
	}
	each := float64(len(l.Requests())) / float64(len(urls))
	b.addFigure(work+": requests a table, discovery aside", fmt.Sprintf("%g", each))
	b.addRequests("Sweep of 1,000 tables: finding and queueing them", discovery)
	b.addRequests("Sweep of 1,000 tables: syncing them, unchanged", l.Requests())
	return nil
}

// sweepEvents delivers a sweep, then what that queued. It moves the requests of
// the sweep itself from the lake's log to discovery.
func sweepEvents(l lake, discovery *[]awstest.Request) iter.Seq[[]byte] {
	queue := eventtest.QueueARN[strings.LastIndexByte(eventtest.QueueARN, ':')+1:]
	return func(yield func([]byte) bool) {
		l.SQS.CreateQueue(queue)
		l.ResetRequests()
		next := []string{event.Task{Kind: event.Sweep, URL: bucket}.Body()}
		for first := true; len(next) > 0 && yield(eventtest.Batch(next...)); first = false {
			if first {
				*discovery = l.Requests()
				l.ResetRequests()
			}
			next = nil
			for _, message := range l.SQS.Receive(queue, batchSize) {
				next = append(next, message.Body)
				l.SQS.Delete(queue, message.ID)
			}
		}
	}
}

// lambdaMemory tells the function its memory size, but does not hold it to that.
func (b *bench) lambdaMemory(ctx context.Context) error {
	var sides []*side
	for _, c := range []struct {
		tables   int
		shape    shape
		memoryMB int
	}{
		{1, million, 256},
		{batchSize, million, defaultMemoryMB},
		{1, tenMillion, 512},
		{2, tenMillion, defaultMemoryMB},
	} {
		t, err := b.table(ctx, c.shape)
		if err != nil {
			return err
		}
		sides = append(sides, &side{
			name: fmt.Sprintf("%d × %s files, %d MB", c.tables, thousands(t.files), c.memoryMB),
			run: func(ctx context.Context) (sample, error) {
				return b.firstSyncs(ctx, t, tableURLs(c.tables), c.memoryMB)
			},
		})
	}
	return b.interleave(ctx, "Lambda, first syncs in one batch", 1, sides...)
}

func (b *bench) firstSyncs(ctx context.Context, t table, urls []string, memoryMB int) (sample, error) {
	l := newLake()
	defer l.Close()
	if err := l.upload(t, urls...); err != nil {
		return sample{}, err
	}
	s, _, err := b.invoke(ctx, l, memoryMB, syncBatches(urls))
	if err != nil {
		return s, err
	}
	return s, l.check(t, urls...)
}
