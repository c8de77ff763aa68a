package deltalog

import (
	"slices"
	"strings"
)

// maxDeadFiles is how many more dead files than live ones a replay holds in memory.
const maxDeadFiles = 50_000

// seenFiles is the files that newer commits have had their say on.
type seenFiles struct {
	keys map[fileKey]struct{}
	// hashes spares most of a checkpoint's files a look-up in keys.
	hashes [1 << 16]bool
	// live counts the adds that stand, and actions all that were offered.
	live, actions int
}

func newSeenFiles() *seenFiles { return &seenFiles{keys: map[fileKey]struct{}{}} }

func (s *seenFiles) mostlyDead() bool { return s.actions-s.live > s.live+maxDeadFiles }

// addAll is dropFrom, and remembers the files that stand. It returns the blocks newest first.
func (s *seenFiles) addAll(files fileList, live bool) fileList {
	before := len(s.keys)
	kept := s.filter(files, true)
	slices.Reverse(kept)
	s.actions += files.count()
	if live {
		s.live += len(s.keys) - before
	}
	return kept
}

// dropFrom marks the files that a newer action supersedes, and returns the blocks that have any others.
func (s *seenFiles) dropFrom(files fileList) fileList {
	if len(s.keys) == 0 {
		return files
	}
	return s.filter(files, false)
}

func (s *seenFiles) filter(files fileList, remember bool) fileList {
	var kept fileList
	for _, b := range slices.Backward(files) {
		left := len(b.entries)
		for i := range slices.Backward(b.entries) {
			mayBeSeen := &s.hashes[uint16(b.entries[i].pathHash)]
			if !*mayBeSeen && !remember {
				continue
			}
			key := b.file(i).key()
			if _, seen := s.keys[key]; seen {
				b.entries[i].values = superseded
				left--
			} else if remember {
				s.keys[key], *mayBeSeen = struct{}{}, true
			}
		}
		if left > 0 {
			kept = append(kept, b)
		}
	}
	slices.Reverse(kept)
	return kept
}

// compacted returns the block without its superseded files, so that their memory is freed.
func (b *block) compacted() *block {
	if !slices.ContainsFunc(b.entries, func(e entry) bool { return e.values == superseded }) {
		return b
	}
	var paths strings.Builder
	kept := &block{}
	for i, e := range b.entries {
		if e.values == superseded {
			continue
		}
		paths.WriteString(b.file(i).Path)
		kept.entries = append(kept.entries, entry{uint32(paths.Len()), e.pathHash, e.values})
		kept.sizes, kept.rows = appendFrom(kept.sizes, b.sizes, i), appendFrom(kept.rows, b.rows, i)
		kept.times, kept.vectors = appendFrom(kept.times, b.times, i), appendFrom(kept.vectors, b.vectors, i)
	}
	kept.paths = paths.String()
	return kept
}

// appendFrom appends from[i], unless from was not asked for.
func appendFrom[T any](to, from []T, i int) []T {
	if from == nil {
		return nil
	}
	return append(to, from[i])
}
