// Package share divides one table's work among workers that meet only in storage.
//
// A run that has too much to do stores a Board, with a version of the table and a number of shares. Each worker
// takes a free share from it, and works out from that version what the share is. So a call for a worker names only
// the table, and one that is lost, late or doubled does no harm. Once every share is over, or nobody has
// worked on one for a term, a run goes on alone with whatever is left.
package share

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/sync/plan"
)

const (
	// MaxCount keeps the workers from crowding each other out at the board, and at the log.
	MaxCount = 64
	// usualPace is the bytes a second that a small Lambda function rewrites.
	usualPace = 32 << 20
	// leastPart is how many of the smallest shares one run could do. Every worker first reads the log.
	leastPart = 16
)

// Share is one of Count parts of the work that a version calls for. The zero value stands for no division.
type Share struct {
	Index, Count int
	Version      int64
}

// Load is an amount of work.
type Load struct {
	// Bytes has any other cost as the bytes that take as long.
	Bytes int64
	// Parts is how many workers could have some of it.
	Parts int
}

// Ahead returns into how many shares to divide work that has not begun. Below two, it is not divided.
func Ahead(ctx context.Context, s plan.Spread, work Load) int {
	if deadline, ok := ctx.Deadline(); ok && s.Above == 0 {
		s.Above = int64(time.Until(deadline).Seconds() * usualPace)
	}
	return Behind(s, s.Above, work)
}

// Behind is Ahead for the work that is left after a run has done as many bytes as it could.
func Behind(s plan.Spread, done int64, left Load) int {
	if done <= 0 || left.Bytes <= done {
		return 1
	}
	return int(min(int64(s.Workers), MaxCount, int64(left.Parts), leastPart*left.Bytes/done))
}
