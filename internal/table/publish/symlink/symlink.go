// Package symlink publishes a Delta table as a Hive table over symlink manifests:
// one manifest and one catalog partition for each of its partitions.
//
// Each method works out what should be published (desired.go) and what is (observed.go,
// replay.go), and hands both to diff (diff.go). apply.go carries out the result.
package symlink

import (
	"context"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/manifest"
	"github.com/deltasync/deltasync/sync/plan"
)

// Format is the symlink format.
var Format = publish.Format{
	Name:              ddl.Symlink,
	Location:          func(e entry.Entry) string { return e.Manifests() + "/" },
	CheckTable:        checkReadsByName,
	Reader:            plain.Hive,
	Detail:            deltalog.Packed,
	CopiesByPartition: true,
	MergedCopies:      true,
	WrittenByOthers:   sparkWrites,
	Partitions:        true,
	Places:            places,
	ListingsAgree:     listingsAgree,
	New:               func(run publish.Run) publish.Publisher { return newPublisher(run) },
	NewLister:         func(run publish.Run) publish.Lister { return newPublisher(run) },
}

func places(e entry.Entry) []plan.Place {
	manifests := plan.Place{Label: "Manifests", Path: e.Manifests() + "/", Note: "the lists of files that engines read"}
	return append([]plan.Place{manifests}, publish.TableSQL(e)...)
}

// checkReadsByName refuses a table that a column added in the middle would make wrong.
func checkReadsByName(table *catalog.Table) error {
	if !table.ByPosition {
		return nil
	}
	reason := fmt.Sprintf("someone has set %s to read columns by position, and Delta's files have no fixed order",
		table.Name)
	return refusal.New(plan.NotOurs, reason, "remove parquet.column.index.access from the table and its SerDe")
}

type publisher struct {
	run  publish.Run
	tree manifest.Tree
}

func newPublisher(run publish.Run) publisher {
	return publisher{run, manifest.Tree{Store: run.Store, URL: run.Entry.Manifests(), Table: run.Entry.Root}}
}

func (p publisher) Incremental(
	ctx context.Context, current *catalog.Table, changes *deltalog.Changes, set *copies.Set,
) (*publish.Update, error) {
	want, err := define(p.run, changes.Head, changes.Schema, current)
	if err != nil {
		return nil, err
	}
	if err := want.table.CheckIncremental(); err != nil {
		return nil, err
	}
	have := &observed{copies: set}
	if len(changes.Files) == 0 {
		return p.update(want, have), nil
	}
	if sparkWrites(p.run.Entry, changes.Head) {
		return nil, source.NeedFull("Spark writes these manifests too")
	}
	if err := replayChanges(ctx, p.run, p.tree, changes, want, have); err != nil {
		return nil, err
	}
	return p.update(want, have), nil
}

func (p publisher) Full(ctx context.Context, c publish.Comparison) (*publish.Update, error) {
	snapshot := c.Snapshot
	want, err := defineSnapshot(p.run, snapshot, c.Current)
	if err != nil {
		return nil, err
	}
	if err := want.makeListable(ctx, p.run.Entry, c.Copies); err != nil {
		return nil, err
	}
	have := &observed{copies: c.Copies}
	if err := have.list(ctx, p.run, p.tree, c.Current); err != nil {
		return nil, err
	}
	if want.startsOver != "" {
		return p.update(want, have), nil // No manifest will be kept.
	}
	// Stamping is in vain where Spark overwrites the manifests at each commit.
	restamp := c.OtherWriter && !sparkWrites(p.run.Entry, snapshot.Head)
	if err := have.compare(ctx, p.run, p.tree, want.partitions, c.Cursor.At(snapshot.Mark), restamp); err != nil {
		return nil, err
	}
	return p.update(want, have), nil
}

// Probe notices that someone has edited the catalog table.
func (p publisher) Probe(_ context.Context, current *catalog.Table) (problem string, _ error) {
	return p.run.Table.Edited(current, *p.run.State.Published)
}

func (p publisher) Withdraw(ctx context.Context, table *catalogtable.Change) (*publish.Update, error) {
	want := &desired{table: p.run.Table.WithOffline(table, ""), whyGone: "the table is withdrawn"}
	if table.Current != nil && len(table.Current.PartitionKeys) == 0 {
		want.partitions = []partition{newPartition(nil, nil)}
	}
	have, err := observe(ctx, p.run, p.tree, table.Current)
	if err != nil {
		return nil, err
	}
	if err := have.compare(ctx, p.run, p.tree, want.partitions, nil, false); err != nil {
		return nil, err
	}
	return p.update(want, have), nil
}

func (p publisher) Remove(ctx context.Context, table *catalogtable.Change) (*publish.Update, error) {
	if reader := p.otherReader(table); reader != "" {
		update := p.run.TableOnly(deltalog.Head{}, table)
		update.Plan.Warnings = append(update.Plan.Warnings, "the manifests stay, because "+reader)
		var err error
		update.Copies, err = p.run.Copies.ListInUse(ctx, p.Files)
		return update, err
	}
	have, err := observe(ctx, p.run, p.tree, nil) // The partitions go with their table.
	if err != nil {
		return nil, err
	}
	for path := range have.manifests {
		if !manifest.IsPath(path) {
			delete(have.manifests, path) // It is someone else's, and harms no table of ours any more.
		}
	}
	return p.update(&desired{table: table, whyGone: publish.Unpublishing}, have), nil
}

// otherReader says why the manifests may not be ours alone, if so.
func (p publisher) otherReader(table *catalogtable.Change) string {
	published := p.run.State.Published
	switch dropped := table.Is(plan.Delete); {
	case !dropped && table.Current != nil && p.run.Table.ReadsOurFiles(table.Current):
		return "that table reads them"
	case !p.run.Entry.Main:
		return ""
	case !dropped && published == nil:
		return "no sync ever finished, and they may be Spark's"
	case published != nil && sparkWrites(p.run.Entry, *published):
		return "Spark's hook keeps them too"
	}
	return ""
}

func (p publisher) Admit(head deltalog.Head, schema deltalog.Schema, current *catalog.Table) error {
	_, err := define(p.run, head, schema, current)
	return err
}

func (p publisher) Define(ctx context.Context, snapshot *deltalog.Snapshot) (*plan.Definition, error) {
	want, err := defineSnapshot(p.run, snapshot, nil)
	if err != nil {
		return nil, err
	}
	if err := want.makeListable(ctx, p.run.Entry, p.run.Copies.Known(nil)); err != nil {
		return nil, err
	}
	definition := &plan.Definition{Table: *want.table.Want, Warnings: want.warnings}
	for _, part := range want.partitions {
		if part.name != "" {
			definition.Partitions = append(definition.Partitions, part.inCatalog(p.run.Entry))
		}
	}
	return definition, nil
}

func (p publisher) Files(ctx context.Context) ([]string, error) {
	etags, err := p.tree.List(ctx)
	if err != nil {
		return nil, err
	}
	paths := sortedKeys(etags)
	files := make([][]string, len(paths))
	err = readManifests(ctx, p.run, p.tree, paths, workers(p.run.Entry, nil), func(i int, m *manifest.Manifest) {
		files[i] = m.Paths
	})
	return slices.Concat(files...), err
}

// update returns the steps from what is published to what should be.
func (p publisher) update(want *desired, have *observed) *publish.Update {
	s := diff(p.run.Entry, want, have)
	update := &publish.Update{
		Plan:    s.plan(p.run.Entry, want),
		Head:    want.head,
		Table:   want.table,
		Copies:  have.copies,
		Partial: s.partial,
	}
	update.Unapplied.Folders = []probe.Folder{{
		Path:     p.run.Entry.Relative(p.tree.URL),
		Suffix:   manifest.Path(""),
		Listed:   have.written,
		Created:  publish.Paths(update.Plan.Manifests, plan.Create),
		Replaced: publish.Paths(update.Plan.Manifests, plan.Update),
		Deleted:  publish.Paths(update.Plan.Manifests, plan.Delete),
	}}
	update.Apply = func(ctx context.Context, reached func(string)) (publish.Outcome, error) {
		w := newWriter(p, s, update, reached)
		err := w.apply(ctx)
		return w.outcome, err
	}
	return update
}
