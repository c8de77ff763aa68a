package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// leaseWait outlasts the lease of a run that was killed.
const leaseWait = 2 * time.Minute

func (a *app) syncCommand() *cobra.Command {
	var asked sync.Options
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "sync TABLE...",
		Short: "Publish a table's manifests, catalog table and partitions",
		Long: `Publish the newest version of each table: its manifests, its catalog table and
its partitions. Only what has changed is written, and a table that cannot be
served with the right rows is refused.

A table remembers its names and formats, --materialize and --trust-log. Without
--table or --format, every entry that follows the log is synced. With --version
or --timestamp, a second table is pinned beside the live one. With --watch, it
follows the tables until it is stopped.`,
		Example: `  deltasync sync ./orders
  deltasync sync s3://lake/orders --database sales --dry-run
  deltasync sync s3://lake --recursive --config deltasync.yaml
  deltasync sync s3://lake --recursive --adopt --dry-run
  deltasync sync s3://lake --recursive --watch 10s
  deltasync sync glue:sales.orders --timestamp yesterday --table orders_before`,
		Args: someArguments,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("watch") {
				return a.syncOnce(cmd, args, asked)
			}
			if err := checkWatch(asked, interval); err != nil {
				return err
			}
			return a.watch(cmd, args, interval)
		}),
	}
	flags := cmd.Flags()
	addNamingFlags(cmd)
	addRecursiveFlag(cmd)
	flags.BoolVar(&asked.DryRun, "dry-run", false, "print the plan and write nothing")
	flags.Var(durationValue{&interval}, "watch", "sync again every `INTERVAL` until stopped, and log each change")
	flags.BoolVar(&asked.Full, "full", false, "compare everything with the log, and mend any drift")
	flags.Bool("adopt", false, "take over the catalog table that reads this Delta table, whatever its name")
	addServingFlags(cmd)
	addKeepingFlags(cmd)
	flags.Var(versionValue{&asked.Version}, "version", "pin the table named by --table at Delta version `N`")
	flags.Var(timeValue{&asked.Timestamp}, "timestamp",
		"pin it as it was at `TIME`: a date (UTC), '2h ago' or yesterday")
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
	return cmd
}

func (a *app) syncOnce(cmd *cobra.Command, args []string, asked sync.Options) error {
	if err := preparePin(cmd, asked); err != nil {
		return err
	}
	found, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	ctx, claimed, migrating := cmd.Context(), found.Claims(), a.several && adopts(found.tables)
	var report migrationReport
	lake.QueueNamesakes(found.tables)
	a.workThrough(ctx, found.tables, a.syncWork(cmd, found, asked), func(r *result) {
		if r.DryRun && r.Error == nil && r.Plan != nil {
			r.end(ctx, claimed.Foresee(ctx, r.Table, r.Plan))
		}
		if migrating {
			r.Migration = migrationOf(r, r.match)
		}
		if migrating && asked.DryRun {
			report.add(r)
			r.shown = true
			a.report(r, printNothing)
			return
		}
		a.report(r, a.printSync)
	})
	if !migrating {
		return nil
	}
	a.document.Totals = countResults(a.document.Results, func(r *result) string { return r.Migration.Outcome })
	a.print(func(w *terminal.Writer) { report.print(w, a.document.Totals) })
	return nil
}

func adopts(tables []lake.Table) bool {
	return slices.ContainsFunc(tables, func(t lake.Table) bool {
		return slices.ContainsFunc(t.Jobs, func(job config.Job) bool { return job.Options.Adopt })
	})
}

// syncWork syncs the entry that the flags name, or else all that follow the log.
func (a *app) syncWork(cmd *cobra.Command, found *selection, asked sync.Options) work {
	adopter := found.Adopter()
	each := perJob(func(ctx context.Context, job config.Job, r *result) error {
		return a.sync(ctx, adopter, withAsked(job, asked), r)
	})
	if cmd.Flags().Changed("format") || tableName(cmd) != "" {
		return each
	}
	return func(ctx context.Context, t lake.Table) []*result {
		var err error
		t.Jobs, err = t.Followers(ctx, a.connector.Syncer(t.Location, t.Access))
		results := each(ctx, t)
		if err != nil && !slices.ContainsFunc(results, func(r *result) bool { return r.Error != nil }) {
			results = append(results, failedResults(ctx, t, err)...)
		}
		return results
	}
}

// preparePin keeps a config file from lending a pin a live table's name or format.
func preparePin(cmd *cobra.Command, asked sync.Options) error {
	switch {
	case asked.Version == nil && asked.Timestamp.IsZero():
		return nil
	case asked.Version != nil && !asked.Timestamp.IsZero():
		return usagef("give --version or --timestamp, not both")
	case tableName(cmd) == "":
		return usagef("a pin stands beside the live table and needs a name of its own; add --table NAME")
	case cmd.Flag("format").Changed:
		return nil
	}
	return cmd.Flags().Set("format", string(sync.DefaultFormat))
}

// withAsked adds to a job's settings what only the command line can ask for.
func withAsked(job config.Job, asked sync.Options) config.Job {
	o := &job.Options
	o.Full, o.DryRun = asked.Full, asked.DryRun
	if asked.Version != nil || !asked.Timestamp.IsZero() { // Or else a pin that glue: names keeps its version.
		o.Version, o.Timestamp = asked.Version, asked.Timestamp
	}
	return job
}

func (a *app) sync(ctx context.Context, adopter *glue.Adopter, job config.Job, r *result) (err error) {
	o, syncer := job.Options, a.connector.Syncer(r.Location, job.Access)
	if o.Timestamp.After(time.Now()) {
		r.warn(units.Time(o.Timestamp) + " UTC is in the future, so this pins the newest version")
	}
	run := syncer.Sync
	if o.Adopt {
		r.match, err = adopter.Find(ctx, r.Location, job, r.Jobs)
		r.warn(r.match.Warnings...)
		run = func(ctx context.Context, url string, o sync.Options) (*plan.Plan, error) {
			return r.match.Sync(ctx, syncer, url, o)
		}
	}
	if err == nil {
		err = a.runWithLease(ctx, r, o, run)
	}
	if errors.Is(err, deltalog.ErrNotATable) && !a.several {
		return fmt.Errorf("%w, or add --recursive for the tables below it", err)
	}
	return err
}

// operation is a call of a Syncer that takes the lease.
type operation func(ctx context.Context, table string, o sync.Options) (*plan.Plan, error)

// runWithLease runs an operation, and says so if it has to wait for the lease.
func (a *app) runWithLease(ctx context.Context, r *result, o sync.Options, run operation) error {
	if !a.several && !a.watching {
		o.Progress = func(p plan.Progress) { a.console.Progress(describeProgress(p)) }
	}
	planned, err := run(ctx, r.Location, o)
	if errors.Is(err, sync.ErrBusy) && !a.watching {
		notice := "another run is at work; waiting up to " + units.Duration(leaseWait) + " for its lease"
		a.console.Message(terminal.Text(r.Name + ": " + notice))
		o.Wait = leaseWait
		planned, err = run(ctx, r.Location, o)
	}
	r.DryRun = o.DryRun
	r.setPlan(planned)
	return err
}

func describeProgress(p plan.Progress) string {
	if p.Total == 0 {
		return p.Stage
	}
	return fmt.Sprintf("%s: %s of %s", p.Stage, units.Number(p.Done), units.Number(p.Total))
}

func (a *app) printSync(w *terminal.Writer, r *result) {
	switch plan := r.Plan; {
	case plan == nil:
	case plan.Refusal != nil:
		a.printRefused(w, r)
	case r.Error != nil:
	case !changed(r):
		w.Line(terminal.Text(describeSync(r)))
	case r.DryRun:
		a.printPlan(w, r, fmt.Sprintf("would publish version %d as %s", plan.Version, describeTarget(plan)))
	case a.several:
		w.Line(terminal.Text(describeSync(r)))
	default:
		printSummary(w, r)
	}
}

func changed(r *result) bool {
	return r.Error == nil && r.Plan != nil && (!r.Plan.Empty() || r.Plan.Version != r.Plan.PreviousVersion)
}

// describeSync says in one line what a sync that succeeded has done.
func describeSync(r *result) string {
	plan, name := r.Plan, targetName(r.Plan.Target)
	if !changed(r) {
		return fmt.Sprintf("%s is up to date: %s serves version %d.", r.Name, name, plan.Version)
	}
	return fmt.Sprintf("%s: published version %d as %s: %s.", r.Name, plan.Version, name, summarize(plan, done))
}

// printRefused says what readers of a refused table get now. The reason goes to stderr.
func (a *app) printRefused(w *terminal.Writer, r *result) {
	planned, name := r.Plan, targetName(r.Plan.Target)
	switch {
	case planned.OnRefusal == plan.Fail && r.DryRun && !planned.Empty():
		a.printPlan(w, r, "would fail the queries on "+describeTarget(planned))
	case planned.OnRefusal == plan.Fail:
		w.Linef("%s: queries on %s fail until it can be served again.", r.Name, name)
	case planned.PreviousVersion == plan.NoVersion, planned.Refusal.Cause == plan.NotOurs:
	case planned.OnRefusal != plan.Withdraw:
		w.Linef("%s: %s stays at version %d.", r.Name, name, planned.PreviousVersion)
	case r.DryRun:
		a.printPlan(w, r, "would withdraw "+describeTarget(planned))
	default:
		w.Linef("%s: %s is withdrawn, and serves no rows.", r.Name, name)
	}
}
