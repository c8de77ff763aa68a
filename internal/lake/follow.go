package lake

import (
	"context"
	"errors"
	"maps"
	"slices"
	gosync "sync"
	"time"
)

// Follower works on tables round after round. Each goes at its own pace, so a long sync holds up no other.
type Follower[Result, Memory any] struct {
	Pool *Pool
	// Report is told of each attempt, by any goroutine. The memory lasts for as long as rounds find the table.
	Report func(Attempt[Result], *Memory)

	workers gosync.WaitGroup
	mutex   gosync.Mutex
	tables  map[string]*followed[Memory]
}

type followed[Memory any] struct {
	table   Table
	running bool
	memory  Memory
}

// Follow calls round at once and then at each interval. It returns when the context and all work have ended.
func (f *Follower[Result, Memory]) Follow(ctx context.Context, interval time.Duration, round func()) {
	defer f.Wait()
	rounds := time.NewTicker(interval)
	defer rounds.Stop()
	for ctx.Err() == nil {
		round()
		select {
		case <-ctx.Done():
		case <-rounds.C:
		}
	}
}

// Round starts work on the tables whose last work has ended. It returns those of earlier rounds that have gone.
func (f *Follower[Result, Memory]) Round(
	ctx context.Context, tables []Table, work func(context.Context, Table, *Memory) Result,
) (gone []Table) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	known := f.tables
	f.tables = make(map[string]*followed[Memory], len(tables))
	for _, t := range tables {
		state := known[t.Name]
		if state == nil {
			state = &followed[Memory]{}
		}
		delete(known, t.Name)
		state.table = t
		f.tables[t.Name] = state
		if !state.running {
			state.running = true
			f.workers.Go(func() { f.run(ctx, t, state, work) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		state := known[name]
		if state.running || mayHide(tables, state.table) {
			f.tables[name] = state
		} else if state.table.Err == nil {
			gone = append(gone, state.table)
		}
	}
	return gone
}

// Wait returns once no work is running.
func (f *Follower[Result, Memory]) Wait() { f.workers.Wait() }

func (f *Follower[Result, Memory]) run(
	ctx context.Context, t Table, state *followed[Memory], work func(context.Context, Table, *Memory) Result,
) {
	var result Result
	err := f.Pool.Go(ctx, func() (err error) {
		result, err = try(ctx, t, func(ctx context.Context, t Table) Result { return work(ctx, t, &state.memory) })
		return err
	}).Wait()
	f.Report(Attempt[Result]{t, result, err}, &state.memory)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	state.running = false
}

// mayHide reports whether a search has failed in a folder that holds a table.
func mayHide(found []Table, t Table) bool {
	return slices.ContainsFunc(found, func(folder Table) bool {
		return folder.Err != nil && !errors.Is(folder.Err, ErrNoTables) && folder.Holds(t.Location)
	})
}
