package symlink

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/manifest"
	"github.com/deltasync/deltasync/sync/plan"
)

const sparkHook = "delta.compatibility.symlinkFormatManifest.enabled"

// sparkWrites reports whether Spark writes the entry's manifests too, after each commit.
func sparkWrites(e entry.Entry, head deltalog.Head) bool {
	return e.Main && strings.EqualFold(head.Metadata.Configuration[sparkHook], "true")
}

// desired is what should be published: all of it, or the partitions that new commits touch.
type desired struct {
	head  deltalog.Head
	table *catalogtable.Change
	// columns are the partition columns, spelled as the log does.
	columns []string
	keys    []deltalog.Field
	// partitions is sorted by path.
	partitions []partition
	// whole says that those are all the partitions of a version.
	whole bool
	// startsOver is why nothing that is published can be kept, if so.
	startsOver string
	// whyGone is the reason for removing a partition or manifest that is not wanted.
	whyGone  string
	warnings []string
}

// partition is a partition as it should be published.
type partition struct {
	// name is empty for the one partition of an unpartitioned table.
	name string
	// path is that of the manifest, within the manifest folder.
	path string
	// values are spelled as the catalog holds them.
	values []string
	// live counts its data files, of which it may list fewer.
	live int
	fileSet
}

// fileSet is a partition's files. Those of a snapshot stay packed, since all of them together may not fit in memory.
type fileSet struct {
	// files returns them, for the caller to sort or change.
	files func() []deltalog.File
	count int
}

func filesOf(files []deltalog.File) fileSet {
	return fileSet{func() []deltalog.File { return files }, len(files)}
}

func newPartition(columns, values []string) partition {
	name := manifest.PartitionName(columns, values)
	p := partition{name: name, path: manifest.Path(name), values: make([]string, len(values)), fileSet: filesOf(nil)}
	for i, value := range values {
		p.values[i] = cmp.Or(value, ddl.NullValue)
	}
	return p
}

func (p partition) inCatalog(e entry.Entry) ddl.Partition {
	return ddl.Partition{Values: p.values, Location: e.Manifests() + "/" + p.name + "/"}
}

// define returns the table that a version should have, with no partitions yet.
func define(run publish.Run, head deltalog.Head, schema deltalog.Schema, current *catalog.Table) (*desired, error) {
	definition, err := run.Table.Define(head, schema, current, nil)
	if err != nil {
		return nil, err
	}
	want := &desired{
		head:     head,
		table:    run.Table.Compare(current, &definition.Table),
		whyGone:  "the partition has no live file",
		warnings: definition.Warnings,
		keys:     schema.Partition,
	}
	for _, field := range schema.Partition {
		want.columns = append(want.columns, field.Name)
	}
	if sparkWrites(run.Entry, head) {
		want.warnings = append(want.warnings, "Spark's hook writes these manifests too, and can leave them stale; "+
			"set the table property "+sparkHook+" to false")
	}
	return want, nil
}

// defineSnapshot returns the table and all the partitions that a version should have.
func defineSnapshot(run publish.Run, snapshot *deltalog.Snapshot, current *catalog.Table) (*desired, error) {
	want, err := define(run, snapshot.Head, snapshot.Schema, current)
	if err != nil {
		return nil, err
	}
	want.warnings = slices.Concat(snapshot.Warnings, want.warnings)
	want.startsOver = startsOver(want.table, run.State.Published, snapshot.Schema)
	want.whyGone = cmp.Or(want.startsOver, want.whyGone)

	want.whole = true
	want.partitions = make([]partition, len(snapshot.Packed))
	for i, p := range snapshot.Packed {
		want.partitions[i] = newPartition(want.columns, p.Values)
		want.partitions[i].fileSet = fileSet{p.Unpack, p.MaxLen()}
	}
	slices.SortFunc(want.partitions, func(a, b partition) int { return strings.Compare(a.path, b.path) })
	if len(want.columns) == 0 && len(want.partitions) == 0 {
		want.partitions = []partition{newPartition(nil, nil)} // An empty table still has its manifest.
	}
	return want, nil
}

// startsOver says why none of the table's partitions and manifests can be kept,
// if so. Under the new definition they would be misread, so they go first.
func startsOver(table *catalogtable.Change, published *deltalog.Head, schema deltalog.Schema) string {
	if reason := table.Replaces(); reason != "" || table.Current == nil || published == nil {
		return reason
	}
	if catalogtable.SameStructure(table.Current.Table, *table.Want) {
		return ""
	}
	before, err := deltalog.ParseSchema(*published)
	if err == nil && plain.Outgrows(before, schema) {
		return "the listed files would be misread under the new columns"
	}
	return ""
}

// makeListable refuses partitions that a manifest cannot list, and puts copies in the place of their sources.
func (d *desired) makeListable(ctx context.Context, e entry.Entry, set *copies.Set) error {
	elsewhere, failures := make([]string, len(d.partitions)), make([]error, len(d.partitions))
	err := pace.Parallel(ctx, len(d.partitions), runtime.GOMAXPROCS(0), func(i int) error {
		p := &d.partitions[i]
		originals := p.files
		files := originals()
		p.live, p.count = len(files), len(files)-set.Spared(p.name)
		elsewhere[i], failures[i] = d.checkPartition(e, *p, files)
		name := p.name
		p.files = func() []deltalog.File { return set.Listing(name, originals()) }
		return nil
	})
	// The first failure in path order, not in time.
	if err := cmp.Or(err, cmp.Or(failures...)); err != nil {
		return err
	}
	if first := cmp.Or(elsewhere...); first != "" {
		d.warnings = append(d.warnings, fmt.Sprintf(
			"data files such as %q lie outside the table's bucket; Redshift Spectrum needs them all in one bucket",
			first,
		))
	}
	return nil
}

// totals returns the size of the table, or nil if only some partitions are known.
func (d *desired) totals() *plan.Totals {
	if !d.whole {
		return nil
	}
	totals := &plan.Totals{}
	for _, p := range d.partitions {
		totals.Files += p.live
	}
	if len(d.columns) > 0 {
		totals.Partitions = len(d.partitions)
	}
	return totals
}
