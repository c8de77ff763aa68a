package symlink

import (
	"context"
	"maps"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/manifest"
)

// touched is a partition that the new commits add to or remove from.
type touched struct {
	partition
	changes []deltalog.FileChange
	// before is nil if the partition has no manifest.
	before *manifest.Manifest
	// kept is the paths of before that stay.
	kept []string
	// changed has the paths that the changes name, and merged the copies of before that have one as a source.
	changed map[string]bool
	merged  []*copies.Merged
}

// replayChanges reads the manifests of the partitions that the changes touch, and
// fills in want and have for those partitions.
func replayChanges(
	ctx context.Context, run publish.Run, tree manifest.Tree, changes *deltalog.Changes, want *desired, have *observed,
) error {
	partitions, err := groupChanges(run.Entry, want.columns, changes.Files)
	if err != nil {
		return err
	}
	have.partitions, err = readTouched(ctx, run, tree, want.table.Current, partitions)
	if err != nil {
		return err
	}
	if err := checkTouched(have.partitions, partitions); err != nil {
		return err
	}
	err = pace.Parallel(ctx, len(partitions), pace.Workers(run.Entry.Root), func(i int) error {
		return partitions[i].findMerged(ctx, have.copies)
	})
	if err != nil {
		return err
	}
	for _, p := range partitions {
		if err := p.replay(have.copies); err != nil {
			return err
		}
		want.partitions = append(want.partitions, p.partition)
	}
	if err := want.makeListable(ctx, run.Entry, have.copies); err != nil {
		return err
	}

	have.manifests = map[string]foundManifest{}
	for i, p := range partitions {
		files := slices.Grow(want.partitions[i].files(), len(p.kept))
		for _, path := range p.kept {
			files = append(files, deltalog.File{Path: path})
			have.copies.Keep(path)
		}
		want.partitions[i].fileSet = filesOf(files)
		if p.before != nil {
			have.manifests[p.path] = foundManifest{p.before.ETag, describeDifference(p.before.Compare(files)), p.before}
		}
	}
	want.partitions = slices.DeleteFunc(want.partitions, func(p partition) bool { return p.count == 0 && p.name != "" })
	return nil
}

// groupChanges returns the touched partitions in path order.
func groupChanges(e entry.Entry, columns []string, changes []deltalog.FileChange) ([]*touched, error) {
	byPath := map[string]*touched{}
	for _, change := range changes {
		if change.Unplaced {
			return nil, source.NeedFull("a remove does not say its partition")
		}
		p := newPartition(columns, change.Partition)
		if byPath[p.path] == nil {
			if valueProblem(e, p) != "" {
				return nil, source.NeedFull("a partition value cannot be published")
			}
			byPath[p.path] = &touched{partition: p, changed: map[string]bool{}}
		}
		byPath[p.path].changed[change.Path] = true
		byPath[p.path].changes = append(byPath[p.path].changes, change)
	}
	var partitions []*touched
	for _, path := range sortedKeys(byPath) {
		partitions = append(partitions, byPath[path])
	}
	return partitions, nil
}

// readTouched reads the manifests of the touched partitions, and returns those that are in the catalog.
func readTouched(
	ctx context.Context, run publish.Run, tree manifest.Tree, table *catalog.Table, partitions []*touched,
) (registered []catalog.Partition, err error) {
	var paths []string
	var values [][]string
	for _, p := range partitions {
		paths = append(paths, p.path)
		values = append(values, p.values)
	}
	findPartitions := func() (err error) {
		if len(table.PartitionKeys) > 0 {
			registered, err = run.Table.Catalog.FindPartitions(ctx, table.Table, values)
		}
		return err
	}
	read := func() error {
		return readManifests(ctx, run, tree, paths, workers(run.Entry, nil), func(i int, m *manifest.Manifest) {
			partitions[i].before = m
		})
	}
	err = pace.Together(ctx, findPartitions, read)
	return registered, err
}

// checkTouched makes sure that each manifest is that of the published version.
func checkTouched(registered []catalog.Partition, partitions []*touched) error {
	exists := map[string]bool{valuesKey(nil): true} // An unpartitioned table's one partition.
	for _, partition := range registered {
		exists[valuesKey(partition.Values)] = true
	}
	for _, p := range partitions {
		switch {
		case p.before == nil && exists[valuesKey(p.values)]:
			return source.NeedFull("%s is missing", p.path)
		case p.before != nil && !p.before.Stamped:
			return &source.NeedsFull{Reason: p.path + " is not as deltasync wrote it", OtherWriter: true}
		}
	}
	return nil
}

// findMerged reads the sources of the merged copies that the changes touch.
func (p *touched) findMerged(ctx context.Context, set *copies.Set) (err error) {
	if p.before == nil {
		return nil
	}
	var names []string
	for _, path := range p.before.Paths {
		if name, isMerged := set.MergedName(path); isMerged {
			names = append(names, name)
		}
	}
	// A manifest is sorted, so the parts of a copy stand together.
	p.merged, err = set.Touched(ctx, p.name, slices.Compact(names), p.changed)
	return err
}

// alone has the files that are to be listed by themselves, or each through its own copy, by their IDs.
type alone map[string]deltalog.File

func (a alone) has(f deltalog.File) bool {
	live, ok := a[f.ID()]
	return ok && live.Size == f.Size
}

// liveTwice returns a path that it has under two IDs, or "".
func (a alone) liveTwice() string {
	withVector := map[string]bool{}
	for _, f := range a {
		if f.DeletionVector == nil {
			continue
		}
		if _, without := a[f.Path]; without || withVector[f.Path] {
			return f.Path
		}
		withVector[f.Path] = true
	}
	return ""
}

// settleMerged keeps each touched copy whose sources are all as they were, and else lists those that are left.
func (p *touched) settleMerged(set *copies.Set, files alone) {
	for _, m := range p.merged {
		if !slices.ContainsFunc(m.Sources, func(s copies.Source) bool { return !files.has(s.File()) }) {
			for _, s := range m.Sources {
				delete(files, s.File().ID())
			}
			continue
		}
		set.Dissolve(m, files.has)
		p.kept = slices.DeleteFunc(p.kept, func(path string) bool {
			name, _ := set.MergedName(path)
			return name == m.Name
		})
	}
}

// replay splits a partition's files into those kept from its manifest and those
// that the changes add, and notes the copies that the manifest lists.
func (p *touched) replay(set *copies.Set) error {
	// An original is known by its path, and a copy by its key. An original that no
	// change names just stays, in its order: a manifest may list a million.
	originals, copied := map[string]bool{}, map[string]string{}
	if p.before != nil {
		p.kept = make([]string, 0, len(p.before.Paths))
		for _, path := range p.before.Paths {
			_, isMerged := set.MergedName(path)
			switch isCopy := set.Found(path); {
			case isCopy && !isMerged:
				key, _ := set.KeyOfCopy(path)
				copied[key] = path
			case p.changed[path]:
				originals[path] = true
			default:
				p.kept = append(p.kept, path)
			}
		}
	}

	added := alone{}
	for _, m := range p.merged {
		for _, s := range m.Sources {
			added[s.File().ID()] = s.File()
		}
	}
	live := func() int { return len(originals) + len(copied) + len(added) }
	removed := map[string]bool{}
	for _, change := range p.changes {
		id := change.ID()
		liveBefore := live()
		delete(added, id)
		if len(copied) > 0 {
			delete(copied, set.Key(change.File))
		}
		if v := change.DeletionVector; v == nil || v.Cardinality == 0 {
			delete(originals, change.Path)
		}
		wasLive := live() < liveBefore
		// A copy's name does not show its source's path, so any of them may be of this one.
		mayBeLive := originals[change.Path] || len(copied)+len(added) > 0
		switch {
		case change.Removed && !wasLive:
			return source.NeedFull("%s does not list the removed file %s", p.path, change.Path)
		case change.Removed:
			removed[change.Path] = true
			continue
		case change.DeletionVector != nil && !wasLive && !removed[change.Path] && mayBeLive:
			return source.NeedFull("%s may be live under another deletion vector", change.Path)
		}
		added[id] = change.File
		delete(removed, change.Path)
	}
	if path := added.liveTwice(); path != "" {
		return source.NeedFull("%s is live under two deletion vectors", path)
	}
	p.settleMerged(set, added)
	p.fileSet = filesOf(slices.Collect(maps.Values(added)))
	p.kept = slices.AppendSeq(p.kept, maps.Keys(originals))
	p.kept = slices.AppendSeq(p.kept, maps.Values(copied))
	return nil
}
