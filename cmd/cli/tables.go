package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/internal/lake/terminal"
)

// tablesAtOnce bounds memory as well as requests: each table holds a snapshot.
const tablesAtOnce = 8

// work does a command's job for one table.
type work func(ctx context.Context, t table) []*result

// jobWork fills in the result of one of a table's catalog tables.
type jobWork func(ctx context.Context, job config.Job, r *result) error

// printer renders a result as text.
type printer func(*terminal.Writer, *result)

// eachTable finds the tables of a command line and works on several at once. It
// carries on past a bad one, and reports results in the order of the tables.
func (a *app) eachTable(cmd *cobra.Command, args []string, do work, text printer) error {
	tables, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	finished := make([]chan []*result, len(tables))
	for i := range finished {
		finished[i] = make(chan []*result, 1)
	}
	var workers errgroup.Group
	workers.SetLimit(tablesAtOnce)
	go func() {
		for i, t := range tables {
			workers.Go(func() error {
				finished[i] <- workOn(ctx, t, do)
				return nil
			})
		}
	}()
	for i, t := range tables {
		if a.several {
			total := terminal.Count(len(tables), "table")
			a.console.Progress(fmt.Sprintf("%d of %s done; working on %s", i, total, t.Name))
		} else {
			a.console.Progress("reading " + t.Name)
		}
		for _, r := range <-finished[i] {
			a.report(r, text)
		}
	}
	a.console.Progress("")
	return nil
}

func workOn(ctx context.Context, t table, do work) []*result {
	switch {
	case ctx.Err() != nil:
		return []*result{newResult(t).end(ctx, ctx.Err())}
	case t.err != nil:
		return []*result{newResult(t).end(ctx, t.err)}
	}
	results := do(ctx, t)
	if t.warning != "" && len(results) > 0 {
		results[0].warn(t.warning)
	}
	return results
}

// perJob is the work of giving each of a table's catalog tables a result.
func perJob(fill jobWork) work {
	return func(ctx context.Context, t table) []*result {
		var results []*result
		for _, job := range t.jobs {
			r := newResult(t)
			err := fill(ctx, job, r)
			results = append(results, r.end(ctx, err))
		}
		return results
	}
}

// oneTable is eachTable for a command that only reads the log, and has no settings.
func (a *app) oneTable(cmd *cobra.Command, arg string, fill func(context.Context, *result) error, text printer) error {
	t, err := parseTable(arg)
	if err != nil {
		return err
	}
	a.console.Progress("reading " + t.Name)
	r := newResult(t)
	err = fill(cmd.Context(), r)
	a.report(r.end(cmd.Context(), err), text)
	return nil
}

// findTables returns each table once, in the order of the arguments, with its settings.
func (a *app) findTables(cmd *cobra.Command, args []string) ([]table, error) {
	given := map[string]string{}
	cmd.Flags().Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
	settings, err := config.Load(cmd.Context(), a.connector.Store, given, os.Getenv)
	if err != nil {
		return nil, err
	}
	recursive := given["recursive"] == "true"
	if len(args) == 0 {
		args = settings.Roots()
		if len(args) == 0 {
			return nil, usagef("--recursive needs a folder to search, or a config file with rules")
		}
	}
	tables, err := parseTables(args)
	if err != nil {
		return nil, err
	}
	a.several = recursive || len(tables) > 1
	if name := tableName(cmd); a.several && name != "" && !strings.Contains(name, "{") {
		return nil, usagef("--table or DELTASYNC_TABLE would give several tables the one name %q; "+
			"name one TABLE, or use a template such as '{table}_v2'", name)
	}
	if recursive {
		tables, err = a.search(cmd.Context(), tables, settings)
		if err != nil {
			return nil, err
		}
	}
	for i := range tables {
		tables[i].resolve(settings)
	}
	return tables, nil
}

func parseTables(args []string) ([]table, error) {
	var tables []table
	for _, arg := range args {
		t, err := parseTable(arg)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return distinct(tables), nil
}

func distinct(tables []table) []table {
	seen := map[string]bool{}
	return slices.DeleteFunc(tables, func(t table) bool {
		again := seen[t.Location]
		seen[t.Location] = true
		return again
	})
}

// search returns the tables under some folders. A folder that cannot be listed,
// or has no table, is returned as a table that failed.
func (a *app) search(ctx context.Context, folders []table, settings *config.Config) ([]table, error) {
	var tables []table
	for _, folder := range folders {
		a.console.Progress("searching " + folder.Name)
		before := len(tables)
		store := a.connector.Store(folder.Location)
		for url, err := range discover.Tables(ctx, store, folder.Location, discover.Options{Rules: settings}) {
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			t := folder.below(url)
			t.err = err
			tables = append(tables, t)
			a.console.Progress(fmt.Sprintf("searching %s: %s found", folder.Name, terminal.Count(len(tables), "table")))
		}
		if len(tables) == before {
			folder.err = errNoTables(settings)
			tables = append(tables, folder)
		}
	}
	return distinct(tables), nil
}

func errNoTables(settings *config.Config) error {
	if len(settings.Roots()) > 0 {
		return errors.New("found no Delta table here that the config file's rules include; " +
			"check the path and the rules")
	}
	return errors.New("found no Delta table here, at any depth; check the path")
}

func (t *table) resolve(settings *config.Config) {
	if t.err != nil {
		return
	}
	resolved, err := settings.Resolve(t.Location)
	t.jobs, t.err = resolved.Jobs, err
	if resolved.Skip != "" {
		t.warning = "the Lambda and --recursive pass this table over: " + resolved.Skip
	}
}
