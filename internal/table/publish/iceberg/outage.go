package iceberg

import (
	"context"
	"maps"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/history"
)

// Fail publishes metadata that hides every snapshot, and sends readers to a file that is named after the cause.
// The metadata itself stays sound, and with it the guards. The ledger keeps the history for when the table comes back.
func (p publisher) Fail(ctx context.Context, o publish.Outage) (*publish.Update, error) {
	if o.Begun || o.Table.Want == nil {
		return p.run.TableOnly(deltalog.Head{}, o.Table), nil
	}
	have, err := p.observe(ctx, o.Table.Current)
	if err != nil {
		return nil, err
	}
	ledger := have.ledger
	if ledger == nil {
		ledger, err = p.emptied(nil)
	}
	if err != nil {
		return nil, err
	}
	c := &change{metadata: have.metadata, stored: have.stored, waiting: p.notes().Retired}
	c.copies, err = p.run.Copies.ListInUse(ctx, p.Files)
	if err != nil {
		return nil, err
	}
	missing := p.folder.url(metadataFolder + o.FileName())
	switch {
	case ledger == nil: // Not even the columns are known.
		c.metadata = missing + metadataSuffix
	case ledger.Outage != missing || have.damage != "":
		ledger.Outage = missing
		if have.metadata != "" {
			c.retiring = []string{p.folder.path(have.metadata), p.folder.path(listOf(have.metadata))}
		}
		p.publishLedger(c, have, ledger, "to have queries fail")
	}
	return p.pointAt(c, have, o.Table), nil
}

func (p publisher) Withdraw(ctx context.Context, table *catalogtable.Change) (*publish.Update, error) {
	have, err := p.observe(ctx, table.Current)
	if err != nil {
		return nil, err
	}
	ledger, err := p.emptied(have.ledger)
	if err != nil || ledger == nil || table.Want == nil {
		return p.run.TableOnly(deltalog.Head{}, table), err
	}
	c := &change{metadata: have.metadata, copies: have.copies}
	if have.ledger == nil || have.ledger.Current() != nil || have.ledger.Outage != "" || have.damage != "" {
		p.publishLedger(c, have, ledger, "the table is withdrawn")
	}
	p.collect(c, have, ledger, nil)
	return p.pointAt(c, have, table), nil
}

// publishLedger plans a generation that has no manifests of its own.
func (p publisher) publishLedger(c *change, have *observed, ledger *history.Ledger, reason string) {
	g := p.newGeneration(have.newest, ledger)
	c.publishes(g, reason, 0, func(ctx context.Context, _ func(string)) error { return g.write(ctx, nil) })
}

// pointAt returns the update that makes both changes, and leaves the catalog table at the metadata of the first.
func (p publisher) pointAt(c *change, have *observed, table *catalogtable.Change) *publish.Update {
	p.mendHint(c, have)
	want := *table.Want
	want.Parameters = maps.Clone(want.Parameters)
	want.Parameters[ddl.MetadataLocation] = c.metadata
	return p.update(c, deltalog.Head{}, p.run.Table.Compare(table.Current, &want))
}
