package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/history"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
)

func (p publisher) Incremental(
	ctx context.Context, current *catalog.Table, changes *deltalog.Changes, set *copies.Set,
) (*publish.Update, error) {
	n := p.notes()
	if n.Metadata == "" {
		return nil, source.NeedFull("the state names no Iceberg metadata")
	}
	if pointer(current) != n.Metadata {
		return nil, source.NeedFull(foreignCommit)
	}
	if n.Format < history.Format {
		return nil, source.NeedFull(earlierFormat)
	}
	if err := p.checkAbsentValues(changes); err != nil {
		return nil, err
	}
	c := &change{metadata: n.Metadata, oldestEnded: n.OldestEnded, copies: set}
	v, err := p.follow(ctx, c, n, changes)
	if errors.Is(err, spec.ErrDamaged) {
		return nil, source.NeedFull("%v", err)
	}
	if err != nil {
		return nil, err
	}
	update, err := p.publish(c, v, current)
	if err != nil {
		return nil, err
	}
	return update, update.Table.CheckIncremental()
}

// checkAbsentValues asks for a full run if a partition column gains or loses NOT NULL,
// which decides whether a file with no value is under null or the empty string.
func (p publisher) checkAbsentValues(changes *deltalog.Changes) error {
	published := *p.run.State.Published
	if published.Metadata.SchemaString == changes.Metadata.SchemaString {
		return nil
	}
	before, err := deltalog.ParseSchema(published)
	isAlike := func(a, b deltalog.Field) bool { return a.Nullable == b.Nullable }
	if err != nil || !slices.EqualFunc(before.Partition, changes.Schema.Partition, isAlike) {
		return source.NeedFull("a partition column's NOT NULL has changed")
	}
	return nil
}

// follow plans a generation, if there are commits or a snapshot is due to expire.
func (p publisher) follow(ctx context.Context, c *change, n notes, changes *deltalog.Changes) (*version, error) {
	if keep, _ := p.retention(changes.Head); len(changes.Commits) == 0 && !keep.Expires(n.OldestEnded) {
		p.sweep(c, n.Retired, retire.All)
		return p.newVersion(nil, changes.Head, changes.Schema)
	}
	old, err := p.readLedger(ctx, n.Metadata)
	if err != nil {
		return nil, err
	}
	v, err := p.newVersion(old, changes.Head, changes.Schema)
	if err != nil {
		return nil, err
	}
	if v.Current() == nil || !state.SameMark(v.Mark, p.run.State.Published.Mark) {
		return nil, source.NeedFull("the Iceberg metadata is not of the published version")
	}

	r := &replay{generation: p.newGeneration(numberOf(n.Metadata), v.Ledger), version: v}
	p.findCopies(c.copies, v.Snapshots)
	if err := r.plan(ctx, c.copies, changes); err != nil {
		return nil, err
	}
	expired := v.Expire(v.keep)
	p.keepCopies(c.copies, v.Snapshots, r.mapped)
	c.oldestEnded, c.warnings = v.OldestEnded(), r.odd.warnings()
	c.retiring = []string{p.folder.path(n.Metadata)}
	reason := fmt.Sprintf("version %d is new", v.head.Version)
	if len(changes.Commits) == 0 {
		reason = expiring(expired)
		c.retiring = append(c.retiring, p.folder.path(v.Current().ManifestList))
	}
	c.publishes(r.generation, reason, r.files, func(ctx context.Context, _ func(string)) error {
		err := r.write(ctx, r.build)
		c.retire(p.pastObjects(expired)) // Only now are their manifests known.
		return err
	})
	p.sweep(c, n.Retired, r.sweepLimit)
	return v, nil
}
