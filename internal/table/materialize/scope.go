package materialize

import (
	"cmp"
	"context"
	"hash/crc32"
	"iter"
	"slices"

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

// sample returns the oldest and the newest of many files, and after them a share of the others.
// The share goes by a hash, so it is the same in each run at one version, and differs at the next.
func (s Scope) sample(files iter.Seq[candidate], count int, version int64) []candidate {
	type ranked struct {
		candidate
		rank uint32
	}
	hash := pathHash(version)
	isEnd := map[uint32]bool{}
	for _, path := range s.ends {
		isEnd[hash(path)] = true
	}
	// Twice the share that is needed is sure to be enough.
	limit := uint64(2*sampleSize) << 32 / uint64(count)
	var drawn []ranked
	for c := range files {
		rank := hash(c.file.Path)
		if isEnd[rank] {
			rank = 0
		}
		if uint64(rank) <= limit {
			drawn = append(drawn, ranked{c, rank})
		}
	}
	slices.SortFunc(drawn, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), byPath(a.candidate, b.candidate))
	})
	sample := make([]candidate, min(len(drawn), sampleSize))
	for i := range sample {
		sample[i] = drawn[i].candidate
	}
	return sample
}

// pathHash returns a hash function that is quick enough for millions of paths.
func pathHash(seed int64) func(path string) uint32 {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	var buffer []byte
	return func(path string) uint32 {
		const goldenRatio = 0x9e3779b1 // Spreads the checksums of similar paths.
		buffer = append(buffer[:0], path...)
		return crc32.Update(uint32(seed), castagnoli, buffer) * goldenRatio
	}
}
