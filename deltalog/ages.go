package deltalog

import (
	"cmp"
	"math"
	"slices"
)

// agedFiles is how many of the oldest files a snapshot names, and of the newest.
const agedFiles = 100

// oldestAndNewest takes blocks that are newest first.
func oldestAndNewest(live fileList) (oldest, newest []string) {
	first, last := leastFiles{limit: math.MaxInt64}, leastFiles{limit: math.MaxInt64}
	for _, b := range slices.Backward(live) {
		for i := range b.entries {
			first.offer(b, i, b.times[i])
		}
	}
	for _, b := range live {
		for i := range slices.Backward(b.entries) {
			last.offer(b, i, -b.times[i])
		}
	}
	return first.paths(), last.paths()
}

// leastFiles keeps the files of the least ranks, and of equal ones those offered first.
type leastFiles struct {
	files []rankedFile
	// limit is the rank that a file has to be below to have a chance.
	limit int64
}

type rankedFile struct {
	path string
	rank int64
}

func (l *leastFiles) offer(b *block, i int, rank int64) {
	if rank >= l.limit || b.entries[i].values == superseded {
		return
	}
	l.files = append(l.files, rankedFile{b.file(i).Path, rank})
	if len(l.files) == 4*agedFiles {
		l.trim()
		l.limit = l.files[agedFiles-1].rank
	}
}

func (l *leastFiles) trim() {
	slices.SortStableFunc(l.files, func(a, b rankedFile) int { return cmp.Compare(a.rank, b.rank) })
	l.files = l.files[:min(len(l.files), agedFiles)]
}

func (l *leastFiles) paths() (paths []string) {
	l.trim()
	for _, f := range l.files {
		paths = append(paths, f.path)
	}
	return paths
}
