package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/sync"
)

// watched is what the log remembers of one table's last sync.
type watched struct {
	// said is the warnings and errors, which are not logged again.
	said   []string
	failed bool
}

func checkWatch(asked sync.Options, interval time.Duration) error {
	switch {
	case interval <= 0:
		return usagef("--watch needs a pause between rounds, such as 10s")
	case asked.DryRun || asked.Full:
		return usagef("--watch goes with neither --dry-run nor --full; run those once by themselves")
	case asked.Version != nil || !asked.Timestamp.IsZero():
		return usagef("a pin does not follow the log, so there is nothing to watch; leave --watch out")
	}
	return nil
}

// watch runs until it is stopped, which is no failure. Each round reads the settings and
// searches again. Only a mistake that shows in the first round ends it.
func (a *app) watch(cmd *cobra.Command, args []string, interval time.Duration) error {
	ctx := cmd.Context()
	follower := lake.Follower[[]*result, watched]{
		Pool: newPool(),
		Report: func(attempt lake.Attempt[[]*result], last *watched) {
			a.logChanges(last, a.resultsOf(ctx, attempt)...)
		},
	}
	found, err := a.findTables(cmd, args)
	if exitCodeOf(err) == exitUsage {
		return err
	}
	a.watching = true
	var search watched
	first := true
	follower.Follow(ctx, interval, func() {
		if !first {
			found, err = a.findTables(cmd, args)
		}
		first = false
		a.console.Progress("")
		settings := newResult(lake.Table{Name: "the settings"})
		if err == nil && found.Rules.HasUpkeep() {
			settings.warn("the rules ask for upkeep, which a watch never does; for that, run deltasync serve " +
				"with --upkeep-interval")
		}
		a.logChanges(&search, settings.end(ctx, err))
		if err != nil {
			return
		}
		work := a.syncWork(cmd, found, sync.Options{})
		each := func(ctx context.Context, t lake.Table, _ *watched) []*result { return work(ctx, t) }
		for _, gone := range follower.Round(ctx, found.tables, each) {
			a.logLoss(ctx, gone)
		}
	})
	return nil
}

func (a *app) logLoss(ctx context.Context, t lake.Table) {
	r := newResult(t)
	r.warn("the search no longer finds it, and any catalog table of it stays; see status --recursive --check")
	a.logResult(r.end(ctx, nil), r.messages())
}

// logChanges prints what has changed since a table's last sync.
func (a *app) logChanges(state *watched, results ...*result) {
	// Another run at work is no failure: the next round sees what it left.
	undecided := func(r *result) bool { return r.interrupted || errors.Is(r.cause, sync.ErrBusy) }
	if slices.ContainsFunc(results, undecided) {
		results = slices.DeleteFunc(results, func(r *result) bool { return undecided(r) || !changed(r) })
		for _, r := range results {
			a.logResult(r, nil)
		}
		return
	}
	var said []string
	failed := slices.ContainsFunc(results, func(r *result) bool { return r.Error != nil })
	for _, r := range results {
		messages := r.messages()
		said = append(said, messages...)
		news := slices.DeleteFunc(messages, func(message string) bool { return slices.Contains(state.said, message) })
		recovered := state.failed && !failed && r.Plan != nil
		if len(news) > 0 || changed(r) || recovered {
			a.logResult(r, news)
		}
	}
	state.said, state.failed = said, failed
}

// messages returns a result's lines for stderr.
func (r *result) messages() (lines []string) {
	for _, warning := range r.Warnings {
		lines = append(lines, "warning: "+r.Name+": "+warning)
	}
	if r.Error != nil {
		lines = append(lines, "error: "+r.Error.Message)
	}
	return lines
}

// event is a line of --watch --json.
type event struct {
	Time time.Time `json:"time"`
	*result
}

func (a *app) logResult(r *result, news []string) {
	now, console := time.Now().UTC(), a.console
	if a.json {
		console.Result(func(out *terminal.Writer) { _ = out.JSONLine(event{now, r}) })
		return
	}
	stamp := terminal.Faint.Of(now.Format(time.RFC3339) + " ")
	for _, message := range news {
		console.Message(stamp, terminal.Text(message))
	}
	if r.Error == nil && r.Plan != nil {
		console.Result(func(out *terminal.Writer) { out.Line(stamp, terminal.Text(describeSync(r))) })
	}
}
