package optimize_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
)

func TestASortWithADeadlineGoesOnInPieces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const files = 400
		tb := newIDTable(t)
		var adds []deltatest.Action
		var want []int64
		for i := range int64(files) {
			adds, want = append(adds, deltatest.Add(tb.put("1", idFile(t, files-1-i)))), append(want, i)
		}
		tb.Commit(adds...)
		tb.readSlowly()
		runs := 0
		for more := true; more && runs < 40; runs++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			r, err := optimize.Run(ctx, tb.open(), byID)
			check(t, errors.Join(err, ctx.Err()))
			cancel()
			if more = r.OutOfTime; r.Committed == nil {
				t.Fatalf("run %d gave %+v", runs, r)
			}
		}
		tb.mustBeSettled(byID)
		var got []int64
		for _, a := range tb.live() {
			ids := tb.ids(a)
			if !slices.IsSorted(ids) {
				t.Errorf("%s has %v", a.Path, ids)
			}
			got = append(got, ids...)
		}
		if slices.Sort(got); runs < 2 || len(tb.live()) > files/20 || !slices.Equal(got, want) {
			t.Errorf("%d runs left %d files with %d rows", runs, len(tb.live()), len(got))
		}
	})
}
