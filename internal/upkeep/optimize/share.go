package optimize

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// Shares are cut from the files of one version, so all workers cut them alike whenever they start,
// and none takes a file that another has written. The files stand in a row, by partition and then
// by age. A share is an even part of that row, but no cut goes through a partition of under two stretches,
// or within half a stretch of a partition's end.

const (
	// openingBytes is what a merge gets through in the time that it takes to open a file.
	openingBytes = 32 << 10
	// sortingCost is how many times as long as a merge a sort takes.
	sortingCost = 4
	// filesInAPiece is the least that a share sorts together, of a partition that has as much.
	filesInAPiece = 16
)

func (c compaction) grain() (stretch, cost int64) { return c.target, 1 }

func (o *order) grain() (stretch, cost int64) {
	return min(o.target, maxJoinedBytes/filesInAPiece) * filesInAPiece, sortingCost
}

func weightOf(a *deltalog.Add) int64 { return a.Size + openingBytes }

// load takes the files beyond the limit of a commit to be like the others.
func (p *Plan) load() (all share.Load, files int) {
	stretch, cost := p.goal.grain()
	var weight float64
	var parts int64
	for _, partition := range p.partitions {
		own := bytesOf(partition) + float64(len(partition))*openingBytes
		weight, parts, files = weight+own, parts+max(int64(own)/stretch, 1), files+len(partition)
	}
	scale := float64(files+p.postponed) / float64(max(files, 1))
	all = share.Load{Bytes: int64(weight*scale) * cost, Parts: int(float64(parts) * scale)}
	return all, files + p.postponed
}

// divideLoad returns the bytes of a plan that are done and the load that is not, by the number of files that remain.
func (p *Plan) divideLoad(remaining int) (done int64, left share.Load) {
	all, files := p.load()
	part := float64(remaining) / float64(max(files, 1))
	left = share.Load{Bytes: int64(float64(all.Bytes) * part), Parts: int(float64(all.Parts) * part)}
	return all.Bytes - left.Bytes, left
}

// place is a file in the row. Only a candidate has a weight.
type place struct {
	partition, path uint64
	age, weight     int64
	isWorthAlone    bool
}

// filesOfShare returns the test for the files of the options' share. Without a share, every file passes.
func filesOfShare(ctx context.Context, t *upkeep.Table, o Options) (func(*deltalog.Add) bool, error) {
	if o.Share.Count == 0 {
		return func(*deltalog.Add) bool { return true }, nil
	}
	then := *t
	if o.Share.Version != t.State.Version {
		var err error
		then.State, err = t.Log.State(ctx, o.Share.Version)
		if errors.Is(err, deltalog.ErrNoSuchVersion) {
			return func(*deltalog.Add) bool { return false }, nil
		}
		if err != nil {
			return nil, err
		}
	}
	c, err := newChooser(&then, o)
	if err != nil {
		return nil, err
	}
	row, err := c.lineUp(ctx)
	stretch, _ := c.goal.grain()
	paths := cut(row, stretch, o.Share)
	return func(a *deltalog.Add) bool { return paths[xxhash.Sum64String(a.Path)] }, err
}

// lineUp returns each partition's files. Those that are no candidates come first,
// so that only the share with the partition's start takes any as companions.
func (c *chooser) lineUp(ctx context.Context) (partitions [][]place, _ error) {
	var row []place
	err := c.State.Replay(ctx, deltalog.Visitor{Add: func(a *deltalog.Add) error {
		if !c.matches(a.Partition) {
			return nil
		}
		p := place{partition: xxhash.Sum64String(partitionKey(a, c.State.Schema.Partition))}
		p.path = xxhash.Sum64String(a.Path)
		if c.goal.wants(a) {
			p.age, p.weight, p.isWorthAlone = max(a.ModificationTime, 1), weightOf(a), c.goal.isWorthStarting(a, true)
		}
		row = append(row, p)
		return nil
	}})
	slices.SortFunc(row, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.age, b.age), cmp.Compare(a.path, b.path))
	})
	for start, end := 0, 1; end <= len(row); end++ {
		if end == len(row) || row[end].partition != row[start].partition {
			partitions, start = append(partitions, row[start:end]), end
		}
	}
	return partitions, err
}

// weigh gives no weight to a partition that would be left as it is.
func weigh(partition []place) (weight float64) {
	candidates, isWorthAlone := 0, false
	for _, p := range partition {
		if p.weight > 0 {
			weight, candidates, isWorthAlone = weight+float64(p.weight), candidates+1, isWorthAlone || p.isWorthAlone
		}
	}
	if candidates == 1 && !isWorthAlone {
		return 0
	}
	return weight
}

// cut returns the paths of a share. A file belongs to the share that has its middle.
func cut(partitions [][]place, stretch int64, s share.Share) map[uint64]bool {
	var total, before float64
	for _, partition := range partitions {
		total += weigh(partition)
	}
	paths := map[uint64]bool{}
	for _, partition := range partitions {
		weight := weigh(partition)
		if weight == 0 {
			continue
		}
		margin := float64(stretch / 2)
		if weight < 2*float64(stretch) {
			margin = weight / 2
		}
		var within int64
		for _, p := range partition {
			middle := before + min(max(float64(within+p.weight/2), margin), weight-margin)
			if min(int(middle/total*float64(s.Count)), s.Count-1) == s.Index {
				paths[p.path] = true
			}
			within += p.weight
		}
		before += weight
	}
	return paths
}
