package optimize

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// copier is the destination of merged copies. It merges what engines read: a data file that they read right, or else
// its copy. So no input has a deleted row or a physical name, and a query gets the same values from the output.
type copier struct {
	*CopyPlan
	layout datafile.Layout
	// ofCopies judges the files that we wrote, which have the schema as it is served.
	ofCopies  *plain.Copier
	partition func(values []string) string
	single    func(partition string, f deltalog.File) string
	ledger    *ledger
	// parts has the merged copies that are inputs, by the paths of their parts.
	parts map[string]*copies.Merged

	mu     sync.Mutex
	opened map[string]opened
}

// opened is what a record needs to know of an input.
type opened struct {
	misread, retypes bool
	shape            plain.Shape
	form             string
}

func newCopier(p *CopyPlan) *copier {
	served := plain.AsServed(p.version.Schema)
	return &copier{
		CopyPlan:  p,
		layout:    datafile.Layout{Columns: served.Data, Mapping: served.Mapping},
		ofCopies:  plain.New(p.table.Store, p.table.Root, p.version.Head, served),
		partition: judge.Namer(served),
		single:    p.set.Singles(),
		ledger:    newLedger(p.set.Chosen()),
		parts:     map[string]*copies.Merged{},
		opened:    map[string]opened{},
	}
}

// asInputs returns the parts of each group of merged copies.
func (c *copier) asInputs(groups [][]*copies.Merged) (inputs [][]*deltalog.Add) {
	for _, group := range groups {
		var files []*deltalog.Add
		for _, m := range group {
			for i, part := range m.Parts {
				f := deltalog.File{Path: c.folder.PartPath(m.Name, i), Size: part.Bytes, Rows: part.Rows}
				c.parts[f.Path], files = m, append(files, &deltalog.Add{File: f})
			}
		}
		inputs = append(inputs, files)
	}
	return inputs
}

// listed returns the file that engines read for an input, and the rules that it has to pass.
func (c *copier) listed(a *deltalog.Add) (_ deltalog.File, rules *plain.Copier, o opened) {
	if c.parts[a.Path] != nil {
		return a.File, c.ofCopies, o
	}
	path := c.single(c.partition(a.Partition), a.File)
	if path == "" {
		return a.File, c.version.Copier, o
	}
	o.misread, o.retypes = true, c.version.Copier.IsRetyped(path)
	o.shape.MoreUndeclared = c.version.Copier.HidesUndeclared(path)
	return deltalog.File{Path: path}, c.ofCopies, o
}

func (c *copier) open(ctx context.Context, a *deltalog.Add, tailBytes int) (*input, error) {
	listed, rules, o := c.listed(a)
	file, err := c.openJudged(ctx, listed, rules, tailBytes)
	if err != nil {
		return nil, err
	}
	// Some writers count only the rows that the vector leaves.
	if a.Rows >= 0 && file.Rows != a.Rows && (!hasVector(a) || file.Rows != a.Rows-a.DeletionVector.Cardinality) {
		return nil, parquet.Damaged("it has %d rows, which is not what is on record", file.Rows)
	}
	form, err := c.layout.FormOf(file)
	if err != nil {
		return nil, err
	}
	for _, l := range form.Leftovers {
		o.shape.Drop(l.Node)
	}
	o.form = strconv.FormatUint(xxhash.Sum64String(form.Key), 16)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.opened[a.Path] = o
	source := parquet.Source{File: file, Deleted: roaring.New(), Schema: form.Schema, Holders: form.Holders}
	return &input{add: a, form: form, Source: source}, nil
}

// openJudged relies on no sync, which may have trusted the log: a copy would hide a misread file for good.
func (c *copier) openJudged(
	ctx context.Context, f deltalog.File, rules *plain.Copier, tailBytes int,
) (*parquet.File, error) {
	url, err := urlOf(c.table, f.Path)
	if err != nil {
		return nil, err
	}
	tail, info, err := c.table.Store.ReadTail(ctx, url, tailBytes)
	if err != nil {
		return nil, err
	}
	verdict, err := rules.JudgeTail(ctx, f, info.Size, tail)
	if err != nil {
		return nil, err
	}
	if verdict != nil {
		return nil, parquet.Unsupported("engines misread it (%s), and no sync has copied it", verdict.Detail)
	}
	return datafile.OpenTail(ctx, c.table.Store, url, info.Size, tail)
}

func (c *copier) partitionOf(a *deltalog.Add) string {
	if m := c.parts[a.Path]; m != nil {
		return m.Partition
	}
	return c.partition(a.Partition)
}

func (c *copier) newPath(b *bin, old *deltalog.Add) string {
	if b.name == "" {
		b.name = c.folder.NewName(c.partitionOf(old))
	}
	return c.folder.PartPath(b.name, len(b.outputs))
}

func (*copier) statsOf(*datafile.Form, *parquet.Summary) string { return "" }

// finish makes a merged copy of a bin. It leaves parts that make none for a sync to retire.
func (c *copier) finish(ctx context.Context, b *bin) error {
	files, joined, isWhole := c.madeOf(b)
	if len(b.outputs) == 0 || !isWhole || len(joined) > 0 && !c.tiers().isWorthJoining(joined) {
		return nil
	}
	m := &copies.Merged{
		Name: b.name, Partition: c.partitionOf(b.inputs[0]), Made: time.Now().UTC(),
		Shape: c.version.Copier.Shape(), Form: c.openedAs(b.inputs[0]).form, SortedBy: c.sortedBy, Writes: 1,
	}
	for _, a := range b.outputs {
		m.Parts = append(m.Parts, copies.Part{Bytes: a.Size, Rows: a.Rows})
	}
	for _, a := range files {
		o := c.openedAs(a)
		source := copies.Source{Path: a.Path, Size: a.Size, Vector: a.DeletionVector}
		source.Misread, source.Retypes = o.misread, o.retypes
		m.Sources, m.Newest = append(m.Sources, source), max(m.Newest, a.ModificationTime)
		m.Shape.Include(o.shape)
	}
	for _, each := range joined {
		whole, err := c.folder.ReadMerged(ctx, each.Name)
		if whole == nil {
			return err // Without an error, it has been retired and deleted meanwhile.
		}
		m.Sources, m.Newest = append(m.Sources, whole.Sources...), max(m.Newest, whole.Newest)
		m.Writes = max(m.Writes, whole.Writes+1)
		m.Shape.Include(whole.Shape)
	}
	if err := c.folder.Complete(ctx, m); err != nil {
		return err
	}
	m.Sources = nil
	c.ledger.add(m, files, joined)
	return nil
}

// madeOf sorts a bin's inputs into data files and merged copies. It is whole unless it lacks a part of one of those.
func (c *copier) madeOf(b *bin) (files []*deltalog.Add, joined []*copies.Merged, isWhole bool) {
	for _, a := range b.inputs {
		if m := c.parts[a.Path]; m != nil {
			joined = append(joined, m)
		} else {
			files = append(files, a)
		}
	}
	joined = slices.Compact(joined)
	parts := 0
	for _, m := range joined {
		parts += len(m.Parts)
	}
	return files, joined, len(files)+parts == len(b.inputs)
}

func (c *copier) openedAs(a *deltalog.Add) opened {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.opened[a.Path]
}

// disownUnreadable has the sources of a merged copy listed again if a merge could not read it, since no query can.
func (c *copier) disownUnreadable(ctx context.Context, skipped []SkippedFile) error {
	for _, file := range skipped {
		if m := c.parts[file.Path]; m != nil && file.isDamaged {
			if err := c.folder.Disown(ctx, m); err != nil {
				return err
			}
		}
	}
	return nil
}
