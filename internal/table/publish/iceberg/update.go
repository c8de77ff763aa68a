package iceberg

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// change is what a run does to the table's objects.
type change struct {
	// metadata is the URL of the metadata file that is current afterwards.
	metadata string
	// generation has that file and all that it needs, and write stores them. Both are nil if they exist.
	generation *generation
	write      writeFunc
	writesHint bool
	// abandoned objects are deleted before the switch, and deletes after it.
	abandoned, deletes []string
	copies             *copies.Set
	// stored is the objects that there were before, if the run listed them.
	stored map[string]storage.Info

	// waiting objects were retired before, and retiring ones are retired by this run.
	waiting     retire.List
	retiring    []string
	oldestEnded time.Time

	steps    []plan.ManifestChange
	totals   *plan.Totals
	warnings []string
}

// writeFunc stores a generation. Reached is as in publish.Update.
type writeFunc func(ctx context.Context, reached func(path string)) error

// publishes makes a generation, which lists so many data files, the current one.
func (c *change) publishes(g *generation, reason string, files int, write writeFunc) {
	c.metadata, c.generation, c.write = g.metadataURL(), g, write
	c.writesHint = g.run.Entry.Target.Catalog == plan.File
	step := plan.ManifestChange{Action: plan.Create, Path: g.folder.path(c.metadata), Files: files, Reason: reason}
	c.steps = append(c.steps, step)
}

func (c *change) delete(path, reason string) {
	c.deletes = append(c.deletes, path)
	c.steps = append(c.steps, plan.ManifestChange{Action: plan.Delete, Path: path, Reason: reason})
}

// publish returns the update that makes the change, and gives the catalog table the version's definition.
func (p publisher) publish(c *change, v *version, current *catalog.Table) (*publish.Update, error) {
	definition, err := p.defineTable(v, current, c.metadata)
	if err != nil {
		return nil, err
	}
	c.warnings = slices.Concat(c.warnings, v.warnings, definition.Warnings)
	return p.update(c, v.head, p.run.Table.Compare(current, &definition.Table)), nil
}

func (p publisher) update(c *change, head deltalog.Head, table *catalogtable.Change) *publish.Update {
	u := &publish.Update{Plan: publish.NewPlan(p.run.Entry), Head: head, Table: table, Copies: c.copies}
	outcome := func() publish.Outcome { return publish.Outcome{Notes: c.notes(), Folders: p.probed(c)} }
	u.Unapplied = outcome()
	slices.SortFunc(c.steps, func(a, b plan.ManifestChange) int { return strings.Compare(a.Path, b.Path) })
	u.Plan.Metadata = append(u.Plan.Metadata, c.steps...)
	u.Plan.Warnings = append(u.Plan.Warnings, c.warnings...)
	u.Plan.Totals = c.totals
	u.Apply = func(ctx context.Context, reached func(string)) (publish.Outcome, error) {
		err := p.apply(ctx, c, table, reached)
		return outcome(), err
	}
	return u
}

// probed has the loop count the table's objects, so that an idle sync notices if some are deleted.
func (p publisher) probed(c *change) []probe.Folder {
	within := func(paths ...string) (inLocation []string) {
		for _, path := range paths {
			inLocation = append(inLocation, strings.TrimPrefix(path, locationPath+"/"))
		}
		return inLocation
	}
	f := probe.Folder{Path: p.run.Entry.Relative(p.folder.location())}
	f.Deleted = within(slices.Concat(c.abandoned, c.deletes)...)
	if c.generation != nil {
		f.Created = within(c.generation.written...)
	}
	if c.writesHint {
		f.Replaced = within(hintPath)
	}
	if c.stored != nil {
		f.Listed = map[string]time.Time{}
	}
	for path, object := range c.stored {
		f.Listed[within(path)[0]] = object.Modified
	}
	return []probe.Folder{f}
}

func (p publisher) apply(ctx context.Context, c *change, table *catalogtable.Change, reached func(string)) error {
	if err := p.deleteAll(ctx, c.abandoned); err != nil {
		return err
	}
	switchOver := func() error { return p.switchOver(ctx, c, table, reached) }
	deleteOld := func() error { return p.deleteAll(ctx, c.deletes) }
	if c.stored == nil && c.generation != nil {
		// The table was as the state says, so neither generation has a use for those objects.
		return pace.Together(ctx, switchOver, deleteOld)
	}
	if err := switchOver(); err != nil {
		return err
	}
	return deleteOld()
}

// switchOver shows readers nothing until the catalog table changes, and all of it from then on.
// If it stops early, the state is dirty, and the next run finds which of the two happened.
func (p publisher) switchOver(ctx context.Context, c *change, table *catalogtable.Change, reached func(string)) error {
	if c.write != nil {
		p.run.Pace.Report("writing Iceberg metadata", 0, 0)
		if err := c.write(ctx, reached); err != nil {
			return err
		}
	}
	err := p.run.ApplyTable(ctx, table)
	if err == nil && c.writesHint {
		_, err = p.run.Store.Put(ctx, p.folder.url(hintPath), []byte(hintOf(c.metadata)), storage.PutOptions{})
	}
	return err
}

func (p publisher) deleteAll(ctx context.Context, paths []string) error {
	return pace.Batches(p.run.Pace, "deleting old metadata", paths, func(batch []string) error {
		objects := make([]storage.Info, len(batch))
		for i, path := range batch {
			objects[i].URL = p.folder.url(path)
		}
		return p.run.Store.Delete(ctx, objects)
	})
}
