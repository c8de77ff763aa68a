package lake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func TestNamesakesTakeTurnsAndHoldUpNoOtherTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tables []lake.Table
		for _, url := range []string{"s3://a/orders", "s3://b/orders", "s3://b/returns"} {
			table := lake.At(url)
			table.Jobs = []config.Job{{}}
			tables = append(tables, table)
		}
		lake.QueueNamesakes(tables)
		began := time.Now()
		work := func(context.Context, lake.Table) time.Duration {
			time.Sleep(time.Second)
			return time.Since(began)
		}
		var ended []time.Duration
		for _, attempt := range lake.Each(t.Context(), lake.NewPool(3, 1), tables, work) {
			ended = append(ended, attempt.Result)
		}
		if want := []time.Duration{time.Second, 2 * time.Second, time.Second}; !slices.Equal(ended, want) {
			t.Errorf("they ended after %v, want %v", ended, want)
		}
	})
}

func TestTheFirstTableGetsAName(t *testing.T) {
	first, second := lake.At("s3://a/orders"), lake.At("s3://b/orders")
	name := sync.Target{Catalog: plan.Glue, Database: "sales", Table: "orders"}
	elsewhere, inFile := name, name
	elsewhere.CatalogID, inFile.Catalog = "111122223333", plan.File
	claims := (&lake.Lake{Rules: &config.Config{}}).Claims()
	for i, claim := range []struct {
		table   lake.Table
		target  sync.Target
		clashes bool
	}{
		{first, name, false}, {second, name, true}, {first, name, false},
		{second, elsewhere, false}, {second, inFile, false},
	} {
		if refusal := claims.Claim(t.Context(), claim.table, claim.target); (refusal != nil) != claim.clashes {
			t.Errorf("claim %d: %v", i, refusal)
		}
	}
}

func TestAFollowerLosesOnlyATableThatASearchCouldHaveFound(t *testing.T) {
	var rounds int
	f := lake.Follower[bool, int]{Pool: lake.NewPool(1, 1), Report: func(a lake.Attempt[bool], seen *int) {
		if *seen++; a.Result {
			rounds = *seen
		}
	}}
	round := func(found lake.Table) []lake.Table {
		defer f.Wait()
		return f.Round(t.Context(), []lake.Table{found}, func(context.Context, lake.Table, *int) bool { return true })
	}
	orders, unlistable, empty := lake.At("s3://lake/orders"), lake.At("s3://lake"), lake.At("s3://lake")
	unlistable.Err, empty.Err = errors.New("access denied"), lake.ErrNoTables
	if gone := slices.Concat(round(orders), round(unlistable), round(orders)); len(gone) > 0 || rounds != 2 {
		t.Errorf("it lost %v, and remembers %d rounds", gone, rounds)
	}
	if gone := round(empty); len(gone) != 1 || gone[0].Location != orders.Location {
		t.Errorf("it lost %v", gone)
	}
}

func TestUpkeepGoesOnUnderAnEditedRule(t *testing.T) {
	var table lake.Table
	table.Upkeep.Steps = []config.Step{config.Optimize, config.Vacuum}
	long := time.Now().Add(-2 * lake.MaxStepAge)
	for from, want := range map[config.Step]string{
		"":                "optimize, anew",
		config.Optimize:   "optimize, as before",
		config.Checkpoint: "vacuum, anew",
	} {
		stage, left := table.Resume(lake.Stage{Step: from, Began: long})
		how := map[bool]string{true: "as before", false: "anew"}[stage.Began.Equal(long)]
		if got := fmt.Sprintf("%s, %s", stage.Step, how); got != want || !left {
			t.Errorf("from %q: got %s, want %s", from, got, want)
		}
	}
	table.Upkeep.Steps = []config.Step{config.Optimize}
	if stage, left := table.Resume(lake.Stage{Step: config.Vacuum, Began: long}); left {
		t.Errorf("a rule that has dropped its vacuum goes on at %v", stage)
	}
}
