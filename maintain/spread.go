package maintain

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// boardFormat numbers the layout of optimize.json.
const boardFormat = 1

// OptimizeShare does one share of the work that Optimize has spread, or as much of it as there is time for, in a
// commit of its own. The result is nil if no share was free, and in a dry run. Wanted says that one is free now.
func (m *Maintainer) OptimizeShare(
	ctx context.Context, table string, o OptimizeOptions,
) (result *OptimizeResult, wanted bool, err error) {
	if o.DryRun {
		return nil, false, nil
	}
	wanted, err = forTable(table, func(root string) (bool, error) {
		var began atomic.Pointer[time.Time]
		read := func(ctx context.Context) (*share.Board, func(context.Context, *share.Board) error, error) {
			stored := &storedBoard{store: m.Store, root: root}
			err := stored.load(ctx)
			if stored.Board != nil {
				began.Store(&stored.Board.Began)
			}
			return stored.Board, stored.save, err
		}
		return share.Work(ctx, read, func(ctx context.Context, c *share.Claim) (more bool, err error) {
			result, err = m.optimizeUntilCommitted(ctx, root, o, division{share: c.Share, sharedAt: *began.Load()})
			if errors.Is(err, sync.ErrUnfinished) {
				err = nil
			}
			return result != nil && result.Advanced() && result.Remaining > 0, err
		})
	})
	return result, wanted, err
}

// division is how a run of optimize stands to other workers. The zero value works alone.
type division struct {
	// share is set for a worker.
	share share.Share
	// sharedAt is when its board was made.
	sharedAt time.Time
	// board is set for a run that may spread its work.
	board  *storedBoard
	limits plan.Spread
}

func (d division) isShare() bool { return d.share.Count > 0 }

// optimizeOrSpread waits for any workers, whoever called them, and leaves its work to others if that is too much.
func (m *Maintainer) optimizeOrSpread(ctx context.Context, root string, o OptimizeOptions) (*OptimizeResult, error) {
	d := division{board: &storedBoard{store: m.Store, root: root}, limits: o.Spread}
	if err := d.board.await(ctx); err != nil {
		return nil, err
	}
	return m.optimizeUntilCommitted(ctx, root, o, d)
}

// spreadAhead has a run do what it can alone once workers have had their turn. So the work ends even if none comes.
func (d division) spreadAhead(ctx context.Context, version int64, work share.Load) error {
	if d.board == nil || d.board.hadTurn {
		return nil
	}
	return d.board.open(ctx, version, share.Ahead(ctx, d.limits, work))
}

func (d division) spreadBehind(ctx context.Context, version int64, done *optimize.Result) error {
	if d.board == nil {
		return nil
	}
	return d.board.open(ctx, version, share.Behind(d.limits, done.Done, done.Left))
}

// isToFollow has what is published follow the commits of all shares at once, in the run that comes after them.
func (d division) isToFollow(r *OptimizeResult) bool {
	return r.Committed != nil && !d.isShare() || d.board != nil && d.board.hadTurn
}

// storedBoard is the content of optimize.json, which exists only while a table's optimize is spread.
type storedBoard struct {
	Format int `json:"format"`
	// Writer differs for every put, so that no ETag comes back and a writer can recognise a put of its own.
	Writer string       `json:"writer"`
	Board  *share.Board `json:"board"`

	store      storage.Store
	root, etag string
	// hadTurn says that this call has found a board that is no longer active.
	hadTurn bool
}

func (s *storedBoard) url() string { return s.root + "/" + layout.Own + "/optimize.json" }

// load takes a damaged board for one that is over.
func (s *storedBoard) load(ctx context.Context) error {
	s.Board, s.etag = nil, ""
	body, object, err := storage.ReadAll(ctx, s.store, s.url())
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	s.etag = object.ETag
	err = json.Unmarshal(body, s)
	if s.Format > boardFormat {
		return refusal.Newer(s.url(), s.Format, boardFormat)
	}
	if s.Board = s.Board.Bounded(object.Modified); err != nil {
		s.Board = nil
	}
	return nil
}

func (s *storedBoard) save(ctx context.Context, board *share.Board) error {
	s.Format, s.Writer, s.Board = boardFormat, rand.Text(), board
	body, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	_, err = s.store.Put(ctx, s.url(), append(body, '\n'), storage.PutOptions{IfMatch: s.etag, IfAbsent: s.etag == ""})
	return err
}

// await gives a *plan.Underway while there is an active board, and deletes any other.
func (s *storedBoard) await(ctx context.Context) error {
	if err := s.load(ctx); err != nil || s.etag == "" {
		return err
	}
	if s.Board.Active() {
		return s.Board.Awaited()
	}
	err := s.store.Delete(ctx, []storage.Info{{URL: s.url(), ETag: s.etag}})
	if errors.Is(err, storage.ErrConflict) {
		return s.await(ctx) // A worker has come after all.
	}
	s.etag, s.hadTurn = "", true
	return err
}

// open stores a new board and gives a *plan.Underway, unless the run is to go on alone.
func (s *storedBoard) open(ctx context.Context, version int64, count int) error {
	if count < 2 {
		return nil
	}
	board := share.NewBoard(version, count)
	s.etag = ""
	err := s.save(ctx, board)
	if errors.Is(err, storage.ErrConflict) {
		// The other writer may be this put's first try.
		ours := s.Writer
		if err = s.await(ctx); s.Writer != ours || s.Board == nil {
			return err
		}
		err = nil
	}
	if err != nil {
		return err
	}
	return board.Opened()
}

func isUnderway(err error) bool {
	_, is := errors.AsType[*plan.Underway](err)
	return is
}
