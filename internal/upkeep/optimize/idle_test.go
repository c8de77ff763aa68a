package optimize_test

import (
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/upkeep/optimize"
)

func TestNothingToCommitNeedsNoSafeWriter(t *testing.T) {
	tb := newIDTable(t)
	tb.addIDs("1", 1, 2)
	tb.Commit(deltatest.Raw(`{"commitInfo":{"engineInfo":"Apache-Spark/3.5.1 Delta-Lake/3.2.0"}}`))

	if got := tb.optimize(optimize.Options{}); got.Committed != nil || got.Removed.Count > 0 {
		t.Errorf("got %+v", got)
	}
}
