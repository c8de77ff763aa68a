// Command bench measures deltasync and its peers as whole processes, checks what
// each of them published, and prints Markdown. Start it with bench/run.
//
// A wrong result makes it fail. A slow one does not, since that depends on
// the machine.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

type benchmark struct {
	name, about string
	run         func(*bench, context.Context) error
}

var benchmarks = []benchmark{
	{"million", "first sync of 1,000,000 files, beside delta-rs and the bare work", (*bench).million},
	{"spark", "the same beside Spark, which needs Java and Maven", (*bench).spark},
	{"json", "100,000 files in JSON commits, beside delta-rs", (*bench).jsonCommits},
	{"ten-million", "10,000,000 files, beside 1,000,000", (*bench).tenMillion},
	{"s3", "first sync to S3 and Glue, then a full run with nothing to do", (*bench).firstSyncOnS3},
	{"footers", "first sync of 100,000 data files with every footer judged, beside delta-rs", (*bench).footers},
	{"footers-s3", "the same on S3, then a full run and a one-file commit", (*bench).footersOnS3},
	{"footers-million", "the memory that judging 1,000,000 data files takes", (*bench).millionFooters},
	{"commit", "a one-file commit, on small and large tables", (*bench).oneFileCommit},
	{"iceberg", "the Iceberg format: a first sync beside delta-rs, and one-file commits", (*bench).iceberg},
	{"sweep", "the Lambda's sweep of 1,000 unchanged tables", (*bench).sweep},
	{"check", "status --check of 1,000 healthy tables", (*bench).checkLake},
	{"start", "the Lambda from start to first poll", (*bench).lambdaStart},
	{"memory", "the Lambda's peak memory in first syncs", (*bench).lambdaMemory},
	{"optimize", "compaction of 2,000 small files, beside delta-rs and Spark", (*bench).optimize},
	{"optimize-many", "the memory that compacting 20,000 files takes", (*bench).optimizeMany},
	{"shapes", "compaction of 400 columns, nested columns and a few large files, beside both", (*bench).shapes},
	{"zorder", "Z-order of 10,000,000 rows, beside delta-rs and Spark", (*bench).zOrder},
	{"optimize-s3", "all those but the 20,000 files on S3, beside delta-rs", (*bench).optimizeOnS3},
	{"merged", "Trino on a stream of 10,000 small files, with and without merged copies", (*bench).mergedCopies},
	{"checkpoint", "a checkpoint of 1,000,000 files, beside delta-rs and Spark", (*bench).checkpoint},
	{"vacuum", "a vacuum of 100,000 files, beside delta-rs and Spark", (*bench).vacuum},
	{"spread", "copies and compaction of one table by eight Lambda processes, beside one", (*bench).spread},
	{"copy", "plain copies of data files", (*bench).plainCopies},
}

// onlyBesidePeers is the benchmarks that have no use without their peer.
var onlyBesidePeers = []string{"spark", "copy"}

// bench is what the benchmarks share.
type bench struct {
	// cache is the folder of .ci/tools. scratch lies within it and goes at the end.
	cache, scratch string
	// runs, unless it is 0, replaces each benchmark's own number of runs.
	runs int
	// against is a commit whose command line is measured too, or empty.
	against string
	// builds holds the working tree's command line, then that of against.
	builds []build
	// noPeers leaves out delta-rs, Spark, pyarrow and the bare work.
	noPeers bool
	// noSpark leaves Spark out of the benchmarks of upkeep, where it takes most of the time.
	noSpark bool
	report
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	b := &bench{}
	flag.StringVar(&b.cache, "cache", "", "the folder that .ci/tools prints")
	flag.IntVar(&b.runs, "runs", 0, "how often to run each side, in place of the benchmark's own number")
	flag.StringVar(&b.against, "against", "", "also run the command line of `COMMIT` in million, json, s3 and commit")
	flag.BoolVar(&b.noPeers, "no-peers", false, "leave out delta-rs and the bare work, and skip spark and copy")
	flag.BoolVar(&b.noSpark, "no-spark", false, "run upkeep beside delta-rs alone")
	flag.Usage = usage
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err == nil && (b.cache == "" || b.runs < 0) {
		err = errors.New("-cache must name a folder, and -runs cannot be negative")
	}
	if err != nil {
		log.Print(err)
		usage()
		os.Exit(2)
	}
	err = b.runAll(chosen)
	if err != nil {
		log.Fatal(err)
	}
}

func usage() {
	fmt.Fprintln(os.Stderr, "Usage: bench/run [-runs N] [-against COMMIT] [-no-peers] [-no-spark] [BENCHMARK...]")
	flag.PrintDefaults()
	fmt.Fprintln(os.Stderr, "\nWith no name, it runs them all:")
	for _, each := range benchmarks {
		fmt.Fprintf(os.Stderr, "  %-16s %s\n", each.name, each.about)
	}
}

func choose(names []string) (chosen []benchmark, _ error) {
	if len(names) == 0 {
		return benchmarks, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(benchmarks, func(each benchmark) bool { return each.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no benchmark %q", name)
		}
		chosen = append(chosen, benchmarks[i])
	}
	return chosen, nil
}

// runAll prints what was measured even if a later benchmark fails.
func (b *bench) runAll(chosen []benchmark) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.scratch, err = os.MkdirTemp(filepath.Join(b.cache, "bench"), "scratch-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.scratch)) }()
	b.builds = []build{{name: "deltasync", path: b.binary("cli")}}
	if b.against != "" {
		err = b.addBuildOf(ctx, b.against)
		if err != nil {
			return err
		}
	}
	b.setup, err = output(exec.CommandContext(ctx, b.python(), "bench/describe.py"))
	if err != nil {
		return err
	}
	defer func() { fmt.Print(b.markdown()) }()
	for _, each := range chosen {
		if b.noPeers && slices.Contains(onlyBesidePeers, each.name) {
			log.Printf("%s: skipped, as -no-peers asks", each.name)
			continue
		}
		log.Printf("%s: %s", each.name, each.about)
		if err := each.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", each.name, err)
		}
	}
	return nil
}

func (b *bench) binary(name string) string { return filepath.Join(b.cache, "bench", "bin", name) }

func (b *bench) python() string { return filepath.Join(b.cache, "python", "bin", "python") }

func (b *bench) plainCopies(ctx context.Context) error {
	text, err := output(exec.CommandContext(ctx, b.python(), "bench/copy/run.py"))
	b.appendix = text
	return err
}

// output returns what a command prints, and shows its progress and errors.
func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return strings.TrimSpace(string(text)), nil
}
