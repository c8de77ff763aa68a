package iceberg

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/journal"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/internal/table/state"
)

// rebuild writes those manifests of a version that are not right as they are.
type rebuild struct {
	*generation
	version       *version
	data, deletes *manifests.Rebuild
	partitions    map[string]partition
	copies        map[manifests.ID]string
	// migration is nil unless the ledger is of an earlier format.
	migration *migration
	// reused is the position deletes that exist and are right, as a manifests.Entry by its ID.
	reused sync.Map

	heading   journal.Heading
	inherited inherited
	progress  *progress
	// cutShort says that a file was passed over for lack of time.
	cutShort atomic.Bool

	// live is the paths of the manifests and deletes that stay, and dropped those of all objects that do not.
	live, dropped []string
	liveCopies    map[string]bool
}

func (p publisher) planRebuild(v *version, was *listed, want *desired) *rebuild {
	was.discardStaleBounds(v, want)
	r := &rebuild{
		version: v, partitions: want.partitions, copies: want.copies, liveCopies: map[string]bool{},
		data:    manifests.PlanRebuild(v.Data, was.dataDigests, want.data),
		deletes: manifests.PlanRebuild(v.Deletes, was.deleteDigests, want.deletes),
	}
	r.live = p.pathsOf(slices.Concat(r.data.Kept, r.deletes.Kept))
	r.dropped = p.pathsOf(slices.Concat(r.data.Stale, r.deletes.Stale))
	for id, e := range was.deletes {
		if vectorOf(e.URL) == want.vectors[id] && e.Copy == want.copies[id] {
			r.live = append(r.live, p.folder.path(e.URL))
			r.reused.Store(id, e)
		} else {
			r.dropped = append(r.dropped, p.folder.path(e.URL))
		}
	}
	for id, url := range want.copies {
		r.liveCopies[p.folder.path(url)] = true
		r.data.NoteCopy(id, url)
		if want.vectors[id] != "" {
			r.deletes.NoteCopy(id, url)
		}
	}
	for _, url := range was.copyURLs {
		if path := p.folder.path(url); !r.liveCopies[path] {
			r.dropped = append(r.dropped, path)
		}
	}
	return r
}

func (r *rebuild) hasDrafts() bool { return r.data.HasDrafts() || r.deletes.HasDrafts() }

// writeWithJournal stores the generation, or else notes how far it came. It returns the paths of the journal's pages.
func (r *rebuild) writeWithJournal(ctx context.Context, reached func(string)) (pages []string, _ error) {
	r.progress = &progress{generation: r.generation, journal: journal.New(r.heading), reached: reached}
	if err := r.write(ctx, r.build); err != nil {
		return nil, r.progress.stop(ctx, err)
	}
	return r.progress.pages, nil
}

// isLate reports whether to start no more work. Once it has said so, the pass is incomplete.
func (r *rebuild) isLate() bool {
	if r.run.Pace.Late() {
		r.cutShort.Store(true)
	}
	return r.cutShort.Load()
}

// build reads the version again, as a stream with its statistics, which would not fit in memory.
func (r *rebuild) build(ctx context.Context) error {
	snapshot := r.ledger.Current().Snapshot
	r.data.Start(r.version.manifests, spec.Data, snapshot, r, r.progress.noteManifest)
	r.deletes.Start(r.version.manifests, spec.PositionDeletes, snapshot, r, r.progress.noteManifest)
	for r.hasDrafts() {
		if r.isLate() {
			return pace.ErrUnfinished
		}
		if err := r.replay(ctx, snapshot); err != nil {
			return err
		}
		if r.cutShort.Load() {
			return pace.ErrUnfinished
		}
		if err := cmp.Or(r.data.EndPass(), r.deletes.EndPass()); err != nil {
			return err
		}
	}
	r.ledger.Data, r.ledger.Deletes = r.data.Set(), r.deletes.Set()
	if r.migration != nil {
		if err := r.migration.write(r.generation); err != nil {
			return err
		}
	}
	return r.markChanges(ctx)
}

// markChanges keeps readers of changes from taking the files of the new manifests for new rows,
// where those replace others. The snapshot may be one that was published before.
func (r *rebuild) markChanges(ctx context.Context) error {
	s := r.ledger.Current()
	if len(r.data.Stale) > 0 && s.ParentID != nil || r.deletes.Changes() {
		s.Relabel(spec.Overwrite)
	}
	if s.ParentID == nil {
		return nil
	}
	var stale []spec.Manifest
	for _, m := range slices.Concat(r.data.Stale, r.deletes.Stale) {
		stale = append(stale, m.Manifest)
	}
	disturbed, err := partitionsOf(ctx, r.version.manifests, stale)
	if err != nil {
		return err
	}
	tripwire, err := r.putTripwire(r.version.manifests.Layout, s, disturbed)
	r.ledger.Tripwires = append(r.ledger.Tripwires, tripwire...)
	return err
}

func (r *rebuild) replay(ctx context.Context, snapshot spec.Snapshot) error {
	table, err := r.log.State(ctx, r.version.head.Version)
	if err != nil {
		return err
	}
	if !state.SameMark(table.Mark, r.version.head.Mark) {
		return manifests.ErrOtherFiles
	}

	const batchFiles = 1024
	workers, failed := errgroup.WithContext(ctx)
	workers.SetLimit(runtime.GOMAXPROCS(0))
	batch := make([]file, 0, batchFiles)
	flush := func() {
		files := batch
		batch = make([]file, 0, batchFiles)
		workers.Go(func() (err error) {
			defer panics.AsError(&err)
			return r.addAll(failed, files, snapshot)
		})
	}
	err = table.Replay(failed, deltalog.Visitor{Add: func(add *deltalog.Add) error {
		part, known := r.partitions[partitionName(add.Partition)]
		if !known {
			return manifests.ErrOtherFiles
		}
		batch = append(batch, file{File: add.File, stats: add.Stats, partition: part.values, key: part.key})
		if len(batch) < batchFiles {
			return failed.Err()
		}
		if r.isLate() {
			return pace.ErrUnfinished
		}
		flush()
		return failed.Err()
	}})
	if err == nil {
		flush()
	}
	return cmp.Or(workers.Wait(), err)
}

// addAll lists at once the files that take no request, and the others side by side.
func (r *rebuild) addAll(ctx context.Context, files []file, snapshot spec.Snapshot) error {
	var slow []*file
	for i := range files {
		f := &files[i]
		f.key = f.key.Of(f.Path)
		f.copyURL = r.copies[f.id()]
		if !f.isMeasured() || f.DeletionVector != nil {
			slow = append(slow, f)
		} else if err := r.add(ctx, f, snapshot); err != nil {
			return err
		}
	}
	return pace.Parallel(ctx, len(slow), pace.Workers(r.run.Entry.Root), func(i int) error {
		if r.isLate() {
			return nil // An error would cut off the requests that are under way.
		}
		return r.add(ctx, slow[i], snapshot)
	})
}

func (r *rebuild) add(ctx context.Context, f *file, snapshot spec.Snapshot) error {
	if vectorName(f.DeletionVector) != "" && r.deletes.Needs(f.key) {
		if err := r.addDeletes(ctx, f, snapshot); err != nil {
			return err
		}
	}
	if !r.data.Needs(f.key) {
		return nil
	}
	if err := r.measureOnce(ctx, f); err != nil {
		return err
	}
	return r.data.Add(r.dataEntry(f, r.version.Table, snapshot))
}

func (r *rebuild) addDeletes(ctx context.Context, f *file, snapshot spec.Snapshot) error {
	if e, exists := r.reused.Load(f.id()); exists {
		return r.deletes.Add(e.(manifests.Entry))
	}
	if done, exists := r.inherited.deletes[f.id()]; exists {
		return r.deletes.Add(r.deletesEntry(f, r.folder.url(done.Path), done.Rows, done.Size, snapshot))
	}
	if err := r.measureOnce(ctx, f); err != nil {
		return err
	}
	e, err := r.putDeletes(ctx, f, r.newDeletes(f), snapshot)
	if err != nil {
		return r.ifUnreadable(ctx, r.version, f, err)
	}
	r.reused.Store(f.id(), e) // Its manifest may need another pass.
	subject := journal.About(r.urlOf(f), vectorName(f.DeletionVector))
	done := journal.File{Of: subject, Rows: e.Rows, Size: e.Size, Path: r.folder.path(e.URL)}
	return cmp.Or(r.progress.noteFile(done), r.deletes.Add(e))
}

// measureOnce reads no footer that an earlier run has read.
func (r *rebuild) measureOnce(ctx context.Context, f *file) error {
	if f.isMeasured() {
		return nil
	}
	subject := journal.About(r.urlOf(f))
	if known, exists := r.inherited.footers[subject]; exists {
		f.Size, f.Rows, f.fromFooter = known.size, known.rows, true
		return nil
	}
	if err := r.measure(ctx, f); err != nil {
		return r.ifUnreadable(ctx, r.version, f, err)
	}
	return r.progress.noteFile(journal.File{Of: subject, Rows: f.Rows, Size: f.Size})
}
