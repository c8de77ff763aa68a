package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/property"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/history"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync/plan"
)

func (p publisher) Full(ctx context.Context, comparison publish.Comparison) (*publish.Update, error) {
	snapshot := comparison.Snapshot
	have, err := p.observeWith(ctx, comparison.Current, comparison.Copies)
	if err != nil {
		return nil, err
	}
	v, err := p.newVersion(have.ledger, snapshot.Head, snapshot.Schema)
	if err != nil {
		return nil, err
	}
	if err := p.checkLineage(ctx, v); err != nil {
		return nil, err
	}
	if err := p.rememberDropped(ctx, v, snapshot); err != nil {
		return nil, err
	}
	was, err := p.readListed(ctx, v, have)
	if err != nil {
		return nil, err
	}
	want, err := p.desire(v, snapshot, have.copies)
	if err != nil {
		return nil, err
	}

	c := &change{metadata: have.metadata, copies: have.copies, totals: want.totals}
	c.warnings = slices.Concat(p.interference(comparison.Current, have), want.warnings, p.readerWarnings(v))
	if err := p.compare(ctx, c, v, have, was, want); err != nil {
		return nil, err
	}
	update, err := p.publish(c, v, comparison.Current)
	if err != nil {
		return nil, err
	}
	return update, p.keepOptimizersOff(ctx, update)
}

// checkLineage starts the table over unless its snapshots are earlier versions of this log.
func (p publisher) checkLineage(ctx context.Context, v *version) error {
	if v.Current() == nil || state.SameMark(v.Mark, v.head.Mark) {
		return nil
	}
	_, err := p.run.Source.Tail(ctx, v.Mark)
	_, diverged := errors.AsType[*source.NeedsFull](err)
	if !diverged && (err != nil || v.Mark.Version < v.head.Version) {
		return err
	}
	v.Broken = fmt.Sprintf("it does not go on from version %d", v.Mark.Version)
	v.Snapshots, v.Data, v.Deletes = nil, nil, nil
	return nil
}

// compare plans a generation if the version needs one, and retires what is then unused.
func (p publisher) compare(
	ctx context.Context, c *change, v *version, have *observed, was *listed, want *desired,
) error {
	was.discardNullKeys(v)
	r := p.planRebuild(v, was, want)
	named, err := p.resume(ctx, r, have, want)
	if err != nil {
		return err
	}
	p.abandon(c, have, named)
	if damage := cmp.Or(was.damage, p.missingPast(v, have)); damage != "" {
		v.Broken, v.Snapshots = damage, nil
	}
	r.migration, err = p.planMigration(ctx, v, slices.Concat(r.data.Kept, r.deletes.Kept))
	if err != nil {
		return err
	}
	if v.Broken != "" && have.ledger != nil && len(have.ledger.Snapshots) > 0 && !p.run.Entry.Pinned {
		c.warnings = append(c.warnings, "the Iceberg table's history starts again, because "+v.Broken)
	}

	isNew := v.Current() == nil || v.Mark.Version != v.head.Version
	if isNew {
		committed, err := p.commitTime(ctx, v.head)
		if err != nil {
			return err
		}
		v.Add(v.head.Mark, committed, spec.Append) // Until its manifests show more.
	}
	if n := len(v.Snapshots); n > 1 {
		v.Snapshots[n-2].Last = append(v.Snapshots[n-2].Last, r.dropped...)
	}
	v.Revive(r.liveCopies)
	expired := v.Expire(v.keep)
	p.keepCopies(c.copies, v.Snapshots, nil)

	if reason := whyRewrite(v, have, r, isNew, expired); reason != "" {
		r.generation = p.newGeneration(max(have.newest, r.inherited.generation-1), v.Ledger)
		v.Current().ManifestList, v.Current().SchemaID = "", v.Schema().ID
		c.publishes(r.generation, reason, want.totals.Files, func(ctx context.Context, reached func(string)) error {
			pages, err := r.writeWithJournal(ctx, reached)
			c.retire(pages)
			return err
		})
	}
	p.collect(c, have, v.Ledger, r.live)
	p.mendHint(c, have)
	return nil
}

// whyRewrite says why the published generation will not do, if it will not.
func whyRewrite(v *version, have *observed, r *rebuild, isNew bool, expired []*history.Snapshot) string {
	switch {
	case have.ledger == nil:
		return fmt.Sprintf("version %d has no Iceberg metadata", v.head.Version)
	case v.Broken != "":
		return v.Broken
	case have.ledger.Outage != "":
		return "the table is no longer refused"
	case r.migration != nil:
		return earlierFormat
	case isNew:
		return fmt.Sprintf("version %d is new", v.head.Version)
	case r.data.Changes() || r.deletes.Changes():
		return "the manifests list other files than they should"
	case v.Redefined:
		return "the schema differs from the log's"
	case len(expired) > 0:
		return expiring(expired)
	}
	return have.damage
}

func expiring(expired []*history.Snapshot) string {
	return "to expire " + units.Count(len(expired), "snapshot")
}

// missingPast names an object of an earlier snapshot that is gone, if one is.
func (p publisher) missingPast(v *version, have *observed) string {
	for _, path := range p.pastObjects(v.Snapshots) {
		if _, exists := have.stored[path]; isOurs(path) && !exists {
			return p.folder.url(path) + " is missing"
		}
	}
	return ""
}

// mendHint has a run that publishes no generation write the hint all the same, if that is wrong.
func (p publisher) mendHint(c *change, have *observed) {
	if p.run.Entry.Target.Catalog != plan.File || c.writesHint || have.hint == hintOf(c.metadata) {
		return
	}
	c.writesHint = true
	step := plan.ManifestChange{Action: plan.Update, Path: hintPath, Reason: "it does not name the current metadata"}
	c.steps = append(c.steps, step)
}

// commitTime returns the time that Delta's own time travel gives a version.
func (p publisher) commitTime(ctx context.Context, head deltalog.Head) (time.Time, error) {
	inCommit, _ := property.Bool(head, "delta.enableInCommitTimestamps", false)
	if !inCommit || head.File != fmt.Sprintf("%020d.json", head.Version) {
		return head.Modified, nil
	}
	commit, err := p.log.ReadCommit(ctx, head.Version)
	if err != nil {
		return time.Time{}, err
	}
	return commit.Time, nil
}

func (p publisher) pathsOf(set manifests.Set) (paths []string) {
	for _, m := range set {
		paths = append(paths, p.folder.path(m.URL))
	}
	return paths
}
