// Package lease lets one run at a time change what is published of an entry.
//
// The lease is a field of the state. Each put of the state is conditional on the
// state that the run has seen, so whatever the run has read since then still holds.
package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
)

// releaseTimeout bounds the one write that outlives a cancelled context.
const releaseTimeout = 5 * time.Second

var (
	// ErrRaced means that the state is no longer the one that the run read.
	ErrRaced = errors.New("another run changed the state first")
	// ErrLost means that the holder may write no more.
	ErrLost = errors.New("the lease ran out before the work was done")
)

// Lease is one run's way to change the state.
type Lease struct {
	store storage.Store
	entry entry.Entry
	etag  string
	id    string
	puts  int

	// The rest is in use while the lease is held.
	stopRenewing func()
	mu           sync.Mutex
	working      state.State
	safeUntil    time.Time
}

// New returns the lease, not yet held, of the entry whose state a run has read.
func New(store storage.Store, seen *state.Stored) *Lease {
	return &Lease{store: store, entry: seen.Entry, etag: seen.ETag, id: rand.Text()}
}

// Held reports whether the lease was acquired and has not been released.
func (l *Lease) Held() bool { return l.stopRenewing != nil }

// Acquire takes the lease and marks the state dirty, then renews the lease until
// Release. The context that it returns ends before the lease does.
func (l *Lease) Acquire(ctx context.Context, working state.State) (context.Context, error) {
	working.Dirty, working.Spread = true, nil
	l.working = working
	if err := l.renew(ctx); err != nil {
		if !errors.Is(err, ErrRaced) {
			// The put may have landed, and would keep others waiting for a whole term.
			_ = l.Release(ctx, working)
		}
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stop := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() { l.keep(context.WithoutCancel(ctx), stop, func() { cancel(ErrLost) }) })
	l.stopRenewing = func() {
		close(stop)
		renewing.Wait()
		cancel(nil)
	}
	return ctx, nil
}

// keep renews the lease until stop is closed, and calls lost if it cannot.
func (l *Lease) keep(ctx context.Context, stop <-chan struct{}, lost func()) {
	expiry := time.AfterFunc(l.remaining(), lost)
	defer expiry.Stop()
	for pause := state.LeaseTerm / 3; ; {
		select {
		case <-stop:
			return
		case <-time.After(pause):
		}
		try, cancel := context.WithTimeout(ctx, state.LeaseTerm/6)
		err := l.renew(try)
		cancel()
		switch {
		case err == nil:
			expiry.Reset(l.remaining())
			pause = state.LeaseTerm / 3
		case errors.Is(err, ErrRaced):
			lost()
			return
		default:
			pause = state.LeaseTerm / 30
		}
	}
}

func (l *Lease) renew(ctx context.Context) error {
	sent := time.Now()
	l.mu.Lock()
	next := l.working
	l.mu.Unlock()
	next.Lease = &state.Lease{Expires: sent.Add(state.LeaseTerm).UTC()}
	if err := l.put(ctx, next); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The last sixth is left for clocks that disagree and requests on their way.
	l.safeUntil = sent.Add(state.LeaseTerm * 5 / 6)
	return nil
}

// remaining is how much longer the holder may send writes.
func (l *Lease) remaining() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Until(l.safeUntil)
}

// Check returns ErrLost unless the run may send a write now. The run's context ends
// with the lease too, but a process that was frozen may get here before it notices.
func (l *Lease) Check() error {
	if l.remaining() <= 0 {
		return ErrLost
	}
	return nil
}

// SetCursor has the next renewal save a cursor, for the sake of a run that is killed.
func (l *Lease) SetCursor(c *state.Cursor) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.working.Cursor = c
}

// Release records the next state and gives up the lease, if held, in one put.
// It goes ahead even if ctx has been cancelled.
func (l *Lease) Release(ctx context.Context, next state.State) error { return l.Spread(ctx, next, nil) }

// Spread is Release, but leaves the lease to the workers of a board, if there is one, until its shares are over.
func (l *Lease) Spread(ctx context.Context, next state.State, board *share.Board) error {
	l.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	next.Lease, next.Spread = nil, board
	if board != nil && !board.IsOver() {
		next.Lease = &state.Lease{Expires: board.Expires}
	}
	return l.put(ctx, next)
}

// DeleteState gives up the lease by deleting the state.
func (l *Lease) DeleteState(ctx context.Context) error {
	l.Stop()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return l.store.Delete(ctx, []storage.Info{{URL: state.URL(l.entry), ETag: l.etag}})
}

// Stop ends the renewals, so that a lease which is not released runs out.
func (l *Lease) Stop() {
	if l.Held() {
		l.stopRenewing()
		l.stopRenewing = nil
	}
}

// put writes the state, or returns ErrRaced if another run has written it.
func (l *Lease) put(ctx context.Context, next state.State) error {
	l.puts++
	next.Format = next.FormatFor(l.entry)
	next.Writer = fmt.Sprintf("%s-%d", l.id, l.puts)
	body, err := json.MarshalIndent(next, "", "  ")
	if err != nil {
		return err
	}
	for range 3 {
		condition := storage.PutOptions{IfMatch: l.etag, IfAbsent: l.etag == ""}
		etag, err := l.store.Put(ctx, state.URL(l.entry), append(body, '\n'), condition)
		if err == nil {
			l.etag = etag
		}
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
		// The other writer may be this put's first try, or an earlier put of this
		// run that seemed to fail.
		found, err := state.Load(ctx, l.store, l.entry)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(found.Writer, l.id) {
			break
		}
		l.etag = found.ETag
		if found.Writer == next.Writer {
			return nil
		}
	}
	return ErrRaced
}
