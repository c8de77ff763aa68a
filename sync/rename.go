package sync

import (
	"context"

	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Rename publishes the entry that the options name under to's Database and Table, of which an
// empty one stays as it is, and then drops the old catalog table. With Options.KeepTable it hands
// that table back instead. Other people's parameters and comments carry over; grants do not.
//
// One of the two names is whole at every moment. If the call is cut short, the same call finishes it.
func (s *Syncer) Rename(ctx context.Context, table string, to Target, o Options) (Transfer, error) {
	asked := o
	return forTable(table, o, func(root string, o Options) (Transfer, error) {
		c := s.newCall(ctx, root, o)
		old, pin, err := c.findRenamed(ctx)
		if err != nil {
			return Transfer{}, err
		}
		asked.Target = entry.Merge(Target{Database: to.Database, Table: to.Table}, old.Entry.Target)
		asked.Version = pin
		t, err := s.newTransfer(ctx, root, asked, old.Policy)
		if err != nil {
			return Transfer{}, err
		}
		t.former = &old.Entry
		return t.run(ctx)
	})
}

// findRenamed returns the entry that the options name, and its version if it is a pin. A live
// table that is not named need not be published yet, since its name may be what stands in its way.
func (c *call) findRenamed(ctx context.Context) (_ *state.Stored, pin *int64, _ error) {
	seen, err := c.findMarked(ctx)
	if err != nil || seen.Entry.Role == entry.Live && c.options.Table == "" {
		return seen, nil, err
	}
	r, err := c.open(ctx, seen, checkTheName)
	if err != nil || seen.HasName() {
		return seen, seen.Pin, err
	}
	current, err := r.job.Table.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	if current == nil || !catalogtable.Owns(seen.Entry, current) {
		return nil, nil, invalid("nothing is published as %s; %s", seen.Entry.Name(), checkTheName)
	}
	return seen, catalogtable.MarkerOf(current).Pin, nil
}
