// Package commit adds a version to a table's log, beside other writers.
//
// A commit is one conditional put of the next version, or a claim on it in DynamoDB.
// Either is safe only if every writer does the same, which CheckWriters looks for.
package commit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync/plan"
)

// maxAttempts is how many versions other writers may take first.
const maxAttempts = 25

var (
	// ErrConflict means that another writer's commit stood in the way, and nothing was committed.
	ErrConflict = errors.New("another writer changed the table meanwhile, so nothing was committed")
	// ErrUnsure means that the commit may have landed, or may yet. Its files must stay.
	ErrUnsure = errors.New("the commit may or may not have been made")
)

// Change is the content of a commit. Under row tracking, Write gives its new files their
// row ids, and takes it that every copied row has its old id stored.
type Change struct {
	// Operation, Parameters, Metrics and Tags go into commitInfo.
	Operation                 string
	Parameters, Metrics, Tags map[string]string

	Metadata *deltalog.MetadataAction
	Domains  []deltalog.Domain
	Removes  []deltalog.Remove
	Adds     []deltalog.Add
}

// Resolve sees a commit that came in between. It may edit the change, or stop it with an error.
// It never sees one that has a protocol or metadata, which is always a conflict.
type Resolve func(theirs *deltalog.Actions, ours *Change) error

// Options says how to commit beside others.
type Options struct {
	// WritersStopped is the user's word that no unsafe writer is running.
	WritersStopped bool
	// Resolve may be nil, which makes every other commit a conflict.
	Resolve Resolve
	// Prepare, if set, comes before each try. It may edit the change, or stop it with an error.
	Prepare func(context.Context, *Change) error
}

// Write commits a change that was planned on t.State, and returns its version.
// With any error but ErrUnsure, nothing was committed.
func Write(ctx context.Context, t *upkeep.Table, c *Change, o Options) (int64, error) {
	t.Pace.Report("committing", 0, 0)
	timed, err := features.InCommitTimestamps(t.State.Head)
	if err != nil {
		return 0, err
	}
	ids, err := newRowIDs(t)
	if err != nil {
		return 0, err
	}
	var store logStore = conditionalStore{t}
	if hasLogTable(t) {
		store, err = survey(ctx, t, o.WritersStopped)
		if err != nil {
			return 0, err
		}
	}
	w := &writer{Table: t, store: store, change: c, options: o, timed: timed, rowIDs: ids, newest: t.State.Mark}
	tries := 0
	for ; tries < maxAttempts+min(w.ownCommits, share.MaxCount); tries++ {
		won, err := w.attempt(ctx)
		if err != nil {
			return 0, err
		}
		if won {
			return w.newest.Version + 1, nil
		}
	}
	return 0, conflict("others took the next version %d times", tries)
}

func conflict(format string, args ...any) error {
	return fmt.Errorf("%w (%s); try again", ErrConflict, fmt.Sprintf(format, args...))
}

type writer struct {
	*upkeep.Table
	store   logStore
	change  *Change
	options Options
	// timed is set if the table has in-commit timestamps.
	timed  bool
	rowIDs *rowIDs
	// newest is the last version that the change has been held against.
	newest deltalog.Mark
	// ownCommits counts those since that are deltasync's. Each may be another share's, which commits only once.
	ownCommits int
}

func (w *writer) attempt(ctx context.Context) (won bool, err error) {
	if w.options.Prepare != nil {
		err = w.options.Prepare(ctx, w.change)
		if err != nil {
			return false, err
		}
	}
	err = w.catchUp(ctx)
	if err != nil {
		return false, err
	}
	change, err := w.rowIDs.assign(*w.change, w.newest.Version+1)
	if err != nil {
		return false, err
	}
	info := newInfo(change, w.State.Version, time.Now())
	if w.timed {
		previous, err := w.newestTime(ctx)
		if err != nil {
			return false, err
		}
		info.InCommitTimestamp = max(info.Timestamp, previous.UnixMilli()+1)
	}
	body, err := encode(info, change)
	if err != nil {
		return false, err
	}
	return w.store.write(ctx, w.newest.Version+1, body)
}

// catchUp holds the change against the commits that have come since. It lists even
// the first time, since the next version is also free if it has been cleaned up, or
// if the table has been deleted.
func (w *writer) catchUp(ctx context.Context) error {
	tail, err := w.Log.Tail(ctx, w.newest)
	if errors.Is(err, deltalog.ErrDiverged) {
		return conflict("%v", err)
	}
	if err != nil {
		return err
	}
	for theirs, err := range w.Log.ReadCommits(ctx, tail.Commits) {
		if err != nil {
			return err
		}
		if theirs.Info.EngineInfo == engine {
			w.ownCommits++
		}
		err = w.resolve(ctx, theirs)
		if err != nil {
			return err
		}
	}
	w.newest = tail.Newest
	return nil
}

func (w *writer) resolve(ctx context.Context, theirs *deltalog.Actions) error {
	if guarded(w.Table, w.options.WritersStopped) {
		if err := w.store.admit(ctx, theirs); err != nil {
			return err
		}
	}
	switch {
	case theirs.Protocol != nil || theirs.Metadata != nil:
		return conflict("version %d changed its schema, properties or protocol", theirs.Version)
	case w.options.Resolve == nil:
		return conflict("it committed version %d", theirs.Version)
	}
	if err := w.rowIDs.follow(theirs.Domains); err != nil {
		return err
	}
	return w.options.Resolve(theirs, w.change)
}

func (w *writer) newestTime(ctx context.Context) (time.Time, error) {
	commits, err := w.Log.ReadInfos(ctx, w.newest.Version, w.newest.Version)
	if err != nil {
		return time.Time{}, err
	}
	if len(commits) == 0 {
		reason := fmt.Sprintf("commit %d is gone, and the next must have a later timestamp", w.newest.Version)
		return time.Time{}, w.Refuse(plan.DamagedLog, reason, "restore that commit")
	}
	return commits[0].Time, nil
}
