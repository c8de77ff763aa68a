package state

import (
	"maps"
	"slices"
	"time"
)

// Merged is what a state keeps of the merged copies of an entry that lists any, or may soon.
type Merged struct {
	// Notices says until when each merge may store copies. The first full run after that has met them all.
	Notices map[string]time.Time `json:"notices,omitempty"`
	// Filters has the partitions that were written to last, in that order. Losing any costs only requests.
	Filters []Filters `json:"filters,omitempty"`
}

// Filters tell, with no request, that a path is no source of one partition's merged copies.
type Filters struct {
	Partition string `json:"partition"`
	// Written is when the partition was last known to change, in milliseconds.
	Written int64 `json:"written"`
	// Copies has a split-block Bloom filter for each, by its name.
	Copies map[string][]byte `json:"copies"`
}

// IsOpen reports whether there may be merged copies that no run has met. M may be nil.
func (m *Merged) IsOpen() bool { return m != nil && len(m.Notices) > 0 }

// IsDue reports whether some merge had ended by a time, and a full run has yet to follow.
func (m *Merged) IsDue(at time.Time) bool {
	return m.IsOpen() && len(m.MetAt(at).Notices) < len(m.Notices)
}

// MetAt returns m, which may be nil, as it is after a full run that started at a time.
func (m *Merged) MetAt(at time.Time) *Merged {
	if !m.IsOpen() {
		return m
	}
	next := &Merged{Notices: maps.Clone(m.Notices), Filters: m.Filters}
	maps.DeleteFunc(next.Notices, func(_ string, until time.Time) bool { return until.Before(at) })
	return next
}

// IsOver reports whether every merge had ended by a time, and a full run has yet to follow.
func (m *Merged) IsOver(at time.Time) bool { return m.IsOpen() && !m.Covers(at) }

// Covers reports whether some merge may go on until a time.
func (m *Merged) Covers(at time.Time) bool {
	reaches := func(until time.Time) bool { return !until.Before(at) }
	return m != nil && slices.ContainsFunc(slices.Collect(maps.Values(m.Notices)), reaches)
}

// WithNotice returns m, which may be nil, with the time until which a merge may go on. Zero says that it has ended.
func (m *Merged) WithNotice(merge string, until time.Time) *Merged {
	next := &Merged{Notices: map[string]time.Time{}}
	if m != nil {
		next.Filters = m.Filters
		maps.Copy(next.Notices, m.Notices)
	}
	next.Notices[merge] = until.UTC()
	return next
}
