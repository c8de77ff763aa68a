package health

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake/inventory"
	"github.com/deltasync/deltasync/sync"
)

// traceGone gives a problem to each catalog table whose Delta table has gone. It returns
// the tables without those that they moved to, which are unpublished for that reason.
func (c *check) traceGone(ctx context.Context, tables []*table) []*table {
	var byID map[string][]*table
	arrived := map[*table]bool{}
	for _, t := range tables {
		for _, orphan := range t.inGlue {
			if !t.gone || !orphan.Ours {
				continue
			}
			if byID == nil {
				byID = c.identify(ctx, tables)
			}
			heirs := byID[orphan.TableID]
			t.problems = append(t.problems, orphaned(orphan, heirs))
			if len(heirs) == 1 {
				arrived[heirs[0]] = heirs[0].live() == nil
			}
		}
	}
	return slices.DeleteFunc(tables, func(t *table) bool { return arrived[t] })
}

// identify sorts the tables by their ids, which a move leaves as they are.
func (c *check) identify(ctx context.Context, tables []*table) map[string][]*table {
	ids := make([]string, len(tables))
	var workers errgroup.Group
	workers.SetLimit(defaultFullAtOnce)
	for i, t := range tables {
		workers.Go(func() error {
			ids[i] = t.id(ctx)
			return nil
		})
	}
	_ = workers.Wait()
	byID := map[string][]*table{}
	for i, id := range ids {
		if id != "" {
			byID[id] = append(byID[id], tables[i])
		}
	}
	return byID
}

// id is empty for a table that cannot be read, which has a problem of its own.
func (t *table) id(ctx context.Context) string {
	if t.gone {
		return ""
	}
	if ours := t.findInGlue(func(found inventory.Table) bool { return found.Ours }); ours != nil {
		return ours.TableID
	}
	snapshot, err := deltalog.New(t.syncer.Store, t.url).Snapshot(ctx, deltalog.Latest, 0)
	if err != nil {
		return ""
	}
	return snapshot.Metadata.ID
}

func orphaned(orphan inventory.Table, heirs []*table) Problem {
	p := Problem{Location: orphan.Location, Target: orphan.Options(sync.Options{}).Target, Cause: Moved}
	var urls []string
	for _, heir := range heirs {
		urls = append(urls, heir.url)
	}
	switch len(heirs) {
	case 0:
		p.Cause, p.Reason = Deleted, "its Delta table is gone"
		p.Remedy = "restore the folder, or remove the catalog table"
		p.Command = append([]string{"deltasync", "prune", orphan.Location}, naming(p.Target)...)
	case 1:
		p.Reason = "its Delta table is now at " + urls[0]
		p.Command = append([]string{"deltasync", "move", orphan.Location, urls[0]}, naming(p.Target)...)
		if live := heirs[0].live(); live != nil && orphan.Live() {
			p.Remedy = "prune it, or put it with its grants in the place of " + name(live.Target).String()
		}
	default:
		p.Reason = "its Delta table is gone, and has copies at " + strings.Join(urls[:min(len(urls), 5)], ", ")
		p.Remedy = "give it to one of them with deltasync move, or remove it with deltasync prune"
	}
	return p
}
