package iceberg

import (
	"slices"

	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/history"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/sync/plan"
)

// pastObjects returns the paths of the manifest lists, and of all that only earlier snapshots use.
func (p publisher) pastObjects(snapshots []*history.Snapshot) (paths []string) {
	for _, s := range snapshots {
		paths = append(paths, s.Last...)
		if s.ManifestList != "" {
			paths = append(paths, p.folder.path(s.ManifestList))
		}
	}
	return paths
}

// collect retires every object that neither the ledger's snapshots nor the live paths account for.
// It thereby finds what runs that died, and engines, have left.
func (p publisher) collect(c *change, have *observed, ledger *history.Ledger, live []string) {
	c.stored = have.stored
	unused := map[string]bool{}
	for path := range have.stored {
		if isOurs(path) {
			unused[path] = true
		}
	}
	own := []string{hintPath, p.folder.path(c.metadata), p.folder.path(listOf(c.metadata))}
	for _, path := range slices.Concat(own, live, c.abandoned, p.pastObjects(ledger.Snapshots)) {
		delete(unused, path)
	}
	waiting, fresh := p.notes().Retired.Review(unused)
	p.sweep(c, waiting, retire.All)
	c.retiring, c.oldestEnded = fresh, ledger.OldestEnded()
}

// abandon has the run first delete what unfinished runs wrote and none can take over, since no page that counts
// names it. Such objects are newer than every metadata file, so no reader has seen them and they need no grace
// period. They could be too many for the state.
func (p publisher) abandon(c *change, have *observed, named map[string]bool) {
	// Where the state has been lost, their writer may still be at work.
	if p.run.DriftOnly || !p.run.State.Dirty {
		return
	}
	for path := range have.stored {
		if isOurs(path) && !named[path] && generationOf(path) > have.newest {
			c.abandoned = append(c.abandoned, path)
			const reason = "a sync that did not finish left it"
			c.steps = append(c.steps, plan.ManifestChange{Action: plan.Delete, Path: path, Reason: reason})
		}
	}
}

// oneRequest is how many objects one request deletes, even in a run with a deadline.
const oneRequest = 100

// sweep deletes up to limit of the retired objects whose grace period is over, and has the others wait.
func (p publisher) sweep(c *change, retired retire.List, limit int) {
	// Until the state has settled, a late request may yet switch the table to metadata that looks unused.
	if p.run.DriftOnly || p.run.Started.Before(p.run.State.SettlesAt) {
		limit = 0
	}
	due, waiting := retired.Split(p.run.Started.Add(-p.run.Grace), limit)
	c.waiting = waiting
	for _, path := range due {
		if isOurs(path) {
			c.delete(path, "no snapshot uses it, and its grace period is over")
		}
	}
}

// keepCopies keeps the copies of earlier snapshots, other than those that the run has just mapped a file to.
func (p publisher) keepCopies(copies *copies.Set, snapshots []*history.Snapshot, mapped map[string]bool) {
	for _, path := range p.pastObjects(snapshots) {
		if copyPath, isCopy := p.folder.copyPath(path); isCopy && !mapped[path] {
			copies.Keep(copyPath)
		}
	}
}

// findCopies notes that the copies of earlier snapshots exist. Those that are then not kept are retired.
func (p publisher) findCopies(copies *copies.Set, snapshots []*history.Snapshot) {
	for _, path := range p.pastObjects(snapshots) {
		if copyPath, isCopy := p.folder.copyPath(path); isCopy {
			copies.Found(copyPath)
		}
	}
}

// retire leaves copies to the loop.
func (c *change) retire(paths []string) {
	for _, path := range paths {
		if isOurs(path) {
			c.retiring = append(c.retiring, path)
		}
	}
}
