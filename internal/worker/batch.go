package worker

import (
	"sync/atomic"

	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/sync/plan"
)

// tables is what a batch asks of each table that it names.
type tables struct {
	byURL map[string]*table
	*Room
}

// table is synced at most once in a batch, by whichever message gets to it first.
type table struct {
	url  string
	full bool
	// covering is the highest version that the events name, unless a task wants
	// whatever is newest.
	covering *int64
	// announced says that a commit's event named the table.
	announced bool

	claimed atomic.Bool
	// ended is closed once result is set.
	ended  chan struct{}
	result syncResult
}

func newTables(room *Room, messages []event.Message) tables {
	all := tables{byURL: map[string]*table{}, Room: room}
	for _, message := range messages {
		for _, task := range message.Tasks {
			if task.Kind == event.Sync {
				all.add(task.URL, task)
				all.add(task.Alternative, task)
			}
		}
	}
	return all
}

func (all tables) add(url string, task event.Task) {
	t := all.byURL[url]
	switch {
	case url == "":
		return
	case t == nil:
		t = &table{url: url, covering: task.Version, ended: make(chan struct{})}
		all.byURL[url] = t
	case task.Version == nil || t.covering != nil && *task.Version > *t.covering:
		t.covering = task.Version
	}
	t.full = t.full || task.Full
	t.announced = t.announced || task.Version != nil
}

// syncResult is how a table's syncs went.
type syncResult struct {
	// plan is that of a sync that got as far as having one.
	plan *plan.Plan
	// err is nil where there is nothing to try again, as after a refusal.
	err error
}

// add takes in one sync. The first failure outranks an error that only postpones.
func (r *syncResult) add(planned *plan.Plan, err error) {
	if planned != nil {
		r.plan = planned
	}
	if err != nil && (r.err == nil || postpones(r.err)) {
		r.err = err
	}
}

// mayBeNew reports whether there is a table, and no sign that it was published before.
func (r syncResult) mayBeNew() bool {
	if r.plan == nil {
		return r.err != nil && !postpones(r.err)
	}
	return r.plan.PreviousVersion == plan.NoVersion
}

func (r syncResult) has(version int64) bool { return r.plan != nil && r.plan.Version >= version }

// published reports whether the version was new to the sync.
func (r syncResult) published(version int64) bool {
	return r.has(version) && r.plan.Mode != plan.Idle && r.plan.PreviousVersion < version
}

// errorOfAmbiguousKey returns the error of whichever reading of a key the commit belongs to.
func errorOfAmbiguousKey(first, second syncResult, version int64) error {
	switch {
	case second.published(version), first.err == nil && !first.has(version):
		return second.err
	case postpones(second.err) && first.err == nil:
		return second.err
	case first.err != nil && !postpones(first.err) && second.has(version):
		return second.err // The wrong reading may lie where the role cannot read.
	}
	return first.err
}
