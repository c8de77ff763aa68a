package optimize

import (
	"slices"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// ledger keeps count of what a run does to the files that the manifests list. It is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	// old has the merged copies from before the run, and made its own. Of either, those in joined are gone again.
	old, made []*copies.Merged
	joined    map[*copies.Merged]bool
	// merged is the data files that no merged copy stood for.
	merged upkeep.Files
}

func newLedger(old []*copies.Merged) *ledger {
	return &ledger{old: old, joined: map[*copies.Merged]bool{}}
}

// add takes a new copy, with what it was made of.
func (l *ledger) add(m *copies.Merged, files []*deltalog.Add, joined []*copies.Merged) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.made = append(l.made, m)
	for _, a := range files {
		l.merged.Add(a.Path, a.Size)
	}
	for _, each := range joined {
		l.joined[each] = true
	}
}

// all returns the merged copies that a sync would list now.
func (l *ledger) all() []*copies.Merged {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Concat(l.old, l.made), func(m *copies.Merged) bool { return l.joined[m] })
}

// count turns a result's sizes from those of the table into those of what is listed. It follows the last add.
func (l *ledger) count(r *Result, folder *copies.Folder) {
	addParts := func(to *upkeep.Files, m *copies.Merged) {
		for i, part := range m.Parts {
			path := "" // A predicted copy has no name.
			if m.Name != "" {
				path = folder.PartPath(m.Name, i)
			}
			to.Add(path, part.Bytes)
		}
	}
	r.Removed = l.merged
	for _, m := range l.old {
		r.Before = Size{r.Before.Files - m.Files + len(m.Parts), r.Before.Bytes - m.SourceBytes + m.Bytes()}
		if l.joined[m] {
			addParts(&r.Removed, m)
		}
	}
	partitions := map[string]bool{}
	for _, m := range l.made {
		partitions[m.Partition] = true
		if !l.joined[m] {
			addParts(&r.Added, m)
		}
	}
	r.Partitions = len(partitions)
	r.sumUp()
}
