package health

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/glue"
	tableentry "github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// twin is a table that has the id of one that has gone. A move keeps the id, but so does any copy.
type twin struct {
	*table
	id string
	// cameFrom is the table whose state was moved or copied along with it, if any.
	cameFrom string
}

// signsOfAMove are in order of weight. One counts if it fits a single twin.
var signsOfAMove = []func(gone *table, t twin) bool{
	func(gone *table, t twin) bool { return t.cameFrom == gone.url },
	func(gone *table, t twin) bool { return t.live() == nil && path.Base(t.url) == path.Base(gone.url) },
	func(_ *table, t twin) bool { return t.live() == nil },
	func(*table, twin) bool { return true },
}

// traceGone gives a problem to each catalog table whose Delta table has gone. It returns
// the tables without those that they moved to, which are unpublished for that reason.
func (c *check) traceGone(ctx context.Context, tables []*table) []*table {
	gone := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return !t.gone || t.markedID() == "" })
	if len(gone) == 0 {
		return tables
	}
	c.each(ctx, gone, c.findUnprunable)
	twins, heirs, taken := c.identify(ctx, tables), map[*table]*table{}, map[*table]bool{}
	for _, sign := range signsOfAMove {
		for _, t := range gone {
			// A catalog table cannot follow its Delta table into another catalog.
			unfit := func(other twin) bool {
				return taken[other.table] || !sign(t, other) || !c.ShareCatalog(ctx, t.url, other.url)
			}
			fitting := slices.DeleteFunc(slices.Clone(twins[t.markedID()]), unfit)
			if len(fitting) == 1 && heirs[t] == nil {
				heirs[t], taken[fitting[0].table] = fitting[0].table, true
			}
		}
	}
	for _, t := range gone {
		for _, orphan := range t.inGlue {
			switch {
			case !orphan.Ours:
			case heirs[t] != nil:
				t.problems = append(t.problems, moved(orphan, heirs[t]))
			default:
				t.problems = append(t.problems, t.deleted(orphan, twins[t.markedID()]))
			}
		}
	}
	return slices.DeleteFunc(tables, func(t *table) bool { return taken[t] && t.live() == nil })
}

// findUnprunable leaves any other error for the prune itself to report.
func (c *check) findUnprunable(ctx context.Context, t *table) error {
	return c.inTurn(ctx, func() error {
		for _, orphan := range t.inGlue {
			_, err := t.syncer.Prune(ctx, t.url, orphan.Options(sync.Options{DryRun: true}))
			refusal, refused := errors.AsType[*sync.Refusal](err)
			if refused && refusal.Cause == plan.NotOurs {
				t.unprunable = append(t.unprunable, orphan.Target)
			}
		}
		return nil
	})
}

// markedID is the Delta table's id as our catalog tables have it, if there are any.
func (t *table) markedID() string {
	if ours := t.findInGlue(func(found glue.Table) bool { return found.Ours }); ours != nil {
		return ours.TableID
	}
	return ""
}

// identify sorts the tables that exist by their ids.
func (c *check) identify(ctx context.Context, tables []*table) map[string][]twin {
	all := make([]twin, len(tables))
	var started []*lake.Work
	for i, t := range tables {
		if !t.gone {
			started = append(started, c.pool.Go(ctx, func() error {
				all[i] = c.readTwin(ctx, t)
				return nil
			}))
		}
	}
	for _, work := range started {
		_ = work.Wait()
	}
	byID := map[string][]twin{}
	for _, t := range all {
		if t.id != "" {
			byID[t.id] = append(byID[t.id], t)
		}
	}
	return byID
}

// readTwin leaves the id empty for a table that cannot be read, which has a problem of its own.
func (c *check) readTwin(ctx context.Context, t *table) twin {
	found := twin{table: t, id: t.markedID()}
	if found.id != "" {
		return found
	}
	_ = c.inTurn(ctx, func() error {
		snapshot, err := deltalog.New(t.syncer.Store, t.url).Snapshot(ctx, deltalog.Latest, 0)
		if err != nil {
			return err
		}
		live, err := state.Load(ctx, t.syncer.Store, tableentry.Entry{Root: t.url, Main: true})
		if err == nil {
			found.id, found.cameFrom = snapshot.Metadata.ID, live.CameFrom
		}
		return err
	})
	return found
}

func orphaned(orphan glue.Table, cause Cause, reason string) Problem {
	return Problem{
		Location: orphan.Location,
		Target:   orphan.Options(sync.Options{}).Target,
		Cause:    cause,
		Reason:   reason,
	}
}

func moved(orphan glue.Table, heir *table) Problem {
	p := orphaned(orphan, Moved, "its Delta table is now at "+heir.url)
	p.Command = append([]string{"deltasync", "move", orphan.Location, heir.url}, naming(p.Target)...)
	if live := heir.live(); live != nil && orphan.Main {
		p.Remedy = fmt.Sprintf("prune it, or put it with its grants in the place of %s", name(live.Target))
	}
	return p
}

func (t *table) deleted(orphan glue.Table, twins []twin) Problem {
	p := orphaned(orphan, Deleted, "its Delta table is gone")
	p.Remedy = "restore the folder, or remove the catalog table"
	p.Command = append([]string{"deltasync", "prune", orphan.Location}, naming(p.Target)...)
	if len(twins) > 0 {
		p.Remedy += fmt.Sprintf("; if it moved to a copy such as %s, use deltasync move instead", twins[0].url)
	}
	// Where only the log has gone, a table that someone else made still has its rows.
	isAdopted := func(e entry) bool { return orphan.Is(e.Target) && e.Published && !e.Made }
	if slices.ContainsFunc(t.entries, isAdopted) || slices.Contains(t.unprunable, orphan.Target) {
		p.Remedy = "restore the log, or hand the catalog table back"
		p.Command = append(t.command("unpublish", p.Target), "--keep-table")
	}
	return p
}
