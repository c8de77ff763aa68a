package deltalog

import (
	"cmp"
	"fmt"
	"slices"
)

// segment is the files that make up one version. Whoever holds one may assume:
//
//  1. The checkpoint, if there is one, has all its parts.
//  2. The commits cover every version after the checkpoint, or from 0, without a gap.
//  3. No file covers a version after the one asked for.
type segment struct {
	checkpoint *checkpoint
	// commits is newest first, and may include compacted logs.
	commits []logFile
}

// gapError is a version that no file covers.
type gapError struct{ missing int64 }

func (e *gapError) Error() string {
	return fmt.Sprintf("the log has a gap: _delta_log/%s is missing, and no complete checkpoint covers it; "+
		"if the table is still being copied, try again, and otherwise restore that file", commitName(e.missing))
}

// segment picks the newest checkpoint that is not among those passed over.
func (s *listing) segment(version int64, passedOver map[string]bool) (segment, error) {
	var picked segment
	base := int64(-1)
	for i, c := range slices.Backward(s.checkpoints) {
		if c.version <= version && !passedOver[c.parts[0].File] {
			picked.checkpoint, base = &s.checkpoints[i], c.version
			break
		}
	}
	for next := base + 1; next <= version; {
		file, ok := s.cover(next, version)
		if !ok {
			return segment{}, &gapError{next}
		}
		// A compacted log takes the place of the commits before the missing one too.
		for n := len(picked.commits); n > 0 && picked.commits[n-1].first >= file.first; n-- {
			picked.commits = picked.commits[:n-1]
		}
		picked.commits, next = append(picked.commits, file), file.Version+1
	}
	slices.Reverse(picked.commits)
	return picked, nil
}

// cover returns a version's commit, or else the compacted log that spans it and
// gets closest to limit. Commits come first because they are the record, and a
// compacted log is another program's summary of them.
func (s *listing) cover(version, limit int64) (best logFile, ok bool) {
	byVersion := func(f logFile, v int64) int { return cmp.Compare(f.Version, v) }
	i, ok := slices.BinarySearchFunc(s.commits, version, byVersion)
	if ok {
		return s.commits[i], true
	}
	for _, file := range s.compactions {
		spans := file.first <= version && version <= file.Version && file.Version <= limit
		if spans && (!ok || file.Version > best.Version) {
			best, ok = file, true
		}
	}
	return best, ok
}
