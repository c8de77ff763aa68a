// Package serve does in one process what the stack's schedules, queues and two functions do.
//
// Package worker does every task. The loops here only find work: survey.go searches for tables and starts sweeps,
// poll.go looks for commits, sqs.go takes events, and chore.go gives upkeep and full sweeps their turns.
package serve

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/worker"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/internal/worker/metrics/prom"
)

const (
	// syncsAtOnce and upkeepsAtOnce bound memory. Sweeps get only half of the places, so that commits pass them.
	syncsAtOnce   = 16
	sweptAtOnce   = syncsAtOnce / 2
	upkeepsAtOnce = 2
	// commitsAtOnce is far above the places, since a sync that waits for memory has none.
	commitsAtOnce = 1000
)

// After a stop, syncs have windUp to end by themselves, which spares the next run a full one.
// Then they are cancelled. Containers are killed after 30 seconds, so nothing is waited for past giveUp.
var windUp, giveUp = 5 * time.Second, 25 * time.Second

// Intervals say how often things are done. Zero is never, though a start and an edit of the rules always search.
type Intervals struct{ Poll, Search, Sweep, FullSweep, Upkeep time.Duration }

// Options describe a server.
type Options struct {
	// Folders are the URLs of tables or folders. Without any, the roots of the rules are served.
	Folders []string
	Every   Intervals
	// Queue, if set, is the URL of an SQS queue.
	Queue string
	// Listener, if set, gets /healthz and /metrics.
	Listener  net.Listener
	Connector *connect.Connector
	// Getenv gives the settings.
	Getenv func(string) string
	Log    *slog.Logger
}

type server struct {
	Options
	rules                  *config.Cache
	registry               *prom.Registry
	syncMeter, upkeepMeter metrics.Meter
	room                   *worker.Room
	upkeeps                *lake.Pool
	pulse                  pulse

	// commits holds the syncs that a poll asks for, and sweeps all the work of sweeps.
	commits, sweeps *memory
	// syncs is the handler of sweeps, which also reads the rules and reports failures for the loops.
	syncs *worker.Handler
	// view is set once surveyed is closed.
	view     atomic.Pointer[view]
	surveyed chan struct{}

	// running has the loops, and the work that they start.
	running sync.WaitGroup
	// workCtx outlasts the loops' context by windUp.
	workCtx context.Context
}

// Run serves until the context ends. Whatever goes wrong is logged, and tried again.
func Run(ctx context.Context, o Options) {
	workCtx, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	s := newServer(workCtx, o)
	s.announce()
	if s.Listener != nil {
		defer s.listen(ctx)()
	}
	s.start(ctx)

	<-ctx.Done()
	s.Log.Info("stopping")
	defer time.AfterFunc(windUp, stopWork).Stop()
	ended := make(chan struct{})
	go func() {
		s.running.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		s.Log.Info("stopped")
	case <-time.After(giveUp):
		s.Log.Warn("stopped", "error", "some work did not end in time; its leases and messages run out by themselves")
	}
}

func newServer(workCtx context.Context, o Options) *server {
	s := &server{
		Options:  o,
		rules:    &config.Cache{MaxAge: shortest(config.RereadAfter, o.Every.Poll)},
		registry: prom.New(),
		room:     worker.NewRoom(syncsAtOnce),
		upkeeps:  lake.NewPool(upkeepsAtOnce, upkeepsAtOnce),
		commits:  newMemory(),
		sweeps:   newMemory(),
		surveyed: make(chan struct{}),
		workCtx:  workCtx,
	}
	s.syncMeter = s.registry.Meter("sync", metrics.Failures(false), metrics.Refusals(false),
		metrics.Event, metrics.MissedEvent)
	s.upkeepMeter = s.registry.Meter("upkeep", metrics.Failures(false), metrics.Refusals(false),
		metrics.FilesCompacted(0), metrics.BytesFreed(0))
	s.syncs = s.syncHandler(s.sweeps)
	return s
}

func (s *server) start(ctx context.Context) {
	s.running.Go(func() { s.survey(ctx) })
	s.running.Go(func() { s.consume(ctx, "sweeps", s.sweeps, sweptAtOnce) })
	if s.Every.Poll > 0 {
		s.running.Go(func() { s.poll(ctx) })
		s.running.Go(func() { s.consume(ctx, "commits", s.commits, commitsAtOnce) })
	}
	if s.Queue != "" {
		s.running.Go(func() { s.readQueue(ctx) })
	}
	if s.Every.Upkeep > 0 {
		s.running.Go(func() { s.giveTurns(ctx, s.upkeep()) })
	}
	if s.Every.FullSweep > 0 {
		s.running.Go(func() { s.giveTurns(ctx, s.fullSweep()) })
	}
}

func (s *server) announce() {
	var address string
	if s.Listener != nil {
		address = s.Listener.Addr().String()
	}
	s.Log.Info("serving", "listen", address, "queue", s.Queue, "interval", s.Every.Poll.String(),
		"sweepInterval", s.Every.Sweep.String(), "upkeepInterval", s.Every.Upkeep.String())
}

func (s *server) syncHandler(q worker.Queue) *worker.Handler { return worker.New(s.workerOptions(q)) }

func (s *server) upkeepHandler(q worker.Queue) *worker.Handler {
	o := s.workerOptions(q)
	o.Upkeep, o.Meter = true, s.upkeepMeter
	return worker.New(o)
}

func (s *server) workerOptions(q worker.Queue) worker.Options {
	return worker.Options{
		Connector: s.Connector, Queue: q, Getenv: s.Getenv, Rules: s.rules,
		Folders: s.folders, Confined: len(s.Folders) > 0,
		CheckDelay: shortest(worker.CheckDelay, s.Every.Sweep/2), Log: s.Log, Meter: s.syncMeter,
	}
}

func (s *server) folders(rules *config.Config) []string {
	if len(s.Folders) > 0 {
		return s.Folders
	}
	return rules.Roots()
}

// shortest is min, for an interval that may be never.
func shortest(limit, interval time.Duration) time.Duration {
	if interval == 0 {
		return limit
	}
	return min(limit, interval)
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
