package sync

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/manifest"
	"github.com/deltasync/deltasync/storage"
)

// readIncremental reads the new commits, if any, and the partitions that they
// touch. It returns a doubt wherever only a snapshot could tell.
func (r *run) readIncremental(ctx context.Context, table *catalog.Table, tail *deltalog.Tail) (*reading, error) {
	if len(tail.Commits) > maxIncrementalCommits {
		return nil, doubtf("%d commits are waiting", len(tail.Commits))
	}
	if r.state.Refused != nil {
		return nil, r.reviewRefusal(ctx, tail)
	}
	changes, err := r.readChanges(ctx, *r.state.Published, tail)
	if err != nil {
		return nil, err
	}
	if changes.Reshaped {
		return nil, doubtf("the schema has changed")
	}
	found := &reading{have: actual{table: table, copies: retiredCopies(r.state.Retired)}}
	if err := r.define(found, changes.Head, changes.Schema); err != nil {
		return nil, err
	}
	switch {
	case table == nil:
		return nil, doubtf("the catalog table is missing")
	case table.Identity != r.state.Identity:
		return nil, doubtf("the catalog table is not the one that was last synced")
	case !isMarked(table) || replaced(table, found.want.table) != "" || !sameStructure(table.Table, *found.want.table) || r.rebuilds(table, found.want.table):
		return nil, doubtf("the catalog table has to be redefined")
	case r.entry.role == native || len(changes.Files) == 0:
		return found, nil
	case r.hooked(changes.Head):
		return nil, doubtf("Spark writes these manifests too")
	}
	if err := r.readTouched(ctx, found, changes); err != nil {
		return nil, err
	}
	return found, nil
}

func (r *run) readChanges(ctx context.Context, from deltalog.Head, tail *deltalog.Tail) (*deltalog.Changes, error) {
	if len(tail.Commits) == 0 {
		schema, err := deltalog.ParseSchema(from)
		return &deltalog.Changes{Head: from, Schema: schema}, err
	}
	changes, err := r.log.Changes(ctx, from, tail)
	// A later checkpoint may lead past a commit that is damaged or has just gone.
	if errors.Is(err, deltalog.ErrDamaged) || errors.Is(err, deltalog.ErrDiverged) {
		return nil, doubtf("a commit cannot be read")
	}
	return changes, err
}

// reviewRefusal returns the last refusal if it still stands, and otherwise a doubt.
// It spares a refused table a snapshot at every commit.
func (r *run) reviewRefusal(ctx context.Context, tail *deltalog.Tail) error {
	no, lifted := *r.state.Refused, doubtf("the table was refused before")
	switch {
	case no.Refusal.Cause == NotOurs || no.Target != r.entry.target:
		return lifted
	case len(tail.Commits) == 0:
		return &no
	case no.Witness == "":
		return lifted
	}
	changes, err := r.readChanges(ctx, no.Head, tail)
	if err != nil {
		return err
	}
	removesWitness := func(c deltalog.FileChange) bool { return c.Removed && c.Path == no.Witness }
	if changes.Reshaped || !reflect.DeepEqual(changes.Protocol, no.Head.Protocol) || slices.ContainsFunc(changes.Files, removesWitness) {
		return lifted
	}
	no.Head, no.Refusal.Version = changes.Head, changes.Version
	return &no
}

// touched is a partition that the new commits add to or remove from.
type touched struct {
	listing
	changes []deltalog.FileChange
	// before is nil if the partition has no manifest.
	before *manifest.Manifest
	// kept is what stays of before, in the form of deltalog.File.Path.
	kept []string
}

// readTouched replays the changes on the manifests of the partitions that they touch.
func (r *run) readTouched(ctx context.Context, found *reading, changes *deltalog.Changes) error {
	partitions, err := r.groupChanges(found.want.columns, changes.Files)
	if err != nil {
		return err
	}
	if err := r.readBefore(ctx, &found.have, partitions); err != nil {
		return err
	}
	copier := r.copier(changes.Head, changes.Schema)
	for _, p := range partitions {
		if err := r.replay(p, copier, found.have.copies); err != nil {
			return err
		}
		found.want.listings = append(found.want.listings, p.listing)
	}
	// Only the added files need judging; the others were judged when they came.
	if err := r.makeServable(ctx, found, changes.Schema); err != nil {
		return err
	}
	for i, p := range partitions {
		l := &found.want.listings[i]
		l.files = slices.Grow(l.files, len(p.kept))
		for _, path := range p.kept {
			l.files = append(l.files, deltalog.File{Path: path})
			r.keepCopy(&found.want, path)
		}
		if p.before != nil {
			found.have.manifests[l.path] = foundManifest{etag: p.before.ETag, problem: describeDifference(p.before.Compare(l.files))}
		}
	}
	found.want.listings = slices.DeleteFunc(found.want.listings, func(l listing) bool { return len(l.files) == 0 && l.name != "" })
	return nil
}

// groupChanges returns the touched partitions in path order.
func (r *run) groupChanges(columns []string, changes []deltalog.FileChange) ([]*touched, error) {
	byPath := map[string]*touched{}
	for _, change := range changes {
		if change.Unplaced {
			return nil, doubtf("a remove does not say its partition")
		}
		l := newListing(columns, change.Partition, nil)
		if byPath[l.path] == nil {
			if r.partitionProblem(l) != "" {
				return nil, doubtf("a partition value cannot be published")
			}
			byPath[l.path] = &touched{listing: l}
		}
		byPath[l.path].changes = append(byPath[l.path].changes, change)
	}
	var partitions []*touched
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		partitions = append(partitions, byPath[path])
	}
	return partitions, nil
}

// readBefore reads the manifests and catalog partitions of the touched partitions.
func (r *run) readBefore(ctx context.Context, have *actual, partitions []*touched) error {
	group, ctx := errgroup.WithContext(ctx)
	if len(have.table.PartitionKeys) > 0 {
		group.Go(func() (err error) {
			values := make([][]string, len(partitions))
			for i, p := range partitions {
				values[i] = p.values
			}
			have.partitions, err = r.catalog.FindPartitions(ctx, have.table.Table, values)
			return err
		})
	}
	group.Go(func() error {
		_, err := r.pace.unhurried().each(ctx, "reading manifests", len(partitions), r.workers(nil), func(i int) (err error) {
			if partitions[i].before, err = r.tree.Read(ctx, partitions[i].path); errors.Is(err, storage.ErrNotFound) {
				return nil
			}
			return err
		})
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	have.manifests = map[string]foundManifest{}
	return checkBefore(have.partitions, partitions)
}

// checkBefore makes sure that each manifest is that of the published version.
func checkBefore(registered []catalog.Partition, partitions []*touched) error {
	exists := map[string]bool{valuesKey(nil): true} // An unpartitioned table's one partition.
	for _, partition := range registered {
		exists[valuesKey(partition.Values)] = true
	}
	for _, p := range partitions {
		switch {
		case p.before == nil && exists[valuesKey(p.values)]:
			return doubtf("%s is missing", p.path)
		case p.before != nil && !p.before.Stamped:
			return &doubt{reason: p.path + " is not as deltasync wrote it", restamp: true}
		}
	}
	return nil
}

// replay splits a partition's files into those kept from its manifest and those
// that the changes add, and notes the copies that the manifest names.
func (r *run) replay(p *touched, copier *plain.Copier, copies map[string]bool) error {
	named := map[string]bool{}
	for _, change := range p.changes {
		named[change.Path] = true
	}
	// An original is known by its path, and a copy by its key. An original that no
	// change names just stays, in its order: a manifest may list a million.
	originals, copied := map[string]bool{}, map[string]string{}
	if p.before != nil {
		p.kept = make([]string, 0, len(p.before.Paths))
		for _, path := range p.before.Paths {
			if copyPath, isCopy := r.copyPath(path); isCopy {
				key, _ := parseCopyPath(copier, copyPath)
				copied[key], copies[copyPath] = path, true
			} else if named[path] {
				originals[path] = true
			} else {
				p.kept = append(p.kept, path)
			}
		}
	}
	type fileID struct{ path, vector string }
	added := map[fileID]deltalog.File{}
	for _, change := range p.changes {
		id, known := fileID{change.Path, change.DeletionVector.ID()}, len(originals)+len(copied)+len(added)
		delete(added, id)
		if len(copied) > 0 {
			delete(copied, copier.Key(change.File))
		}
		if v := change.DeletionVector; v == nil || v.Cardinality == 0 {
			delete(originals, change.Path)
		}
		if !change.Removed {
			added[id] = change.File
		} else if known == len(originals)+len(copied)+len(added) {
			return doubtf("%s does not list the removed file %s", p.path, change.Path)
		}
	}
	p.files = slices.Collect(maps.Values(added))
	p.kept = slices.AppendSeq(slices.AppendSeq(p.kept, maps.Keys(originals)), maps.Values(copied))
	return nil
}
