package share

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/storage"
)

// giveBackTimeout bounds the one write that outlives a cancelled context.
const giveBackTimeout = 5 * time.Second

// ErrLost means that a worker may write no more.
var ErrLost = errors.New("the share has gone to another run")

// Reader reads a board, which is nil if there is none. Save replaces it, or gives
// storage.ErrConflict if someone else has since.
type Reader func(context.Context) (_ *Board, save func(context.Context, *Board) error, _ error)

// Claim is a worker's hold on a share.
type Claim struct {
	Share
	read      Reader
	worker    string
	safeUntil atomic.Pointer[time.Time]
}

// Work takes a free share, if there is one, and keeps it while do runs. Unless do says that there is more of it,
// the share is then over, even after an error: the run that goes on alone will meet what lasts of that.
// Work reports whether a share is free afterwards, and so another worker is wanted.
func Work(
	ctx context.Context, read Reader, do func(context.Context, *Claim) (more bool, _ error),
) (wanted bool, _ error) {
	c := &Claim{read: read, worker: rand.Text()}
	if err := c.hold(ctx, true); err != nil {
		if errors.Is(err, ErrLost) {
			return false, nil
		}
		return false, err
	}
	more, err := c.during(ctx, do)
	more = more || errors.Is(ctx.Err(), context.Canceled) // The worker was told to stop, and the share is not at fault.
	isFault := err != nil || ctx.Err() != nil

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), giveBackTimeout)
	defer cancel()
	board, givingErr := c.update(ctx, func(b *Board) *Board {
		if i := b.heldBy(c.worker); i >= 0 {
			return b.with(i, Slot{Over: !more}, isFault)
		}
		return nil
	})
	return board.HasFree(), errors.Join(err, givingErr)
}

// Check returns ErrLost unless the worker may send a write now. Its context ends
// with the claim too, but a process that was frozen may get here before it notices.
func (c *Claim) Check() error {
	if c.remaining() <= 0 {
		return ErrLost
	}
	return nil
}

func (c *Claim) remaining() time.Duration { return time.Until(*c.safeUntil.Load()) }

// hold has the worker keep its share for another term or, the first time, take one.
func (c *Claim) hold(ctx context.Context, first bool) error {
	var sent time.Time
	board, err := c.update(ctx, func(b *Board) *Board {
		i := b.heldBy(c.worker) // Also the first time, after a reply that was lost.
		if i < 0 && first {
			i = b.free()
		}
		if i < 0 {
			return nil
		}
		sent = time.Now()
		isAnothers := b.Shares[i].Worker != "" && b.Shares[i].Worker != c.worker
		return b.with(i, Slot{Worker: c.worker, Until: sent.Add(Term).UTC()}, isAnothers)
	})
	i := board.heldBy(c.worker)
	switch {
	case err != nil:
		return err
	case i < 0:
		return ErrLost
	case first:
		c.Share = Share{Index: i, Count: len(board.Shares), Version: board.Version}
	}
	// The last sixth is left for clocks that disagree and requests on their way.
	c.safeUntil.Store(new(sent.Add(Term * 5 / 6)))
	return nil
}

// during renews the claim while do runs, and ends do's context if it cannot.
func (c *Claim) during(ctx context.Context, do func(context.Context, *Claim) (bool, error)) (more bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer cancel(nil)
	renewing.Go(func() { cancel(c.keep(ctx)) })

	defer panics.AsError(&err)
	more, err = do(ctx, c)
	if err != nil && errors.Is(context.Cause(ctx), ErrLost) {
		return true, ErrLost
	}
	return more, err
}

func (c *Claim) keep(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(Term/4, c.remaining())):
		}
		try, cancel := context.WithTimeout(ctx, min(Term/4, c.remaining()))
		err := c.hold(try, false)
		cancel()
		if errors.Is(err, ErrLost) || c.Check() != nil {
			return ErrLost
		}
	}
}

// update returns the board as it is after a change. A change that returns nil leaves it.
func (c *Claim) update(ctx context.Context, change func(*Board) *Board) (*Board, error) {
	try := func() (*Board, error) {
		board, save, err := c.read(ctx)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		next := change(board)
		if next == nil {
			return board, nil
		}
		err = save(ctx, next)
		if err != nil && !errors.Is(err, storage.ErrConflict) {
			return nil, backoff.Permanent(err)
		}
		return next, err
	}
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, MaxInterval: time.Second, Multiplier: 1.3, RandomizationFactor: 1,
	}
	board, err := backoff.Retry(ctx, try, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(Term))
	if err != nil {
		return nil, err
	}
	return board, nil
}
