// Package copies keeps the plain copies that are listed in place of data files. It names them, says
// which ones a version lists, and deletes them some time after their last use.
//
// A sync makes a copy of each file that package judge finds misread (assign.go). Optimize makes
// merged ones, of many files each (merged.go), which go before those (choose.go, follow.go).
package copies

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/storage"
)

const extension = ".parquet"

// Folder is the folder of an entry's copies.
type Folder struct {
	Store storage.Store
	Entry entry.Entry
	Pace  *pace.Pacer
	// ByPartition keeps each partition's copies in a folder of their own, since
	// an engine lists the folder that a manifest's files share.
	ByPartition bool
	// Filters are those of the state.
	Filters Filters
}

// Set is the copies that a run knows to exist, and those that it will list.
type Set struct {
	folder *Folder
	// prefix is what a copy's path within the Delta table starts with. The maps' keys lack it.
	prefix string
	stored map[string]bool
	mu     sync.Mutex
	listed map[string]original
	// written holds when each stored copy was written. It is nil unless the folder was listed.
	written map[string]time.Time
	// sizes has the objects of merged copies that the listing has shown.
	sizes map[string]int64

	// version is what the listed copies are of, and assigned has its misread files by their paths.
	version  judge.Version
	assigned map[string]assignment
	// merged has the chosen merged copies by partition, and covered has their sources.
	merged  map[string][]*Merged
	covered map[fileID]cover
	// reusable has the copies that those sources may still have. A commit can dissolve thousands, so it is found once.
	reusable map[string][]string
	// filters has the partitions whose merged copies the run has met.
	filters Filters
}

// original is the file that a copy stands for. It is empty for a copy that is listed already.
type original struct {
	file   deltalog.File
	reason string
	copier *plain.Copier
	// order is the file's place in the order of judging.
	order int
	// damaged says that the stored copy has to be made again.
	damaged bool
}

// Known returns the copies that are known with no request: those that wait to be deleted.
func (f *Folder) Known(retired retire.List) *Set {
	prefix := f.Entry.Relative(f.Entry.Copies()) + "/"
	s := &Set{folder: f, prefix: prefix, stored: map[string]bool{}, listed: map[string]original{}}
	s.assigned, s.sizes, s.filters = map[string]assignment{}, map[string]int64{}, Filters{}
	s.merged, s.covered = map[string][]*Merged{}, map[fileID]cover{}
	for _, group := range retired {
		for _, path := range group.Paths {
			s.stored[path] = true
		}
	}
	return s
}

// List returns all the copies that exist.
func (f *Folder) List(ctx context.Context) (*Set, error) {
	s := f.Known(nil)
	s.written = map[string]time.Time{}
	prefix := f.Entry.Copies() + "/"
	for object, err := range f.Store.List(ctx, storage.Query{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		path := object.URL[len(prefix):]
		_, isMerged := mergedName(path)
		if !strings.HasSuffix(path, extension) && (!isMerged || !strings.HasSuffix(path, recordExtension)) {
			continue
		}
		s.stored[path], s.written[path] = true, object.Modified
		if isMerged {
			s.sizes[path] = object.Size
		}
	}
	return s, nil
}

// ListInUse is List for a run that leaves what is published as it is. If there are
// copies, it asks which files are listed, and keeps the copies among them.
func (f *Folder) ListInUse(ctx context.Context, listed func(context.Context) ([]string, error)) (*Set, error) {
	s, err := f.List(ctx)
	if err != nil || len(s.stored) == 0 {
		return s, err
	}
	paths, err := listed(ctx)
	for _, path := range paths {
		s.Keep(path)
	}
	return s, err
}

// Found notes that a path is listed now, and reports whether it is a copy's.
func (s *Set) Found(path string) bool {
	objects := s.objectsOf(path)
	for _, object := range objects {
		s.stored[object] = true
	}
	return len(objects) > 0
}

// objectsOf returns the objects in the folder that a listed path needs: itself, and any record.
func (s *Set) objectsOf(path string) []string {
	object, isCopy := strings.CutPrefix(path, s.prefix)
	if !isCopy {
		return nil
	}
	if name, isMerged := mergedName(object); isMerged {
		return []string{object, recordOf(name)}
	}
	return []string{object}
}

// Keep notes that a path, which may be a copy's, stays listed.
func (s *Set) Keep(path string) {
	for _, object := range s.objectsOf(path) {
		s.listed[object] = original{}
	}
}

// unlisted returns the copies that exist and will not be listed.
func (s *Set) unlisted() map[string]bool {
	unlisted := maps.Clone(s.stored)
	for path := range s.listed {
		delete(unlisted, path)
	}
	return unlisted
}
