package sync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deltasync/deltasync/internal/table/confine"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// noticeSlack lets the workers that share a merge go by the notice of the run that called them.
const noticeSlack = 15 * time.Minute

// Merging is the entry of a table that can list merged copies. Package maintain makes those, and no other
// caller needs this. A merge holds no lease, so commits are published all the while.
type Merging struct {
	// Seen is the entry's state after the last call.
	Seen *state.Stored

	syncer  *Syncer
	options Options
	// id names the merge's notice, once it has one.
	id string
}

// Merging finds the entry of the table at a URL. If there is none, it returns the nearest thing with a *Refusal.
// Of the options it uses Wait and Progress.
func (s *Syncer) Merging(ctx context.Context, root string, o Options) (*Merging, error) {
	entries, err := s.resolver(root).All(ctx)
	if err != nil {
		return nil, err
	}
	m := &Merging{Seen: slices.MaxFunc(entries, func(a, b *state.Stored) int { return fitness(a) - fitness(b) })}
	m.syncer, m.options = s, Options{Wait: o.Wait, Progress: o.Progress, Grace: forEver}
	return m, m.check()
}

// fitness is highest for an entry that can list merged copies, and lowest for one that follows no log.
func fitness(e *state.Stored) int {
	if e.Target == nil || e.Entry.Pinned {
		return 0
	}
	if format, _ := formatOf(*e.Target); !format.MergedCopies {
		return 1
	}
	return 2
}

func notMergeable(reason, remedy string) error { return refusal.New(plan.NotMergeable, reason, remedy) }

func (m *Merging) check() error {
	s, name := m.Seen, m.Seen.Entry.Name()
	if s.Target == nil {
		return notMergeable("it is not published, and only manifests list merged copies", "sync it first")
	}
	switch format, _ := formatOf(*s.Target); {
	case !format.MergedCopies:
		reason := fmt.Sprintf("%s has the %s format, and only the %s format lists merged copies",
			name, s.Target.Format, DefaultFormat)
		return notMergeable(reason, "leave out --copies, and optimize the table itself")
	case s.Policy.NoCopies:
		return notMergeable(fmt.Sprintf("%s was synced with --materialize=false, which allows no copies", name),
			"sync it with --materialize")
	case s.Published != nil && format.WrittenByOthers(s.Entry, *s.Published):
		return notMergeable("Spark's hook writes its manifests too, and would list the small files at each commit",
			"set the table property delta.compatibility.symlinkFormatManifest.enabled to false, and sync it")
	}
	return nil
}

// Folder returns the folder to store merged copies in. Its store can change only deltasync's own folders.
func (m *Merging) Folder() *copies.Folder { return m.folderOf(m.Seen.Entry) }

func (m *Merging) folderOf(e entry.Entry) *copies.Folder {
	store := confine.Store(m.syncer.Store, e.Root)
	return &copies.Folder{Store: store, Entry: e, Pace: pace.New(m.options.Progress), ByPartition: true}
}

// CatchUp syncs the entry, so that each file which engines misread has its copy.
func (m *Merging) CatchUp(ctx context.Context) (*plan.Plan, error) { return m.sync(ctx, mergeNews{}) }

// Announce has the state note that a merge may store copies until a time. Until then no sync aborts an
// upload, and afterwards one compares everything, so that a merge which dies leaves nothing behind.
func (m *Merging) Announce(ctx context.Context, until time.Time) error {
	m.id = rand.Text()
	_, err := m.sync(ctx, mergeNews{id: m.id, until: until.Add(noticeSlack)})
	return err
}

// List has the manifests list the merged copies that serve, and retires the others.
// Settled says that no request of the merge can still land, so that its notice ends.
func (m *Merging) List(ctx context.Context, settled bool) (*plan.Plan, error) {
	before, news := m.Seen, mergeNews{hasCopies: true}
	if settled {
		news.id = m.id
	}
	p, err := m.sync(ctx, news)
	if m.Seen.Target == nil || m.Seen.Target.Format != before.Target.Format {
		err = errors.Join(err, m.discard(ctx, before))
	}
	return p, err
}

// discard deletes the merged copies that no manifest lists, of an entry that no sync will see to again.
func (m *Merging) discard(ctx context.Context, was *state.Stored) error {
	r, err := m.syncer.newCall(ctx, was.Entry.Root, m.options).newRun(was)
	if err != nil {
		return err
	}
	set, err := m.folderOf(was.Entry).ListInUse(ctx, r.planner.Publisher.Files)
	if err != nil {
		return err
	}
	return set.PlanStrays(nil, time.Now().Add(noticeSlack)).Delete(ctx)
}

// mergeNews is what a merge tells a sync.
type mergeNews struct {
	// id, if set, and until make a notice for the state.
	id    string
	until time.Time
	// hasCopies says that there may be new ones to list.
	hasCopies bool
}

func (o Options) merge() mergeNews {
	if o.Resolved == nil {
		return mergeNews{}
	}
	return o.Resolved.merge
}

func (m *Merging) sync(ctx context.Context, news mergeNews) (*plan.Plan, error) {
	e := m.Seen.Entry
	o := m.options.asLastSynced(m.Seen).at(e)
	o.Resolved.unasked, o.Resolved.merge = true, news
	p, syncErr := m.syncer.Sync(ctx, e.Root, o)
	syncErr = errors.Unwrap(syncErr) // The caller names the table.
	seen, err := m.syncer.resolver(e.Root).Open(ctx, e)
	if err == nil {
		m.Seen = seen
		err = m.check()
	}
	if syncErr != nil {
		return p, syncErr
	}
	return p, err
}
