package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake/health"
	"github.com/deltasync/deltasync/internal/units"
)

// carriedFlags say where the lake is and how to reach it, so a remedy needs them too.
var carriedFlags = []string{
	"config", "profile", "region", "endpoint-url", "requester-pays",
	"kms-key-id", "sse-s3", "bucket-owner-full-control", "role-arn", "catalog-role-arn", "catalog-region",
}

// secretFlags are needed too, but never printed.
var secretFlags = []string{"external-id", "catalog-external-id"}

// check is status --check.
func (a *app) check(cmd *cobra.Command, args []string, maxLag time.Duration) error {
	found, err := a.findTables(cmd, args)
	if err != nil {
		return err
	}
	var folders, urls []string
	for _, t := range found.named {
		if t.Err == nil && isRecursive(cmd) {
			folders = append(folders, t.Location)
		}
	}
	for _, t := range found.tables {
		if t.Err == nil {
			urls = append(urls, t.Location)
		}
	}
	var seen atomic.Int64
	checker := health.Checker{
		Lake: found.Lake, MaxLag: maxLag, FullAtOnce: tablesAtOnce,
		AllDatabases: found.Rules.OnlyDatabase() == "",
		Progress: func(string) {
			a.console.Progress(fmt.Sprintf("checking: %d of %s read", seen.Add(1), units.Count(len(urls), "table")))
		},
	}
	report, err := checker.Check(cmd.Context(), folders, urls)
	a.console.Progress("")
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		a.printWarning(warning)
	}
	report.AddUnexamined(found.named, found.tables)
	for _, p := range report.Problems {
		a.report(problemResult(cmd, found, p), printProblem)
	}
	a.document.Check = &report.Totals
	a.print(func(w *terminal.Writer) { printHealth(w, report.Totals) })
	return nil
}

func problemResult(cmd *cobra.Command, found *selection, p health.Problem) *result {
	r := newResult(found.nameOf(p.Location))
	p.Reason = r.asTyped(terminal.Shorten(p.Reason))
	if p.Command != nil {
		p.Command = append(slices.Clone(p.Command), carried(cmd)...)
		p.Remedy = remindOfSecrets(cmd, p.Remedy)
	}
	r.Problem = &p
	r.end(cmd.Context(), unhealthy{p})
	r.shown = true
	return r
}

func carried(cmd *cobra.Command) (words []string) {
	for _, name := range carriedFlags {
		switch flag := cmd.Flag(name); {
		case !flag.Changed:
		case flag.NoOptDefVal != "":
			words = append(words, "--"+name+"="+flag.Value.String())
		default:
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	return words
}

func remindOfSecrets(cmd *cobra.Command, remedy string) string {
	for _, name := range secretFlags {
		if cmd.Flag(name).Changed {
			remedy = strings.TrimPrefix(remedy+"; add your --"+name+" to the command", "; ")
		}
	}
	return remedy
}

// unhealthy is a problem as an error. It counts as drift unless the table could not be examined.
type unhealthy struct{ health.Problem }

func (u unhealthy) Error() string { return string(u.Cause) + ": " + u.Reason }

func (u unhealthy) Is(target error) bool { return target == errDrift && u.Cause != health.Unreadable }

func printProblem(w *terminal.Writer, r *result) {
	p, subject := r.Problem, r.Name
	if p.Target.Table != "" {
		subject += " (" + targetName(p.Target) + ")"
	}
	w.Line(terminal.Bold.Of(subject+": "), terminal.Red.Of(string(p.Cause)))
	var lines fields
	lines.add("Cause", p.Reason)
	lines.add("Remedy", p.Remedy)
	lines.add("Run", shellLine(p.Command))
	for _, line := range lines { // Columns would shorten a long command.
		w.Line(line[0].Style.Of(fmt.Sprintf("  %-8s", line[0].Text)), line[1])
	}
	w.Line()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine quotes words for a POSIX shell, so that a folder's name stays one argument, whatever it holds.
func shellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

func printHealth(w *terminal.Writer, t health.Totals) {
	text := " " + units.Number(t.Healthy) + " healthy"
	if t.Unhealthy > 0 {
		causes := spellCounts(t.Causes, health.Causes)
		text += fmt.Sprintf(", %s with a problem (%s)", units.Number(t.Unhealthy), causes)
	}
	w.Line(terminal.Bold.Of(units.Count(t.Tables, "table")+":"), terminal.Text(text+"."))
}
