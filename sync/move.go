package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/confine"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/lease"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
)

// Move points the catalog table that the target names, which was published for the Delta table
// at from, at the same Delta table in its new folder. The catalog table is updated in place, so
// it keeps its grants. It moves no data, and the old folder may or may not still be there.
//
// If the new folder has a live table under another name, that one is dropped afterwards, or
// handed back if a person may have made it. If the call is cut short, the same call finishes it.
func (s *Syncer) Move(ctx context.Context, from, table string, o Options) (Transfer, error) {
	asked := o
	return forTable(table, o, func(root string, o Options) (Transfer, error) {
		from, err := deltalog.ParseLocation(from)
		if err != nil {
			return Transfer{}, invalid("%v", err)
		}
		moving, marker, err := s.findMoving(ctx, from, root, o.Target)
		if err != nil {
			return Transfer{}, err
		}
		old, last, err := s.statesBeforeMove(ctx, moving, root)
		if err != nil {
			return Transfer{}, err
		}
		asked.Target, asked.Version = moving.Target, marker.Pin
		t, err := s.newTransfer(ctx, root, asked, last.Policy)
		if err != nil {
			return Transfer{}, err
		}
		t.movedFrom, t.made = from, last.Made
		if old.ETag == "" || o.DryRun || marker.Location == root {
			return t.run(ctx)
		}
		return t.runHolding(ctx, old)
	})
}

// findMoving returns the entry, in its old folder, whose catalog table the target names.
func (s *Syncer) findMoving(ctx context.Context, from, to string, t Target) (entry.Entry, catalogtable.Marker, error) {
	editor := &catalogtable.Editor{Entry: entry.Entry{Root: from, Target: entry.Merge(t, entry.Default(from))}}
	e := editor.Entry
	if e.Target.Catalog == File {
		return e, catalogtable.Marker{}, invalid("a file catalog moves with its table; sync the new folder")
	}
	current, err := s.readWith(ctx, editor)
	if err != nil {
		return e, catalogtable.Marker{}, err
	}
	if current == nil {
		return e, catalogtable.Marker{}, invalid("there is no table %s to move; %s", e.Name(), checkTheName)
	}
	marker := catalogtable.MarkerOf(current)
	if marker.Location != from && marker.Location != to {
		reason := fmt.Sprintf("%s is not deltasync's table for %s", e.Name(), from)
		return e, marker, refusal.New(NotOurs, reason, checkTheName)
	}
	e.Role, e.Target.Format = marker.Role, marker.Format
	return e, marker, s.checkArrived(ctx, e, marker, to)
}

// checkArrived refuses a folder that would give readers other rows than they have now, or older ones.
func (s *Syncer) checkArrived(ctx context.Context, e entry.Entry, marker catalogtable.Marker, to string) error {
	arrived, err := deltalog.New(s.Store, to).Snapshot(ctx, deltalog.Latest, 0)
	if err != nil {
		return refusal.Or(err)
	}
	if arrived.Metadata.ID != marker.TableID {
		reason := fmt.Sprintf("this is not the Delta table that %s serves: its id is %s, not %s",
			e.Name(), arrived.Metadata.ID, marker.TableID)
		return refusal.New(NotOurs, reason, "copy the whole folder, with its _delta_log")
	}
	if marker.Location == to {
		return nil
	}
	left, err := deltalog.New(s.Store, e.Root).Newest(ctx)
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return fmt.Errorf("reading %s: %w", e.Root, err)
	case left.Version > arrived.Version:
		reason := fmt.Sprintf("its log ends at version %d, and that of %s at %d", arrived.Version, e.Root, left.Version)
		return refusal.New(NotOurs, reason, "stop the writers, and copy the folder again")
	}
	return s.checkCopied(ctx, e.Root, to)
}

// checkCopied refuses a copy that is under way or was cut short. Tools copy the log first, since "_" sorts early.
func (s *Syncer) checkCopied(ctx context.Context, from, to string) error {
	snapshot, err := deltalog.New(s.Store, to).Snapshot(ctx, deltalog.Latest, deltalog.Files)
	if err != nil {
		return refusal.Or(err)
	}
	var paths []string
	for file := range snapshot.LiveFiles() {
		paths = append(paths, file.Path)
	}
	missing, err := source.Missing(ctx, s.Store, to, paths, pace.New(nil))
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool {
		_, isMissing := slices.BinarySearch(missing, deltalog.URL(to, path))
		return !isMissing
	})
	// A file that the old folder lacks too is no reason to stay there.
	lost, err := source.Missing(ctx, s.Store, from, paths, pace.New(nil))
	if err != nil || len(lost) == len(missing) {
		return err
	}
	reason := fmt.Sprintf("it lacks %s that %s has", plan.Count(len(missing)-len(lost), "data file"), from)
	return refusal.New(NotOurs, reason, "finish copying the folder, and keep the old one until then")
}

// isAbsent also goes for a bucket that was deleted after its tables had moved.
func isAbsent(err error) bool {
	return errors.Is(err, deltalog.ErrNotATable) || awserr.Code(err) == "NoSuchBucket"
}

// statesBeforeMove returns the state in the old folder, and the last one known: that, or its copy in the new folder.
func (s *Syncer) statesBeforeMove(ctx context.Context, e entry.Entry, to string) (old, last *state.Stored, err error) {
	old, err = state.Load(ctx, s.Store, e)
	if isAbsent(err) {
		old, err = &state.Stored{Entry: e}, nil
	}
	if err != nil || old.Target != nil {
		return old, old, err
	}
	last, err = state.Load(ctx, relocated{s.Store, e.Root, to}, e)
	return old, last, err
}

// relocated reads the objects of one folder from another.
type relocated struct {
	store    storage.Getter
	from, to string
}

func (r relocated) Get(ctx context.Context, url string) (*storage.Object, error) {
	return r.store.Get(ctx, r.to+strings.TrimPrefix(url, r.from))
}

// runHolding holds the old folder's lease too, so that no sync there points a partition back at it.
func (t *transfer) runHolding(ctx context.Context, old *state.Stored) (Transfer, error) {
	if old.Lease.Active() {
		return Transfer{}, ErrBusy
	}
	held := lease.New(confine.Store(t.syncer.Store, old.Entry.Root), old)
	defer held.Stop()
	ctx, err := held.Acquire(ctx, old.State)
	if errors.Is(err, lease.ErrRaced) {
		return Transfer{}, ErrBusy
	}
	if err != nil {
		return Transfer{}, err
	}
	done, err := t.run(ctx)
	// If the move stopped half-way, the next sync of the old folder has to compare everything.
	next := old.State
	next.Dirty = true
	_ = held.Release(ctx, next) // At worst the lease runs out by itself.
	return done, err
}
