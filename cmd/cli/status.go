package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/terminal"
	"github.com/deltasync/deltasync/sync"
)

func (a *app) statusCommand() *cobra.Command {
	var version *int64
	timeout := 10 * time.Minute
	cmd := &cobra.Command{
		Use:   "status TABLE...",
		Short: "Show how far each published table lags, and any refusal",
		Long: `Show each table's Delta version, published version, lag and refusal, with its
native entries and pins. It takes a few requests a table, because it believes
the recorded state; verify does not.

With --wait it blocks until that version is published, and exits 3 if the table
is refused or 1 if the time runs out.`,
		Example: `  deltasync status s3://lake --recursive
  deltasync status s3://lake/orders --wait 1042 --timeout 5m && ./report.sh`,
		Args: someArguments,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			do := a.statusOfAll
			switch flags := cmd.Flags(); {
			case flags.Changed("timeout") && version == nil:
				return usagef("--timeout goes with --wait VERSION")
			case version != nil:
				do = perJob(a.waiter(*version, timeout))
			case flags.Changed("table") || flags.Changed("format"):
				do = perJob(a.statusOfJob)
			}
			// The rows can be aligned only once all are known.
			err := a.eachTable(cmd, args, do, printNothing)
			a.print(func(w *terminal.Writer) { printStatus(w, a.document.Results, a.several) })
			return err
		}),
	}
	addNamingFlags(cmd)
	addRecursiveFlag(cmd)
	cmd.Flags().Var(versionValue{&version}, "wait", "block until `VERSION`, or a later one, is published")
	cmd.Flags().Var(durationValue{&timeout}, "timeout", "give up waiting after this `DURATION`; 0 is never")
	return cmd
}

func (a *app) statusOfJob(ctx context.Context, job config.Job, r *result) error {
	rows, err := a.connector.Syncer(r.Location, job.Access).Status(ctx, r.Location, job.Options.Target)
	if err == nil {
		r.Status = &rows[0]
	}
	return err
}

// statusOfAll reports on all that is published of a table, and on what the
// settings call for that is not.
func (a *app) statusOfAll(ctx context.Context, t table) (results []*result) {
	if t.inGlue != nil {
		return perJob(a.statusOfJob)(ctx, t)
	}
	rows, err := a.connector.Syncer(t.Location, t.access).Status(ctx, t.Location, sync.Target{})
	if err != nil {
		return []*result{newResult(t).end(ctx, err)}
	}
	live := rows[0]
	wanted := slices.ContainsFunc(t.jobs, func(job config.Job) bool { return sameTarget(job, live) })
	if neverSynced(live) && !wanted {
		rows = rows[1:]
	}
	for _, row := range rows {
		r := newResult(t)
		r.Status = &row
		results = append(results, r)
	}
	t.jobs = slices.DeleteFunc(t.jobs, func(job config.Job) bool {
		return slices.ContainsFunc(rows, func(row sync.Status) bool { return sameTarget(job, row) })
	})
	return append(results, perJob(a.statusOfJob)(ctx, t)...)
}

// sameTarget reports whether a job's target, whose empty fields match anything, is the row's.
func sameTarget(job config.Job, row sync.Status) bool {
	want, have := job.Options.Target, row.Target
	return !row.Pinned && cmp.Or(want.Format, ddl.Symlink) == have.Format &&
		cmp.Or(want.Database, have.Database) == have.Database && cmp.Or(want.Table, have.Table) == have.Table
}

func neverSynced(s sync.Status) bool {
	return s.PublishedVersion == sync.NoVersion && s.Refusal == nil && !s.Syncing && !s.Dirty && !s.Withdrawn
}

func printStatus(w *terminal.Writer, results []*result, brief bool) {
	bold := terminal.Bold.Of
	rows := [][]terminal.Span{{
		bold("TABLE"), bold("TARGET"),
		bold("DELTA").Right(), bold("PUBLISHED").Right(), bold("LAG").Right(),
		bold("STATE"),
	}}
	for _, r := range results {
		s := r.Status
		if s == nil {
			continue
		}
		target, published := targetName(s.Target), "-"
		if s.Target.Format == ddl.Native {
			target += " (native)"
		}
		if s.PublishedVersion != sync.NoVersion {
			published = strconv.FormatInt(s.PublishedVersion, 10)
		}
		state := describeState(s, brief)
		rows = append(rows, []terminal.Span{
			terminal.Text(r.Name),
			terminal.Text(target),
			terminal.Text(strconv.FormatInt(s.DeltaVersion, 10)).Right(),
			terminal.Text(published).Right(),
			terminal.Text(strconv.FormatInt(s.Lag, 10)).Right(),
			state.Style.Of(r.asTyped(state.Text)),
		})
	}
	if len(rows) > 1 {
		w.Columns("", rows)
	}
}

func describeState(s *sync.Status, brief bool) terminal.Span {
	switch {
	case s.Syncing:
		return terminal.Yellow.Of("syncing")
	case s.Refusal != nil:
		return terminal.Red.Of(describeRefusal(s, brief))
	case s.Dirty:
		return terminal.Yellow.Of("unsettled since a run was cut short")
	case s.PublishedVersion == sync.NoVersion:
		return terminal.Yellow.Of("not published")
	case s.Pinned:
		return terminal.Text("pinned")
	case s.Lag > 0 && !s.PendingSince.IsZero():
		return terminal.Yellow.Of("behind for " + terminal.Duration(time.Since(s.PendingSince)))
	case s.Lag > 0:
		return terminal.Yellow.Of("behind")
	}
	return terminal.Green.Of("current")
}

func describeRefusal(s *sync.Status, brief bool) string {
	words := []string{"refused"}
	if s.Refusal.Version != sync.NoVersion {
		words = append(words, fmt.Sprintf("at %d", s.Refusal.Version))
	}
	if s.Withdrawn {
		words = append(words, "and withdrawn")
	}
	why := s.Refusal.Reason
	// These reasons name a data file, which would make the rows of a lake wrap.
	namingAFile := []sync.Cause{sync.DeletionVectors, sync.ColumnMapping, sync.TypeWidening}
	if brief && slices.Contains(namingAFile, s.Refusal.Cause) {
		why = string(s.Refusal.Cause)
	}
	return strings.Join(words, " ") + ": " + why
}
