package deltalog

import (
	"cmp"
	"slices"
	"strings"
)

// agedFiles is how many of the oldest files a snapshot names, and of the newest.
const agedFiles = 100

// ages finds the oldest and the newest of the files in blocks that come in any order.
type ages struct{ oldest, newest leastFiles }

// offer takes a block's live files. Order is the block's place in the log.
func (a *ages) offer(b *block, order int64) {
	for i := range b.entries {
		a.oldest.offer(b, i, rank{b.times[i], order*blockFiles + int64(i)})
	}
	for i := range slices.Backward(b.entries) {
		a.newest.offer(b, i, rank{-b.times[i], -(order*blockFiles + int64(i))})
	}
}

// orderOfCommits returns the place in the log of a block of a list that is newest first. It is after any checkpoint's.
func orderOfCommits(index int) int64 { return 1<<50 - int64(index) }

type rank struct{ time, place int64 }

func (r rank) compare(other rank) int {
	if r.time != other.time {
		return cmp.Compare(r.time, other.time)
	}
	return cmp.Compare(r.place, other.place)
}

// leastFiles keeps the files of the least ranks.
type leastFiles struct {
	files []rankedFile
	// limit, if set, is the rank that a file has to be below to have a chance.
	limit *rank
}

type rankedFile struct {
	path string
	rank rank
}

func (l *leastFiles) offer(b *block, i int, r rank) {
	if l.limit != nil && r.compare(*l.limit) >= 0 || b.entries[i].values == superseded {
		return
	}
	l.files = append(l.files, rankedFile{strings.Clone(b.file(i).Path), r}) // The clone lets the block go.
	if len(l.files) == 2*agedFiles {
		l.trim()
		l.limit = new(l.files[agedFiles-1].rank)
	}
}

func (l *leastFiles) trim() {
	slices.SortFunc(l.files, func(a, b rankedFile) int { return a.rank.compare(b.rank) })
	l.files = l.files[:min(len(l.files), agedFiles)]
}

func (l *leastFiles) paths() (paths []string) {
	l.trim()
	for _, f := range l.files {
		paths = append(paths, f.path)
	}
	return paths
}
