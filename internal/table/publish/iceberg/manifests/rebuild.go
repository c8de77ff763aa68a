package manifests

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Wanted is a file that a set should list, in few bytes, since there may be millions.
type Wanted struct {
	Key    Key
	Digest Digest
}

// Sort puts files in the order of their keys.
func Sort(files []Wanted) {
	slices.SortFunc(files, func(a, b Wanted) int { return a.Key.compare(b.Key) })
}

// Rebuild keeps those manifests of a set that list the right files, and writes the others anew.
// It takes their entries in any order, from several goroutines, and holds them compressed.
type Rebuild struct {
	// Kept and Stale divide the manifests that the set had.
	Kept, Stale Set

	set Set
	// drafts has nil for each manifest of set that is kept.
	drafts []*draft
	start  func(sources map[string]string) (*writer, error)
	to     Output
	// finished is told of each manifest that has been put.
	finished func(Manifest) error
	// memory is what the drafts hold together.
	memory atomic.Int64
	// making is held while room is made.
	making sync.Mutex
}

// PlanRebuild compares the sorted files that are wanted with the digest of each manifest's own.
func PlanRebuild(set Set, digests []Digest, files []Wanted) *Rebuild {
	r := &Rebuild{}
	// The files from waiting to start belong to stale manifests, and are divided anew.
	waiting, start := 0, 0
	for i, m := range set {
		end, sum := start, Digest(0)
		for end < len(files) && (i == len(set)-1 || files[end].Key.compare(set[i+1].First) < 0) {
			sum += files[end].Digest
			end++
		}
		wouldLeaveFew := 0 < start-waiting && start-waiting < minFiles()
		if end-start == m.Files() && sum == digests[i] && !wouldLeaveFew {
			r.draft(files[waiting:start])
			r.set, r.drafts = append(r.set, m), append(r.drafts, nil)
			r.Kept, waiting = append(r.Kept, m), end
		} else {
			r.Stale = append(r.Stale, m)
		}
		start = end
	}
	r.draft(files[waiting:])
	return r
}

func (r *Rebuild) draft(files []Wanted) {
	for _, piece := range cut(files, func(f Wanted) Key { return f.Key }) {
		d := &draft{files: len(piece), sources: map[string]string{}}
		for _, f := range piece {
			d.digest += f.Digest
		}
		r.set, r.drafts = append(r.set, Manifest{First: piece[0].Key}), append(r.drafts, d)
	}
}

// HasDrafts reports, between passes, whether a manifest has yet to be written.
func (r *Rebuild) HasDrafts() bool {
	return slices.ContainsFunc(r.drafts, func(d *draft) bool { return d != nil && d.written == nil })
}

// Changes reports whether the set will differ.
func (r *Rebuild) Changes() bool { return len(r.Stale) > 0 || len(r.set) > len(r.Kept) }
