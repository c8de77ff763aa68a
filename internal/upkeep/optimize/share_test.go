package optimize_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
)

// addMany adds files of one row each to a partition, in one commit.
func (tb *table) addMany(partition string, count int) {
	const line = `{"add":{"path":%q,"partitionValues":{"p":%q},"size":%d,"modificationTime":1,"dataChange":true}}` + "\n"
	var adds []byte
	for range count {
		f := tb.put(partition, idFile(tb.t, int64(tb.files)))
		adds = fmt.Appendf(adds, line, f.Path, partition, f.Size)
	}
	tb.Put(tb.CommitURL(tb.open().State.Version+1), adds)
}

func (tb *table) allIDs() (ids []int64) {
	for _, a := range tb.live() {
		ids = append(ids, tb.ids(a)...)
	}
	slices.Sort(ids)
	return ids
}

func inShare(o optimize.Options, index, count int, version int64) optimize.Options {
	o.Share = share.Share{Index: index, Count: count, Version: version}
	return o
}

// Each share starts after those before it have committed, and after another writer has.
func TestSharesAreEvenAndApartWheneverTheyStart(t *testing.T) {
	for name, partitions := range map[string][]int{
		"many partitions": slices.Repeat([]int{8}, 16),
		"one partition":   {128},
		"one huge one":    {4, 4, 112, 4, 4},
	} {
		for _, o := range []optimize.Options{stopped, byID} {
			t.Run(name+" "+o.ZOrderBy, func(t *testing.T) {
				tb := newIDTable(t)
				for i, files := range partitions {
					tb.addMany(fmt.Sprint(i), files)
				}
				o.TargetSize = 8 << 10
				version, before := tb.open().State.Version, tb.allIDs()
				for _, i := range []int{2, 0, 3, 1} {
					r := tb.optimize(inShare(o, i, 4, version))
					if r.Removed.Count < 28 || r.Removed.Count > 36 {
						t.Errorf("share %d took %d of 128 files", i, r.Removed.Count)
					}
					if slices.ContainsFunc(r.Removed.Paths, func(p string) bool { return strings.Contains(p, "part-") }) {
						t.Errorf("share %d rewrote another's file: %v", i, r.Removed.Paths)
					}
					tb.mustBeSettled(inShare(o, i, 4, version))
					before = append(before, int64(tb.files))
					tb.addMany("0", 1)
				}
				var old int
				for _, a := range tb.live() {
					if !strings.Contains(a.Path, "part-") {
						old++
					}
				}
				if got := tb.allIDs(); old != 4 || !slices.Equal(got, before) {
					t.Errorf("%d files were left, want the 4 later ones; the rows are %v", old, got)
				}
			})
		}
	}
}

func TestOnlyOneShareTakesInAnOlderPiece(t *testing.T) {
	tb, o := newIDTable(t), byID
	o.TargetSize = 8 << 10
	tb.addMany("1", 2)
	piece := tb.optimize(o).Added.Paths[0]
	tb.addMany("1", 32)
	version, takers := tb.open().State.Version, 0
	o.DryRun = true
	for i := range 4 {
		if slices.Contains(tb.optimize(inShare(o, i, 4, version)).Removed.Paths, piece) {
			takers++
		}
	}
	if takers != 1 {
		t.Errorf("%d shares take it in", takers)
	}
}

func TestAShareOfAVersionThatIsGoneHasNothingToDo(t *testing.T) {
	tb := newIDTable(t)
	tb.addMany("1", 4)
	tb.mustBeSettled(inShare(stopped, 0, 1, 99))
}

// Every other share commits just as one is about to, more often than other writers may.
func TestSharesThatRaceAllCommitAndMakeOneCube(t *testing.T) {
	const count = 40
	r, o := rand.New(rand.NewPCG(1, 0)), stopped
	o.TargetSize = 1 << 10
	tb := newTrackedTable(t, nil)
	tb.clusterBy(`["id"]`)
	for range count {
		tb.insert(r)
	}
	want, racing, next, commits := tb.rows(), tb.open(), 1, 0
	version := racing.State.Version
	racing.Store = hookstore.Store{Store: tb.store, Hook: func(request hookstore.Request, send func() error) error {
		for before := commits; request.Verb == "put" && strings.HasSuffix(request.URL, ".json") &&
			next < count && commits == before; next++ {
			if tb.optimize(inShare(o, next, count, version)).Committed != nil {
				commits++
			}
		}
		return send()
	}}
	result, err := optimize.Run(t.Context(), racing, inShare(o, 0, count, version))
	check(t, err)
	if commits <= 25 || result.Committed == nil || !maps.Equal(want, tb.rows()) {
		t.Fatalf("after %d other shares: %+v", commits, result)
	}
	cubes := map[string]bool{}
	for _, a := range tb.live() {
		cube, _ := a.Tags.Get("ZCUBE_ID")
		cubes[cube] = true
	}
	if len(cubes) != 1 || cubes[""] {
		t.Errorf("the cubes are %v", cubes)
	}
	tb.mustBeSettled(o)
}

func TestSharesLeaveNoSmallFileToMergeAgain(t *testing.T) {
	tb, o, dice := newIDTable(t), stopped, rand.New(rand.NewPCG(1, 0))
	for range 36 {
		ids := make([]int64, 10_000)
		for i := range ids {
			ids[i] = dice.Int64()
		}
		o.TargetSize = tb.addIDs("1", ids...).Size * 9 / 2
	}
	version := tb.open().State.Version
	for i := range 4 {
		if r := tb.optimize(inShare(o, i, 4, version)); r.Removed.Count != 9 || r.Added.Count != 2 {
			t.Errorf("share %d made %d files of %d", i, r.Added.Count, r.Removed.Count)
		}
	}
	tb.mustBeSettled(o)
}

// Before each try of one share, a writer deletes rows and another share commits.
func TestSharesThatRaceADeleteKeepRowIDsAndTimesInOrder(t *testing.T) {
	const count = 4
	r, o := rand.New(rand.NewPCG(2, 0)), stopped
	o.TargetSize = 8 << 10
	tb := newTrackedTable(t, map[string]string{"delta.enableInCommitTimestamps": "true"})
	tb.commit(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors","columnMapping"],` +
		`"writerFeatures":["deletionVectors","columnMapping","rowTracking","domainMetadata","inCommitTimestamp"]}}`)
	for range 10 * count {
		tb.insert(r)
	}
	racing, next, want := tb.open(), 1, tb.rows()
	version := racing.State.Version
	racing.Store = hookstore.Store{Store: tb.store, Hook: func(request hookstore.Request, send func() error) error {
		if request.Verb == "put" && strings.HasSuffix(request.URL, ".json") && next < count {
			tb.deleteRows(r)
			want = tb.rows()
			tb.optimize(inShare(o, next, count, version))
			next++
		}
		return send()
	}}
	result, err := optimize.Run(t.Context(), racing, inShare(o, 0, count, version))
	check(t, err)
	if next != count || !maps.Equal(want, tb.rows()) {
		t.Fatalf("after %d shares: %+v", next, result)
	}
	commits, err := racing.Log.ReadInfos(t.Context(), *result.Committed-1, *result.Committed)
	check(t, err)
	if before, last := commits[0].Info.InCommitTimestamp, commits[1].Info.InCommitTimestamp; before == 0 || last <= before {
		t.Errorf("the last commits are %s and %s", commits[0].Info.JSON, commits[1].Info.JSON)
	}
}
