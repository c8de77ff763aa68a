package share

import (
	"slices"
	"time"

	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/sync/plan"
)

// Term is how long a share stays with a worker that has gone silent, and how long a board waits for any worker.
const Term = 2 * time.Minute

// Board says who has which share. No method changes it.
type Board struct {
	Version int64     `json:"version"`
	Began   time.Time `json:"began"`
	// Expires is a term after the last sign of a worker.
	Expires time.Time `json:"expires"`
	Shares  []Slot    `json:"shares"`
	// Faults counts the workers that failed or went silent. Their requests may still land.
	Faults int `json:"faults,omitempty"`
}

// Slot is a share's place on the board.
type Slot struct {
	// Over says that the share is done, or that no worker can do more of it.
	Over   bool      `json:"over,omitempty"`
	Worker string    `json:"worker,omitempty"`
	Until  time.Time `json:"until,omitzero"`
}

func (s Slot) isFree() bool { return !s.Over && !time.Now().Before(s.Until) }

// NewBoard has every share free.
func NewBoard(version int64, count int) *Board {
	now := time.Now().UTC()
	return &Board{Version: version, Began: now, Expires: now.Add(Term), Shares: make([]Slot, count)}
}

// Bounded returns a board, which may be nil, as it counts given when it was stored.
// That keeps a worker whose clock runs ahead from holding up the table for long.
func (b *Board) Bounded(stored time.Time) *Board {
	limit := stored.Add(2 * Term)
	if b == nil || stored.IsZero() || !b.Expires.After(limit) {
		return b
	}
	bounded := *b
	bounded.Expires = limit
	return &bounded
}

// IsOver reports whether every share is.
func (b *Board) IsOver() bool { return b.over() == len(b.Shares) }

// Active reports whether a run has to wait for the board, which may be nil.
func (b *Board) Active() bool { return b != nil && !b.IsOver() && time.Now().Before(b.Expires) }

// HasFree reports whether a worker could take a share of the board, which may be nil.
func (b *Board) HasFree() bool { return b.free() >= 0 }

func (b *Board) over() (count int) {
	for _, s := range b.Shares {
		if s.Over {
			count++
		}
	}
	return count
}

// Opened is the error of the run that has stored the board.
func (b *Board) Opened() error { return b.underway(len(b.Shares)) }

// Awaited is the error of a run that finds the board active.
func (b *Board) Awaited() error { return b.underway(0) }

func (b *Board) underway(wanted int) error {
	return unfinished{&plan.Underway{Wanted: wanted, Shares: len(b.Shares), Over: b.over(), Began: b.Began}}
}

type unfinished struct{ *plan.Underway }

func (u unfinished) Unwrap() []error { return []error{u.Underway, pace.ErrUnfinished} }

// heldBy and free return an index, or -1. The board may be nil.
func (b *Board) heldBy(worker string) int {
	return b.find(func(s Slot) bool { return s.Worker == worker })
}

func (b *Board) free() int { return b.find(Slot.isFree) }

func (b *Board) find(is func(Slot) bool) int {
	if b == nil {
		return -1
	}
	return slices.IndexFunc(b.Shares, is)
}

func (b *Board) with(i int, s Slot, isFault bool) *Board {
	next := *b
	if isFault {
		next.Faults++
	}
	next.Expires, next.Shares = time.Now().Add(Term).UTC(), slices.Clone(b.Shares)
	next.Shares[i] = s
	return &next
}
