package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/worker"
	"github.com/deltasync/deltasync/internal/worker/queue"
	"github.com/deltasync/deltasync/internal/worker/serve"
	"github.com/deltasync/deltasync/storage"
)

// minInterval keeps a slip in the unit from making a loop spin.
const minInterval = 10 * time.Millisecond

// serving is what the flags of serve say, other than settings.
type serving struct {
	serve.Options
	listen string
	flags  *pflag.FlagSet
}

func (a *app) serveCommand() *cobra.Command {
	s := &serving{flags: pflag.NewFlagSet("serve", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "serve [FOLDER...]",
		Short: "Keep a lake published, mended and compacted, until stopped",
		Long: `Do in one process all that the Lambda's stack does, for the tables at or under
each FOLDER, or under the config file's rules: publish each commit, sweep and
check, and with --upkeep-interval do the upkeep that the rules ask for.

It logs JSON, reads the config file again as it runs, and stops on SIGTERM with
exit code 0. Several may serve one lake. Its flags are also variables, such as
DELTASYNC_SWEEP_INTERVAL. An INTERVAL of 0 means never.`,
		Example: `  deltasync serve ./lake --interval 2s
  deltasync serve s3://lake --database sales --listen :9090
  deltasync serve --config deltasync.yaml --upkeep-interval 1d
  deltasync serve s3://lake --queue "$QUEUE_URL"`,
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			log := slog.New(slog.NewJSONHandler(a.console, nil)).With("release", release())
			a.aws.OnRetry = worker.LogRetries(log)
			a.connector = connect.New(a.aws)
			s.Log, s.Connector = log, a.connector
			err := a.prepareToServe(cmd, args, s)
			if stopped := cmd.Context().Err() != nil; err != nil && !stopped {
				return err
			}
			a.watching = true
			if err == nil {
				serve.Run(cmd.Context(), s.Options)
			}
			return nil
		}),
	}
	s.addFlags()
	cmd.Flags().AddFlagSet(s.flags)
	addNamingFlags(cmd)
	cmd.Flags().Bool("adopt", false, "take over the catalog table that reads a Delta table, whatever its name")
	addServingFlags(cmd)
	addKeepingFlags(cmd)
	addWriteFlags(cmd)
	addAthenaFlags(cmd)
	addDynamoDBFlag(cmd)
	return cmd
}

func (s *serving) addFlags() {
	flags, every := s.flags, &s.Every
	flags.SortFlags = false
	flags.Var(durationValue{&every.Poll}, "interval", "look for commits every `INTERVAL` (default 30s; with --queue, 0)")
	flags.StringVar(&s.Queue, "queue", "", "take S3's events and tasks from the SQS queue at `URL`")
	flags.Var(durationValue{&every.Search}, "search-interval",
		"search for new tables every `INTERVAL` (default 10m; with --queue, 1d)")
	flags.Var(durationValue{&every.Sweep}, "sweep-interval", "sync, check and mend all every `INTERVAL` (default 1h)")
	flags.Var(durationValue{&every.FullSweep}, "full-sweep-interval", "sync all in full every `INTERVAL` (default 7d)")
	flags.Var(durationValue{&every.Upkeep}, "upkeep-interval", "do each table's upkeep every `INTERVAL` (default 0)")
	flags.StringVar(&s.listen, "listen", "", "offer /healthz and /metrics at `ADDRESS`, such as :9090")
}

// fillIn gives the flags that were left out their variables' values, or else their defaults.
func (s *serving) fillIn() (err error) {
	s.flags.VisitAll(func(flag *pflag.Flag) {
		variable := config.Setting{Name: flag.Name}.Variable()
		if text := strings.TrimSpace(os.Getenv(variable)); text != "" && !flag.Changed && err == nil {
			if err = s.flags.Set(flag.Name, text); err != nil {
				err = usagef("%s: %v", variable, err)
			}
		}
	})
	const day = 24 * time.Hour
	poll, search := 30*time.Second, 10*time.Minute
	if s.Queue != "" {
		poll, search = 0, day // Events announce new tables too.
	}
	fill := func(name string, interval *time.Duration, usual time.Duration) {
		if !s.flags.Changed(name) {
			*interval = usual
		}
		if 0 < *interval && *interval < minInterval && err == nil {
			err = usagef("--%s %v would leave no pause; give at least %v, or 0 for never", name, *interval, minInterval)
		}
	}
	fill("interval", &s.Every.Poll, poll)
	fill("search-interval", &s.Every.Search, search)
	fill("sweep-interval", &s.Every.Sweep, time.Hour)
	fill("full-sweep-interval", &s.Every.FullSweep, 7*day)
	fill("upkeep-interval", &s.Every.Upkeep, 0)
	return err
}

// prepareToServe finds every mistake that running on could not mend.
func (a *app) prepareToServe(cmd *cobra.Command, args []string, s *serving) error {
	ctx, given := cmd.Context(), givenFlags(cmd)
	s.Getenv = flagsOverVariables(given)
	if err := s.fillIn(); err != nil {
		return err
	}
	if s.Queue != "" && !queue.IsURL(s.Queue) {
		return usagef("%.300q is not a queue's URL; write it like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", s.Queue)
	}
	if name := tableName(cmd); name != "" && !strings.Contains(name, "{") {
		return usagef("--table or DELTASYNC_TABLE would give every table the one name %q; "+
			"use a rule, or a template such as '{table}_v2'", name)
	}
	l, err := a.openLake(ctx, given, os.Getenv)
	if err == nil {
		s.Folders, err = parseFolders(args)
	}
	if err != nil {
		return err
	}
	folders := s.Folders
	if len(folders) == 0 {
		folders = l.Rules.Roots()
	}
	if len(folders) == 0 {
		return usagef("serve needs a FOLDER, such as s3://lake, or a config file with rules")
	}
	if s.Queue != "" || slices.ContainsFunc(folders, func(url string) bool { return !storage.IsLocal(url) }) {
		if _, err := a.connector.AWS(ctx); err != nil {
			return err
		}
	}
	return s.openPort(ctx)
}

func flagsOverVariables(given map[string]string) func(string) string {
	values := map[string]string{}
	for name, text := range given {
		values[config.Setting{Name: name}.Variable()] = strings.TrimSpace(text)
	}
	delete(values, "DELTASYNC_REGION") // The flag only stands in where no rule gives a region.
	return func(variable string) string { return cmp.Or(values[variable], os.Getenv(variable)) }
}

func parseFolders(args []string) (urls []string, _ error) {
	for _, arg := range args {
		if _, inGlue := cutGluePrefix(arg); inGlue {
			return nil, usagef("serve takes folders, and %.300q is a name in Glue; give the table's location", arg)
		}
		t, err := parseLocation(arg)
		if err != nil {
			return nil, err
		}
		urls = append(urls, t.Location)
	}
	slices.Sort(urls)
	return slices.Compact(urls), nil
}

func (s *serving) openPort(ctx context.Context) (err error) {
	if s.listen == "" {
		return nil
	}
	if _, _, err := net.SplitHostPort(s.listen); err != nil {
		return usagef("%.300q is not an address to listen at; write it like :9090 or 127.0.0.1:9090", s.listen)
	}
	s.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; give --listen another address", err)
	}
	return nil
}
