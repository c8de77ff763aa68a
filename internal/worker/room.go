package worker

import (
	"context"
	gosync "sync"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/sync"
)

// maxFullTables spares memory, since every full run holds a snapshot.
const maxFullTables = 3

// Room bounds the syncs of the batches that share it. They take a table one at a time, since a sync
// reads before it takes the lease, and so several could each hold a snapshot of one table.
type Room struct {
	pool *lake.Pool

	mutex  gosync.Mutex
	visits map[string]visit
}

// visit is the sync that has a table.
type visit struct {
	began time.Time
	ended chan struct{}
}

// NewRoom returns a room for so many tables at once.
func NewRoom(tables int) *Room {
	return &Room{pool: lake.NewPool(tables, maxFullTables), visits: map[string]visit{}}
}

// enter waits a while for a table. Its error is sync.ErrBusy.
func (r *Room) enter(ctx context.Context, url string, wait time.Duration) (leave func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	mine := visit{time.Now(), make(chan struct{})}
	for {
		r.mutex.Lock()
		other, taken := r.visits[url]
		if !taken {
			r.visits[url] = mine
		}
		r.mutex.Unlock()
		if !taken {
			return func() { r.leave(url) }, nil
		}
		select {
		case <-other.ended:
		case <-ctx.Done():
			return nil, sync.ErrBusy
		}
	}
}

func (r *Room) leave(url string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	close(r.visits[url].ended)
	delete(r.visits, url)
}

// Stuck returns the tables whose syncs have run for longer than some time.
func (r *Room) Stuck(longerThan time.Duration) (urls []string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for url, v := range r.visits {
		if time.Since(v.began) > longerThan {
			urls = append(urls, url)
		}
	}
	return urls
}
