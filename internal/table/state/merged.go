package state

import "time"

// Merged is what a state keeps of the merged copies of an entry that lists any, or may soon.
type Merged struct {
	// Until, unless zero, says that a merge may store copies up to then. The first full run after it has met them all.
	Until time.Time `json:"until,omitzero"`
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
func (m *Merged) IsOpen() bool { return m != nil && !m.Until.IsZero() }

// IsOver reports whether every merge had ended by a time, and a full run has yet to follow.
func (m *Merged) IsOver(at time.Time) bool { return m.IsOpen() && at.After(m.Until) }

// Covers reports whether a merge that ends by a time needs no notice of its own.
func (m *Merged) Covers(end time.Time) bool { return m.IsOpen() && !m.Until.Before(end) }

// WithUntil returns m, which may be nil, with another Until.
func (m *Merged) WithUntil(until time.Time) *Merged {
	next := Merged{Until: until.UTC()}
	if m != nil {
		next.Filters = m.Filters
	}
	return &next
}
