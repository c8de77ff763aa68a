// Package materialize maps a list of data files to one that engines read right: each
// file that they would misread is replaced by a plain copy, or else the table is refused.
// It also makes those copies, and deletes them some time after their last use.
package materialize

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
)

// maxCopiers bounds the memory that copying takes.
const maxCopiers = 4

// Folder is the folder of an entry's copies.
type Folder struct {
	Store storage.Store
	Entry entry.Entry
	Pace  *pace.Pacer
	// Allowed says that the user wants copies.
	Allowed bool
}

// Copies is the copies that a run knows to exist, and those that it will list.
type Copies struct {
	folder *Folder
	// prefix is what a copy's path within the Delta table starts with. The maps' keys lack it.
	prefix string
	stored map[string]bool
	listed map[string]original
}

// original is the file that a copy stands for. It is empty for a copy that is listed already.
type original struct {
	file   deltalog.File
	reason string
	copier *plain.Copier
}

// Known returns the copies that are known with no request: those that wait to be deleted.
func (f *Folder) Known(retired []state.RetiredCopies) *Copies {
	prefix := f.Entry.Copies()[len(f.Entry.Root)+1:] + "/"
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
	prefix := f.Entry.Copies() + "/"
	for object, err := range f.Store.List(ctx, storage.Query{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(object.URL, ".parquet") {
			c.stored[object.URL[len(prefix):]] = true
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

// Changes is what a run does to the copies.
type Changes struct {
	// Steps is sorted by path.
	Steps  []plan.CopyChange
	copies *Copies
	// waiting copies were retired before, and retiring ones are retired by this run.
	waiting  []state.RetiredCopies
	retiring []string
}

// Plan makes the copies that are listed and missing, retires those that are no longer
// listed, and deletes those that were retired no later than overdue.
func (c *Copies) Plan(retired []state.RetiredCopies, overdue time.Time) *Changes {
	changes := &Changes{copies: c}
	for path, from := range c.listed {
		if !c.stored[path] && from.copier != nil {
			changes.Steps = append(changes.Steps, plan.CopyChange{
				Action: plan.Create, Path: path, Source: from.file.Path, Bytes: from.file.Size, Reason: from.reason,
			})
		}
	}
	unlisted := c.unlisted()
	for _, group := range retired {
		var paths []string
		for _, path := range group.Paths {
			if unlisted[path] {
				paths = append(paths, path)
			}
			delete(unlisted, path)
		}
		if !group.Since.After(overdue) {
			changes.delete(paths, "no manifest names it, and its grace period is over")
		} else if len(paths) > 0 {
			changes.waiting = append(changes.waiting, state.RetiredCopies{Since: group.Since, Paths: paths})
		}
	}
	changes.retiring = slices.Sorted(maps.Keys(unlisted))
	slices.SortFunc(changes.Steps, func(a, b plan.CopyChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// PlanRemoval deletes at once every copy that will not be listed.
func (c *Copies) PlanRemoval(reason string) *Changes {
	changes := &Changes{copies: c}
	changes.delete(slices.Sorted(maps.Keys(c.unlisted())), reason)
	return changes
}

func (c *Changes) delete(paths []string, reason string) {
	for _, path := range paths {
		c.Steps = append(c.Steps, plan.CopyChange{Action: plan.Delete, Path: path, Reason: reason})
	}
}

// Retired returns the copies that wait to be deleted once the changes are made.
func (c *Changes) Retired(now time.Time) []state.RetiredCopies {
	if len(c.retiring) == 0 {
		return c.waiting
	}
	return append(slices.Clone(c.waiting), state.RetiredCopies{Since: now, Paths: c.retiring})
}

func (c *Changes) paths(action plan.Action) (paths []string) {
	for _, step := range c.Steps {
		if step.Action == action {
			paths = append(paths, step.Path)
		}
	}
	return paths
}

// Create makes the new copies. Each appears whole or not at all, and a retry skips those that did.
func (c *Changes) Create(ctx context.Context) error {
	folder, paths := c.copies.folder, c.paths(plan.Create)
	_, err := folder.Pace.Each(ctx, "copying files", len(paths), maxCopiers, func(i int) error {
		from := c.copies.listed[paths[i]]
		return from.copier.Copy(ctx, from.file, folder.Entry.Copies()+"/"+paths[i])
	})
	return err
}

// Delete deletes the copies that are due. It is safe to repeat.
func (c *Changes) Delete(ctx context.Context) error {
	folder := c.copies.folder
	return pace.Batches(folder.Pace, "deleting copies", c.paths(plan.Delete), func(paths []string) error {
		objects := make([]storage.Info, len(paths))
		for i, path := range paths {
			objects[i].URL = folder.Entry.Copies() + "/" + path
		}
		return folder.Store.Delete(ctx, objects)
	})
}
