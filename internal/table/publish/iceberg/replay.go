package iceberg

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/materialize"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/refusal"
)

// A run that catches up gives each commit a snapshot, from the newest back, within these
// limits. The commits before them share one, since each snapshot writes its own manifests.
const (
	maxSteps       = 20
	maxStepChanges = 1000
)

// replay turns new commits into snapshots.
type replay struct {
	*generation
	version *version
	steps   []*step
	// live has each file that the commits touch, for as long as it is live.
	live map[manifests.ID]*listing
	// mapped holds the paths of the copies that the commits' files are mapped to.
	mapped map[string]bool
	// files is how many data files the last snapshot has.
	files            int
	splitsForOneFile bool
	odd              oddPath
}

// listing is how a snapshot lists a file.
type listing struct {
	file
	// vector is a vectorName, and deletesURL that of its position deletes.
	vector, deletesURL string
}

// plan adds the snapshots to the ledger. Their manifests are left to build.
func (r *replay) plan(ctx context.Context, copies *materialize.Copies, changes *deltalog.Changes) error {
	files, err := r.place(changes.Files)
	if err != nil {
		return err
	}
	if err := r.lookUp(ctx, copies, files); err != nil {
		return err
	}
	total, _, _ := r.version.Data.Totals()
	r.files = int(total) - len(r.live)
	r.splitsForOneFile = len(files) == 1 && r.version.Data.Splits(files[0].key)

	next := 0
	for _, commit := range r.snapshotCommits(changes) {
		s := &step{commit: commit, before: map[manifests.ID]*listing{}, after: map[manifests.ID]*listing{}}
		for ; next < len(files) && changes.Files[next].Version <= commit.Version; next++ {
			if err := r.apply(s, files[next], changes.Files[next].Removed); err != nil {
				return err
			}
		}
		r.steps = append(r.steps, s)
	}
	r.files += len(r.live)

	if err := r.mapNewFiles(ctx, copies, materialize.Added(changes)); err != nil {
		return err
	}
	for _, s := range r.steps {
		r.addSnapshot(s)
	}
	for _, l := range r.live {
		if l.copyURL != "" && !r.mapped[r.folder.path(l.copyURL)] {
			copies.Keep(r.job.Entry.Relative(l.copyURL))
		}
	}
	return nil
}

func (r *replay) place(changes []deltalog.FileChange) ([]file, error) {
	files := make([]file, len(changes))
	for i, change := range changes {
		if change.Unplaced {
			return nil, plan.NeedFull("a remove does not say its partition")
		}
		values, key, err := r.version.place(change.Partition)
		if err != nil {
			return nil, plan.NeedFull("a partition value cannot be published")
		}
		files[i] = file{File: change.File, stats: change.Stats, partition: values, key: key.Of(change.Path)}
	}
	return files, nil
}

// lookUp finds how the files are listed now. It looks for added ones too, since a writer may add a live file again.
func (r *replay) lookUp(ctx context.Context, copies *materialize.Copies, files []file) error {
	ids := make([]manifests.ID, len(files))
	for i := range files {
		ids[i] = files[i].id()
	}
	r.live = map[manifests.ID]*listing{}
	err := r.find(ctx, r.version.Data, ids, func(e manifests.Entry) {
		r.live[e.ID()] = &listing{file: file{copyURL: e.Copy}}
		copies.Found(manifests.PathOf(r.job.Entry.Root, e.URL))
	})
	if err != nil {
		return err
	}
	return r.find(ctx, r.version.Deletes, slices.Collect(maps.Keys(r.live)), func(e manifests.Entry) {
		r.live[e.ID()].vector, r.live[e.ID()].deletesURL = vectorOf(e.URL), e.URL
	})
}

// find calls found, on one goroutine at a time, for each of the files that the set lists.
func (r *replay) find(ctx context.Context, set manifests.Set, ids []manifests.ID, found func(manifests.Entry)) error {
	if len(set) == 0 {
		return nil
	}
	wanted, covering := map[manifests.ID]bool{}, map[int]bool{}
	for _, id := range ids {
		wanted[id], covering[set.Find(id.Key)] = true, true
	}
	indexes := slices.Sorted(maps.Keys(covering))
	var mu sync.Mutex
	return pace.Parallel(ctx, len(indexes), maxOpenManifests, func(i int) error {
		entries, err := r.version.manifests.ReadToEdit(ctx, set[indexes[i]])
		mu.Lock()
		defer mu.Unlock()
		for _, e := range entries {
			if wanted[e.ID()] {
				found(e)
			}
		}
		return err
	})
}

// snapshotCommits returns the commits that get a snapshot. The newest always does.
func (r *replay) snapshotCommits(changes *deltalog.Changes) []deltalog.CommitTime {
	commits, keep := changes.Commits, r.version.keep
	first := max(0, len(commits)-min(maxSteps, keep.Snapshots))
	for ; first < len(commits)-1; first++ {
		tooMany := len(changes.Files) > maxStepChanges &&
			changes.Files[len(changes.Files)-maxStepChanges-1].Version > commits[first].Version
		if !tooMany && !keep.Expires(commits[first+1].Time) {
			break
		}
	}
	return commits[first:]
}

// apply follows one add or remove, and asks for a full run unless it fits what is listed.
func (r *replay) apply(s *step, f file, removed bool) error {
	id, vector := f.id(), vectorName(f.DeletionVector)
	was := r.live[id]
	switch {
	case removed && (was == nil || was.vector != vector):
		return plan.NeedFull("no manifest lists the removed file %s", f.Path)
	case was != nil && was.vector != vector:
		return plan.NeedFull("%s is added while it is live with another deletion vector", f.Path)
	}
	if _, seen := s.before[id]; !seen {
		s.before[id] = was
	}
	delete(r.live, id)
	if !removed {
		r.live[id] = &listing{file: f, vector: vector}
	}
	s.after[id] = r.live[id]
	return nil
}

// mapNewFiles finds copies for the files that a snapshot has and its parent lacks, where they need them, or refuses.
func (r *replay) mapNewFiles(ctx context.Context, copies *materialize.Copies, scope materialize.Scope) error {
	var added []*listing
	var files []deltalog.File
	for _, s := range r.steps {
		for _, id := range s.ids() {
			if l := s.after[id]; l != nil && s.before[id] == nil {
				added, files = append(added, l), append(files, l.File)
				r.odd.note(l.Path)
			}
		}
	}
	if len(files) == 0 {
		return nil
	}
	err := copies.Mapper(r.version.head, r.version.schema).Map(ctx, []materialize.Partition{{Files: files}}, scope)
	if _, refused := refusal.FromError(err); refused && len(r.steps) > 1 {
		// The file at fault may be gone from the newest version.
		return plan.NeedFull("one of the new versions cannot be published")
	}
	r.mapped = map[string]bool{}
	for i, l := range added {
		l.copyURL = r.copyURL(l.File, files[i])
		r.mapped[r.folder.path(l.copyURL)] = true
	}
	return err
}
