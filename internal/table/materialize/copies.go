// Package materialize maps a list of data files to one that engines read right: each
// file that they would misread is replaced by a plain copy, or else the table is refused.
// It also makes those copies, and deletes them some time after their last use.
package materialize

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
)

const extension = ".parquet"

// Folder is the folder of an entry's copies.
type Folder struct {
	Store storage.Store
	Entry entry.Entry
	Pace  *pace.Pacer
	// Reader is how the entry's engines read data files.
	Reader plain.Reader
	// State is what earlier runs recorded.
	State *state.State
	// Allowed says that the user wants copies.
	Allowed bool
	// ChecksCopies has a full run look into each copy that it lists, and JudgesAll into each data file.
	ChecksCopies, JudgesAll bool
	// Mends says that a full sync was asked for, which is the remedy for whatever a verification finds.
	Mends bool
	// Added, if set, returns the paths that the commits since the published version add, where those are known.
	Added func(context.Context) ([]string, error)

	// Findings is what this run has learnt from footers.
	Findings Findings
}

// Copies is the copies that a run knows to exist, and those that it will list.
type Copies struct {
	folder *Folder
	// prefix is what a copy's path within the Delta table starts with. The maps' keys lack it.
	prefix string
	stored map[string]bool
	listed map[string]original
	// head is the version that the listed copies are of.
	head deltalog.Head
	// written holds when each stored copy was written. It is nil unless the folder was listed.
	written map[string]time.Time
}

// original is the file that a copy stands for. It is empty for a copy that is listed already.
type original struct {
	file   deltalog.File
	reason string
	copier *plain.Copier
	// damaged says that the stored copy has to be made again.
	damaged bool
}

// Known returns the copies that are known with no request: those that wait to be deleted.
func (f *Folder) Known(retired []state.RetiredCopies) *Copies {
	prefix := f.Entry.Relative(f.Entry.Copies()) + "/"
	c := &Copies{folder: f, prefix: prefix, stored: map[string]bool{}, listed: map[string]original{}}
	for _, group := range retired {
		for _, path := range group.Paths {
			c.stored[path] = true
		}
	}
	return c
}

// List returns all the copies that exist.
func (f *Folder) List(ctx context.Context) (*Copies, error) {
	c := f.Known(nil)
	c.written = map[string]time.Time{}
	prefix := f.Entry.Copies() + "/"
	for object, err := range f.Store.List(ctx, storage.Query{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(object.URL, extension) {
			c.stored[object.URL[len(prefix):]] = true
			c.written[object.URL[len(prefix):]] = object.Modified
		}
	}
	return c, nil
}

// ListInUse is List for a run that leaves what is published as it is. If there are
// copies, it asks which files are listed, and keeps the copies among them.
func (f *Folder) ListInUse(ctx context.Context, listed func(context.Context) ([]string, error)) (*Copies, error) {
	c, err := f.List(ctx)
	if err != nil || len(c.stored) == 0 {
		return c, err
	}
	paths, err := listed(ctx)
	for _, path := range paths {
		c.Keep(path)
	}
	return c, err
}

// Found notes that a path is listed now, and reports whether it is a copy's.
func (c *Copies) Found(path string) bool {
	name, isCopy := strings.CutPrefix(path, c.prefix)
	if isCopy {
		c.stored[name] = true
	}
	return isCopy
}

// Keep notes that a path, which may be a copy's, stays listed.
func (c *Copies) Keep(path string) {
	if name, isCopy := strings.CutPrefix(path, c.prefix); isCopy {
		c.listed[name] = original{}
	}
}

// unlisted returns the copies that exist and will not be listed.
func (c *Copies) unlisted() map[string]bool {
	unlisted := maps.Clone(c.stored)
	for path := range c.listed {
		delete(unlisted, path)
	}
	return unlisted
}
