package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/units"
)

// tablesAtOnce bounds memory as well as requests: each table holds a snapshot.
const tablesAtOnce = 8

func newPool() *lake.Pool { return lake.NewPool(tablesAtOnce, tablesAtOnce) }

// work does a command's job for one table.
type work func(ctx context.Context, t lake.Table) []*result

// jobWork fills in the result of one of a table's catalog tables.
type jobWork func(ctx context.Context, job config.Job, r *result) error

// printer renders a result as text.
type printer func(*terminal.Writer, *result)

// printNothing is for a command that prints once all results are known.
func printNothing(*terminal.Writer, *result) {}

// eachTable finds the tables of a command line, works on them and reports the results.
func (a *app) eachTable(cmd *cobra.Command, args []string, do work, text printer) error {
	found, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	a.workThrough(cmd.Context(), found.tables, do, func(r *result) { a.report(r, text) })
	return nil
}

// workThrough hands over the results in the order of the tables.
func (a *app) workThrough(ctx context.Context, tables []lake.Table, do work, report func(*result)) {
	a.showTurn(tables, 0)
	for i, attempt := range lake.Each(ctx, newPool(), tables, do) {
		for _, r := range a.resultsOf(ctx, attempt) {
			report(r)
		}
		a.showTurn(tables, i+1)
	}
}

func (a *app) showTurn(tables []lake.Table, i int) {
	switch {
	case i == len(tables):
		a.console.Progress("")
	case a.several:
		total := units.Count(len(tables), "table")
		a.console.Progress(fmt.Sprintf("%d of %s done; working on %s", i, total, tables[i].Name))
	default:
		a.console.Progress("reading " + tables[i].Name)
	}
}

// resultsOf turns whatever went wrong, even a panic, into that table's result.
func (a *app) resultsOf(ctx context.Context, attempt lake.Attempt[[]*result]) []*result {
	t, results := attempt.Table, attempt.Result
	if attempt.Err != nil {
		return failedResults(ctx, t, attempt.Err)
	}
	if t.Skip != "" && !a.pastRules && len(results) > 0 {
		results[0].warn("the Lambda and --recursive pass this table over: " + t.Skip)
	}
	return results
}

// failedResults is all that there is to say of a table whose work could not begin.
func failedResults(ctx context.Context, t lake.Table, err error) []*result {
	return []*result{newResult(t).end(ctx, err)}
}

// perJob is the work of giving each of a table's catalog tables a result.
func perJob(fill jobWork) work {
	return func(ctx context.Context, t lake.Table) []*result {
		var results []*result
		for _, job := range t.Jobs {
			r := newResult(t)
			err := fill(ctx, job, r)
			results = append(results, r.end(ctx, err))
		}
		return results
	}
}

// perEntry is perJob for all that is published of a table, and for what the settings call for that is not.
func (a *app) perEntry(fill jobWork) work {
	return func(ctx context.Context, t lake.Table) []*result {
		jobs, err := t.EveryJob(ctx, a.connector.Syncer(t.Location, t.Access))
		if err != nil {
			return failedResults(ctx, t, err)
		}
		t.Jobs = jobs
		return perJob(fill)(ctx, t)
	}
}

// keepingName has a command that does not sync go by the name that a sync would keep to.
func (a *app) keepingName(fill jobWork) jobWork { return a.withKeptName(fill, true) }

// withKeptName can leave out an entry that only stands in for the live table.
func (a *app) withKeptName(fill jobWork, orStandIn bool) jobWork {
	return func(ctx context.Context, job config.Job, r *result) error {
		if !job.Options.KeepName {
			return fill(ctx, job, r)
		}
		e, err := job.Entry(ctx, a.connector.Syncer(r.Location, job.Access), r.Location)
		if err != nil {
			return err
		}
		if e.KeepsName && (e.Main || e.Target.Format == job.Format()) || e.StandsIn && orStandIn {
			job.Options.Database, job.Options.Table = e.Target.Database, e.Target.Table
		}
		return fill(ctx, job, r)
	}
}

// oneTable is eachTable for a command that only reads the log.
func (a *app) oneTable(cmd *cobra.Command, arg string, fill func(context.Context, *result) error, text printer) error {
	l, err := a.openToRead(cmd.Context(), givenFlags(cmd))
	if err != nil {
		return err
	}
	a.pastRules = true
	t, err := parseTable(cmd.Context(), l, arg)
	if err != nil {
		return err
	}
	do := perJob(func(ctx context.Context, _ config.Job, r *result) error { return fill(ctx, r) })
	a.workThrough(cmd.Context(), []lake.Table{l.Resolve(t)}, do, func(r *result) { a.report(r, text) })
	return nil
}
