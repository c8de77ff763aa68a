package optimize

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/table/copies"
)

// A stream's merged copies are joined in tiers. A copy is in tier n if it has from 4^n sources up to four times that,
// and copies are joined only into one of a higher tier, or into one that is too large to be joined again. So a
// partition has few copies in each tier, and a row is written once and then at most once for each tier.

const (
	// lastTier has the copies with too many sources to be joined: their list has to fit in memory.
	lastTier = 8
	// MaxWrites is how often a row is written into a merged copy at the most, unless the order changes.
	MaxWrites = 1 + lastTier
)

func tierOf(sources int) int { return (bits.Len(uint(sources)) - 1) / 2 }

// tiers chooses the merged copies to join.
type tiers struct {
	target int64
	// sortedBy, if set, is the order that every copy is to have.
	sortedBy string
}

func (t tiers) needsSorting(m *copies.Merged) bool {
	return t.sortedBy != "" && m.SortedBy != t.sortedBy
}

func (t tiers) isSmall(m *copies.Merged) bool {
	return len(m.Parts) == 1 && m.Bytes() < t.target/2 && tierOf(m.Files) < lastTier && m.Writes < MaxWrites
}

// isWorthJoining reports whether one copy of some others would be a step forward.
func (t tiers) isWorthJoining(group []*copies.Merged) bool {
	var files, most int
	var bytes int64
	for _, m := range group {
		files, most, bytes = files+m.Files, max(most, m.Files), bytes+m.Bytes()
	}
	return t.needsSorting(group[0]) || len(group) > 1 && (tierOf(files) > tierOf(most) || bytes >= t.target/4*3)
}

// groups returns the copies that are to become one each, in the order of their rows' age.
func (t tiers) groups(all []*copies.Merged) (groups [][]*copies.Merged) {
	type kind struct {
		partition, form string
		needsSorting    bool
	}
	kindOf := func(m *copies.Merged) kind { return kind{m.Partition, m.Form, t.needsSorting(m)} }
	var kinds []kind
	small := map[kind][]*copies.Merged{}
	for _, m := range all {
		switch k := kindOf(m); {
		case t.isSmall(m):
			if small[k] == nil {
				kinds = append(kinds, k)
			}
			small[k] = append(small[k], m)
		case k.needsSorting:
			groups = append(groups, []*copies.Merged{m})
		}
	}
	for _, k := range kinds {
		groups = append(groups, t.groupsOfAKind(small[k])...)
	}
	return groups
}

func (t tiers) groupsOfAKind(small []*copies.Merged) (groups [][]*copies.Merged) {
	slices.SortFunc(small, func(a, b *copies.Merged) int {
		return cmp.Or(cmp.Compare(a.Files, b.Files), cmp.Compare(a.Newest, b.Newest), strings.Compare(a.Name, b.Name))
	})
	for len(small) > 0 {
		n := t.fitting(small)
		for n > 0 && !t.isWorthJoining(small[:n]) {
			n--
		}
		if n > 0 {
			byAge := func(a, b *copies.Merged) int { return cmp.Compare(a.Newest, b.Newest) }
			groups = append(groups, slices.SortedStableFunc(slices.Values(small[:n]), byAge))
		}
		small = small[max(n, 1):]
	}
	return groups
}

// fitting returns how many of the first copies fit into one.
func (t tiers) fitting(small []*copies.Merged) int {
	var files int
	var bytes int64
	for i, m := range small {
		if files, bytes = files+m.Files, bytes+m.Bytes(); bytes > t.target || files > 2*maxFiles {
			return i
		}
	}
	return len(small)
}
