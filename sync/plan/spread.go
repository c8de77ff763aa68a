package plan

import (
	"fmt"
	"time"
)

// Spread lets a call divide work that is too much for it into shares, which other workers take.
type Spread struct {
	// Workers is how many may work on one table at once. Below two, nothing is spread.
	Workers int
	// Above is the bytes that are too many. Zero means what a worker usually does before the context's deadline.
	// A call that runs out of time goes by its own pace instead.
	Above int64
}

// Underway is the error of a call whose work is spread. It also matches sync.ErrUnfinished:
// once the shares are over, the same call does what is left.
type Underway struct {
	// Wanted is how many workers the caller is to start. It is zero if another call has seen to that.
	Wanted int
	// Over is how many of the Shares need no more work.
	Shares, Over int
	Began        time.Time
}

func (u *Underway) Error() string {
	return fmt.Sprintf("its work is spread, and %d of %d shares are over", u.Over, u.Shares)
}
