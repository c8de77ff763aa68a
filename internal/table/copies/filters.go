package copies

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go/bloom"

	"github.com/deltasync/deltasync/internal/table/state"
)

// A writer may add a path that is live already, and nothing in the commit need show that. Listing it beside its
// merged copy would double its rows. So an append has to know that its files are no sources, and the state, which
// it reads anyway, has a filter of each copy's. That is a fortieth of what the manifest would be without the copy.

const (
	// filterBits for each source let about one new path in 2,000 pass for one.
	filterBits = 20
	// maxFilterBytes ends the state's filters, after the partition that reaches it.
	maxFilterBytes = 256 << 10
	// filterOverhead is about what the state spends on a filter besides its bits.
	filterOverhead = 100
)

func newFilter(sources []Source) []byte {
	filter := make(bloom.SplitBlockFilter, bloom.NumSplitBlocksOf(int64(len(sources)), filterBits))
	for _, source := range sources {
		filter.Insert(xxhash.Sum64String(source.Path))
	}
	return filter.Bytes()
}

func mayHoldAny(filter []byte, paths map[string]bool) bool {
	blocks := bloom.MakeSplitBlockFilter(filter)
	for path := range paths {
		if blocks.Check(xxhash.Sum64String(path)) {
			return true
		}
	}
	return false
}

// Filters has a state's filters by partition.
type Filters map[string]state.Filters

// FiltersOf takes nil for none.
func FiltersOf(m *state.Merged) Filters {
	if m == nil {
		return nil
	}
	filters := make(Filters, len(m.Filters))
	for _, f := range m.Filters {
		filters[f.Partition] = f
	}
	return filters
}

// of returns nil unless there is a filter that makes sense.
func (f Filters) of(partition, name string) []byte {
	filter := f[partition].Copies[name]
	if len(filter) == 0 || len(filter)%bloom.BlockSize != 0 {
		return nil
	}
	return filter
}

// learn notes the filter of a copy that is listed. The caller holds the lock.
func (s *Set) learn(partition string, written int64, name string, filter []byte) {
	f, known := s.filters[partition]
	if !known {
		f = state.Filters{Partition: partition, Copies: map[string][]byte{}}
	}
	f.Written = max(f.Written, written, s.folder.Filters[partition].Written)
	f.Copies[name] = filter
	s.filters[partition] = f
}

// Merged returns what the state is to keep once the changes are made, given what it has. Either may be nil.
func (c *Changes) Merged(before *state.Merged) *state.Merged {
	s, next := c.copies, &state.Merged{}
	if before != nil {
		next.Notices = before.Notices
	}
	all := Filters{}
	maps.Copy(all, FiltersOf(before))
	maps.Copy(all, s.filters)
	newestFirst := func(a, b state.Filters) int {
		return cmp.Or(cmp.Compare(b.Written, a.Written), strings.Compare(b.Partition, a.Partition))
	}
	room := maxFilterBytes
	for _, f := range slices.SortedFunc(maps.Values(all), newestFirst) {
		if room <= 0 {
			break
		}
		f.Copies = maps.Clone(f.Copies)
		maps.DeleteFunc(f.Copies, func(name string, _ []byte) bool { return s.isGone(recordOf(name)) })
		for _, filter := range f.Copies {
			room -= len(filter) + filterOverhead
		}
		if len(f.Copies) > 0 {
			next.Filters = append(next.Filters, f)
		}
	}
	knowsOfNone := before == nil || s.written != nil && !s.listsMerged()
	if knowsOfNone && !next.IsOpen() && len(next.Filters) == 0 {
		return nil
	}
	return next
}

// isGone reports whether the run knows that an object will not be listed.
func (s *Set) isGone(path string) bool {
	_, listed := s.listed[path]
	return !listed && (s.stored[path] || s.written != nil)
}

func (s *Set) listsMerged() bool {
	for path := range s.listed {
		if _, isMerged := mergedName(path); isMerged {
			return true
		}
	}
	return false
}
