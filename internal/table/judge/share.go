package judge

import (
	"cmp"
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/share"
)

// requestBytes is what a copy gets through in the time that its requests take.
const requestBytes = 384 << 10

// Weight is the work of copying a file of some size.
func Weight(size int64) int64 { return size + requestBytes }

// awaitsCopy reports whether the log alone shows that a copy is to be made.
func (m Misread) awaitsCopy() bool { return m.logged && !m.hadCopy }

// leaveToWorkers spares the footers of the files that await a copy, if those are too many for the run.
// Whoever makes a copy reads its footer anyway.
func (h *hearing) leaveToWorkers(ctx context.Context) {
	var load share.Load
	for _, m := range h.misread {
		if m.awaitsCopy() {
			load.Bytes += Weight(m.File.Size)
			load.Parts++
		}
	}
	if count := share.Ahead(ctx, h.Spread, load); count > 1 {
		h.found.Shares = count
	}
}

func (h *hearing) isForWorkers(m Misread) bool { return h.found.Shares > 0 && m.awaitsCopy() }

// card is a file that is to be dealt to a share.
type card struct {
	path   uint64
	weight int64
}

// ofShare leaves only the files of the judge's share, if it has one. It goes by the log alone, so all workers
// deal alike whatever has been copied meanwhile, and each reads only its own footers.
func (j *Judge) ofShare(ctx context.Context, v Version, partitions []partition) ([]partition, error) {
	if j.Share.Count == 0 {
		return partitions, nil
	}
	// The files that the log faults are dealt apart, since they are the likeliest to need a copy.
	faulted, others := make([][]card, len(partitions)), make([][]card, len(partitions))
	err := onAllCores(ctx, partitions, func(i int, files []deltalog.File) {
		for _, f := range files {
			deck := &others[i]
			if v.Copier.JudgeLog(f) != nil {
				deck = &faulted[i]
			}
			*deck = append(*deck, card{xxhash.Sum64String(f.Path), Weight(f.Size)})
		}
	})
	mine := map[uint64]bool{}
	j.deal(slices.Concat(faulted...), mine)
	j.deal(slices.Concat(others...), mine)

	isAnothers := func(f deltalog.File) bool { return !mine[xxhash.Sum64String(f.Path)] }
	own := make([]partition, len(partitions))
	for i, p := range partitions {
		files := func() []deltalog.File { return slices.DeleteFunc(slices.Clone(p.files()), isAnothers) }
		own[i] = partition{p.name, files}
	}
	return own, err
}

// deal gives each card, from the heaviest on, to the share that has least.
func (j *Judge) deal(deck []card, mine map[uint64]bool) {
	slices.SortFunc(deck, func(a, b card) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.path, b.path))
	})
	weights := make([]int64, j.Share.Count)
	for _, c := range deck {
		lightest := slices.Index(weights, slices.Min(weights))
		weights[lightest] += c.weight
		if lightest == j.Share.Index {
			mine[c.path] = true
		}
	}
}
