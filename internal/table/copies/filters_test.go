package copies

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/deltasync/deltasync/internal/table/state"
)

func sources(prefix string, count int) (all []Source) {
	for i := range count {
		all = append(all, Source{Path: fmt.Sprint(prefix, i)})
	}
	return all
}

// States hold filters, so a release that hashed otherwise would take a source for a new file.
func TestAFilterIsAlwaysTheSameBytes(t *testing.T) {
	const want = "1200000800140004800240002000204000000051800200020060010006000400"
	if got := hex.EncodeToString(newFilter(sources("p=a/", 3))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAFilterHoldsItsSourcesAndFewOthers(t *testing.T) {
	filter, passed := newFilter(sources("old", 10_000)), 0
	for _, source := range sources("old", 10_000) {
		if !mayHoldAny(filter, map[string]bool{source.Path: true}) {
			t.Fatalf("it lacks %s", source.Path)
		}
	}
	for _, source := range sources("new", 100_000) {
		if mayHoldAny(filter, map[string]bool{source.Path: true}) {
			passed++
		}
	}
	if passed > 100 {
		t.Errorf("%d of 100,000 new paths pass", passed)
	}
}

func TestTheStateKeepsTheFiltersOfThePartitionsWrittenLast(t *testing.T) {
	filter, folder := newFilter(sources("file", 1000)), &Folder{}
	after := func(before *state.Merged, written map[string]int64) *state.Merged {
		folder.Filters = FiltersOf(before)
		s := folder.Known(nil)
		for partition, at := range written {
			s.learn(partition, at, partition+"/merged-x", filter)
		}
		return (&Changes{copies: s}).Merged(before)
	}
	all := map[string]int64{}
	for day := range int64(1000) {
		all[fmt.Sprint("day=", day)] = day
	}
	merged := after(after(nil, all), map[string]int64{"day=3": 2000})

	stored, err := json.Marshal(merged)
	if err != nil || len(stored) > 3*maxFilterBytes/2 {
		t.Errorf("it takes %d bytes (%v)", len(stored), err)
	}
	if first, second := merged.Filters[0].Partition, merged.Filters[1].Partition; first != "day=3" || second != "day=999" {
		t.Errorf("it starts with %s and %s", first, second)
	}
}
