package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake/connect"
)

// app is one run of the program.
type app struct {
	console *terminal.Console
	json    bool
	aws     awsconfig.Options
	// connector is nil until cobra has accepted the command line.
	connector *connect.Connector
	// several says that the command works on more than one table, or might have.
	several bool
	// pastRules says that it matters not whether the rules include a table.
	pastRules bool
	// watching says that results are logged as they come, in place of a document.
	watching bool
	document document
}

// execute runs a command line, and reports how it ended.
func execute(ctx context.Context, console *terminal.Console, args []string) exitCode {
	a := &app{console: console, document: document{Results: []*result{}}}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(console)
	cmd, err := root.ExecuteContextC(ctx)
	if cmd != root {
		a.document.Command = cmd.Name()
	}
	switch {
	case a.connector != nil:
	case err != nil:
		// Cobra stops at the first mistake, which may come before --json.
		a.json = a.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		err = usagef("%v; see '%s --help'", err, cmd.CommandPath())
	default:
		a.json = false // Help and completion scripts are text.
	}
	if ctx.Err() != nil && (err != nil || a.document.exitCode() != exitDone) {
		err = errInterrupted
	}
	return a.finish(err)
}

// run makes a command's body. Any error from outside a body is a usage mistake.
func (a *app) run(body func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.aws.OnRetry = a.retryWarner()
		a.connector = connect.New(a.aws)
		return body(cmd, args)
	}
}

// retryWarner says why nothing moves, but only once for all the requests that time out together.
func (a *app) retryWarner() func(message string) {
	const quiet = 10 * time.Second
	var warned atomic.Int64
	return func(message string) {
		period := time.Now().UnixNano() / int64(quiet)
		if warned.Swap(period) != period {
			a.printWarning(message)
		}
	}
}

func (a *app) rootCommand() *cobra.Command {
	var showVersion bool
	root := &cobra.Command{
		Use:   "deltasync",
		Short: "Publish Delta tables for Athena, Trino and Redshift Spectrum",
		Long: `deltasync keeps a Delta table's symlink manifests, catalog table and partitions
in step with its log, so that Athena, Trino and Redshift Spectrum can query it.

TABLE is an s3://, s3a://, s3n:// or file:// URL, a local path, or
glue:DATABASE.TABLE for the Delta table that a table in Glue reads.

Exit codes: 0 done, 1 failed, 2 usage, 3 refused, 4 drift or a problem found.`,
		Example: `  deltasync inspect s3://lake/orders
  deltasync sync s3://lake/orders --database sales --dry-run
  deltasync sync s3://lake/orders --database sales
  deltasync status s3://lake --recursive --check`,
		Args:                       knownCommand,
		SuggestionsMinimumDistance: 2,
		SilenceErrors:              true,
		SilenceUsage:               true,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			if !showVersion {
				for line := range strings.Lines(cmd.UsageString()) {
					a.console.Message(terminal.Text(strings.TrimSuffix(line, "\n")))
				}
				return usagef("give a command, such as sync, status or inspect")
			}
			a.document.Release = release()
			a.print(func(w *terminal.Writer) { w.Linef("deltasync %s", a.document.Release) })
			return nil
		}),
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the release")
	global := root.PersistentFlags()
	global.BoolVar(&a.json, "json", false, "print one JSON document in place of text")
	global.StringVar(&a.aws.Profile, "profile", "", "use the AWS profile `NAME`")
	global.StringVar(&a.aws.Region, "region", "", "use the AWS region `NAME` where no rule gives one")
	global.Var(endpointValue{&a.aws.Endpoint}, "endpoint-url", "send AWS requests to `URL`, such as LocalStack's")
	addRoleFlags(global)
	global.Bool("requester-pays", false, "pay for the requests to a Requester Pays bucket")

	cobra.EnableCommandSorting = false
	root.AddCommand(a.syncCommand(), a.serveCommand(), a.verifyCommand(), a.statusCommand(), a.ddlCommand(),
		a.inspectCommand(), a.historyCommand(), a.renameCommand(), a.moveCommand(), a.unpublishCommand(),
		a.pruneCommand())
	root.AddCommand(a.upkeepCommands()...)
	root.AddCommand(completionCommand())
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		cmd.Flags().SortFlags = false
		if cmd.Name() == "help" {
			cmd.Args = func(_ *cobra.Command, args []string) error { return knownCommand(root, args) }
		}
	}
	return root
}

// knownCommand says in one line what cobra would say in several.
func knownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if cmd, _, err := root.Find(args[:1]); err == nil && cmd != root {
		return nil
	}
	similar := root.SuggestionsFor(args[0])
	if args[0] == "version" {
		similar = []string{"--version"}
	}
	if len(similar) > 0 {
		return fmt.Errorf("unknown command %q (did you mean %s?)", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}
