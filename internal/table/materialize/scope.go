package materialize

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/state"
)

const (
	// sampleSize is the most footers that a run reads while nothing points to a misread.
	sampleSize = 1000
	// endSize is how many of a commit's first files a sample takes in, and of its last.
	endSize = 100
)

// Listed hands use the paths that the entry lists as a run of ours wrote them. Several goroutines may call use at once.
type Listed func(ctx context.Context, use func(paths []string)) error

// Scope says which of a table's files are being mapped.
type Scope struct {
	whole bool
	// ends are the paths of the oldest and the newest files.
	ends   []string
	cursor *state.Cursor
	listed Listed
}

// Whole is the scope of all the files of a snapshot that was read with deltalog.Ages. The cursor of an
// unfinished run and what is listed, either of which may be nil, spare footers where all have to be judged.
func Whole(snapshot *deltalog.Snapshot, cursor *state.Cursor, listed Listed) Scope {
	ends := slices.Concat(snapshot.Oldest, snapshot.Newest)
	return Scope{whole: true, ends: ends, cursor: cursor.At(snapshot.Mark), listed: listed}
}

// Added is the scope of the files that commits add. The others were judged when they came.
func Added(changes *deltalog.Changes) Scope {
	var paths []string
	for _, change := range changes.Files {
		if !change.Removed {
			paths = append(paths, change.Path)
		}
	}
	n := min(len(paths), endSize)
	return Scope{ends: slices.Concat(paths[:n], paths[len(paths)-n:])}
}

// draw picks a sample of many files: the oldest, the newest, and a share of the others. The share goes
// by a hash, so it is the same in each run at one version, and differs at the next.
type draw struct {
	seed uint64
	// isEnd holds the hashes of the oldest and the newest, and limit is the greatest hash of the others.
	isEnd map[uint64]bool
	limit uint64
}

func (s Scope) newDraw(files int, version int64) *draw {
	d := &draw{seed: uint64(version), isEnd: map[uint64]bool{}}
	// Twice the share that is needed is sure to be enough.
	d.limit = math.MaxUint64 / uint64(max(files/(2*sampleSize), 1))
	for _, path := range s.ends {
		d.isEnd[d.hash(path)] = true
	}
	return d
}

func (d *draw) hash(path string) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15 // It spreads the change of a few bits over all of them.
	return (xxhash.Sum64String(path) ^ d.seed) * goldenRatio
}

// rank is zero for the oldest and the newest files.
func (d *draw) rank(path string) uint64 {
	if hash := d.hash(path); !d.isEnd[hash] {
		return hash
	}
	return 0
}

// takes reports whether a file has a chance to be in the sample.
func (d *draw) takes(path string) bool { return d.rank(path) <= d.limit }

// best returns the sample among files that are in path order, with the oldest and the newest first.
func (d *draw) best(files []candidate) (sample []candidate) {
	for _, c := range files {
		if d.takes(c.file.Path) {
			sample = append(sample, c)
		}
	}
	byRank := func(a, b candidate) int { return cmp.Compare(d.rank(a.file.Path), d.rank(b.file.Path)) }
	slices.SortStableFunc(sample, byRank)
	return sample[:min(len(sample), sampleSize)]
}
