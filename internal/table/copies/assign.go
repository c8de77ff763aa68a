package copies

import (
	"cmp"
	"context"
	"path"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// assignment is the copy that stands for a file.
type assignment struct {
	path string
	from original
}

// At says which version the set's copies will be of. All the methods in this file need that.
func (s *Set) At(v judge.Version) { s.version = v }

// Key identifies the rows of a file, and so its copy.
func (s *Set) Key(f deltalog.File) string { return s.version.Copier.Key(f) }

// KeyOfCopy returns the Key of the file that a copy was made of, and whether it fits the version's schema.
func (s *Set) KeyOfCopy(copyPath string) (key string, current bool) {
	return s.version.Copier.ParseName(path.Base(copyPath))
}

// Index returns the test for a file with a copy that fits the schema, among those that are stored or listed by now.
// A merged copy counts for those of its sources that are misread.
func (s *Set) Index() judge.HasCopy {
	usable := s.usable()
	return func(partition string, f deltalog.File) bool {
		if c := s.coverOf(f); c.by != nil && (c.misread || s.version.Copier.JudgeLog(f) != nil) {
			return true
		}
		return len(usable) > 0 && usable[s.slot(partition, f)] != nil
	}
}

// Singles returns the function that finds the path, within the Delta table, of a file's
// own stored copy that fits the schema, or "". It is safe for concurrent use.
func (s *Set) Singles() func(partition string, f deltalog.File) string {
	usable := s.usable()
	return func(partition string, f deltalog.File) string {
		if len(usable) == 0 {
			return ""
		}
		if best := s.best(usable[s.slot(partition, f)], judge.Misread{File: f}); best != "" {
			return s.prefix + best
		}
		return ""
	}
}

// usable returns the copies that fit the schema, by slot.
func (s *Set) usable() map[string][]string {
	usable := map[string][]string{}
	add := func(copyPath string) {
		if key, current := s.KeyOfCopy(copyPath); current {
			slot := path.Join(path.Dir(copyPath), key)
			usable[slot] = append(usable[slot], copyPath)
		}
	}
	for copyPath := range s.stored {
		add(copyPath)
	}
	for copyPath := range s.listed {
		add(copyPath)
	}
	return usable
}

// slot is what the paths of a file's copies have in common under any schema.
func (s *Set) slot(partition string, f deltalog.File) string {
	return path.Join(s.folder.subfolder(partition), s.Key(f))
}

func (f *Folder) subfolder(partition string) string {
	if f.ByPartition && entry.Fits(f.Entry.Copies(), partition+"/"+longestName) {
		return partition
	}
	return ""
}

var longestName = strings.Repeat("x", plain.MaxNameBytes)

// Assign gives each misread file a copy: a stored one that serves, or else one to make. Path then lists it.
// The source of a merged copy needs no other.
func (s *Set) Assign(files []judge.Misread) {
	if len(files) == 0 {
		return
	}
	usable := s.usable()
	for order, m := range files {
		if s.MergedInto(m.File) == nil {
			s.assign(m, order, usable)
		}
	}
}

func (s *Set) assign(m judge.Misread, order int, usable map[string][]string) {
	copier := s.version.Copier.For(m.How)
	fresh := path.Join(s.folder.subfolder(m.Partition), copier.Name(m.File))
	from := original{file: m.File, reason: string(m.How.Cause), copier: copier, order: order}
	if m.Missing {
		// Listing the copy all the same makes queries fail, where the file might come back misread.
		from.copier = nil
	}
	s.assigned[m.File.Path] = assignment{cmp.Or(s.best(usable[s.slot(m.Partition, m.File)], m), fresh), from}
}

// best returns the one of a file's stored copies that serves for it, or "". One that was made
// before a column was added has another name, and still serves.
func (s *Set) best(stored []string, m judge.Misread) string {
	// A copy that retypes is right whatever the footer says, so it comes first.
	for _, verdict := range []*plain.Misread{{Retypes: true}, m.How} {
		copier, best := s.version.Copier.For(verdict), ""
		for _, copyPath := range stored {
			if _, fits := copier.ParseName(path.Base(copyPath)); !fits {
				continue
			}
			if path.Base(copyPath) == copier.Name(m.File) {
				return copyPath
			}
			best = max(best, copyPath)
		}
		if best != "" {
			return best
		}
	}
	return ""
}

// ListAssigned notes that every assigned copy will be listed.
func (s *Set) ListAssigned() {
	for _, a := range s.assigned {
		s.listed[a.path] = a.from
	}
}

// Path returns the path to list for a file: its copy's, or its own. It is safe for concurrent use.
func (s *Set) Path(f deltalog.File) string {
	a, copied := s.assigned[f.Path]
	if !copied {
		return f.Path
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, listed := s.listed[a.path]; !listed {
		s.listed[a.path] = a.from
	}
	return s.prefix + a.path
}

// IsMade reports whether the copy that a file was assigned exists.
func (s *Set) IsMade(m judge.Misread) bool {
	return s.MergedInto(m.File) != nil || s.stored[s.assigned[m.File.Path].path]
}

// Originals returns the paths of the snapshot's files that no stored copy can stand in for.
func (f *Folder) Originals(ctx context.Context, v judge.Version, snapshot *deltalog.Snapshot) ([]string, error) {
	s, err := f.List(ctx)
	if err != nil {
		return nil, err
	}
	s.At(v)
	copied := map[string]bool{}
	for slot := range s.usable() {
		copied[path.Base(slot)] = true
	}
	var paths []string
	for file := range snapshot.LiveFiles() {
		if len(copied) == 0 || !copied[s.Key(file)] {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}
