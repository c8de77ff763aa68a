package sync

import (
	"context"

	"github.com/deltasync/deltasync/internal/table/catalogtable"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/source"
)

// Prune drops the catalog table that the target names if it carries the Delta table's marker and
// that table's log is gone. Otherwise its plan is empty. A log that cannot be listed is an
// error, and a damaged one is not gone. It deletes no file, and uses only Target and DryRun.
func (s *Syncer) Prune(ctx context.Context, table string, o Options) (*Plan, error) {
	return forTable(table, Options{Target: o.Target, DryRun: o.DryRun}, func(root string, o Options) (*Plan, error) {
		e := entry.Entry{Root: root, Role: entry.RoleOf(o.Format), Target: entry.Merge(o.Target, entry.Default(root))}
		gone, err := source.Gone(ctx, s.Store, root)
		if err != nil {
			return nil, err
		}
		if !gone {
			return plan.New(e), nil
		}
		return s.dropOrphan(ctx, e, o.DryRun)
	})
}

// dropOrphan takes no lease, which would leave a state in a folder that has gone. If the
// table is created again meanwhile, its next sync finds no catalog table and makes one.
func (s *Syncer) dropOrphan(ctx context.Context, e entry.Entry, dryRun bool) (*Plan, error) {
	editor := &catalogtable.Editor{Entry: e}
	current, err := s.readWith(ctx, editor)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return plan.New(e), nil
	}
	if marker := catalogtable.MarkerOf(current); marker.Location == e.Root {
		editor.Entry.Role, editor.Entry.Target.Format = marker.Role, marker.Format
	}
	if err := editor.CheckOwner(current, false); err != nil {
		return nil, err
	}
	p := plan.New(editor.Entry)
	p.Mode, p.Table = Full, &TableChange{Action: Delete, Reason: "its Delta table is gone"}
	if dryRun {
		return p, nil
	}
	return p, editor.Catalog.DropTable(ctx, e.Name())
}
