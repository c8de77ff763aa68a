package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// sample is what one process cost, as bench/timed reports it, and what it printed.
type sample struct {
	Started   time.Time
	Wall, CPU time.Duration
	PeakBytes int64
	output    string
}

// measure runs a command with further variables, and without those of the user's
// that would change its work. A command that fails still has its sample.
func (b *bench) measure(ctx context.Context, env []string, args ...string) (s sample, _ error) {
	file := filepath.Join(b.scratch, "sample-"+rand.Text()+".json")
	command := exec.CommandContext(ctx, b.binary("timed"), append([]string{file}, args...)...)
	command.Env = append(slices.DeleteFunc(os.Environ(), isSetting), env...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	failure := command.Run()
	if failure != nil {
		failure = fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), failure, &stdout, &stderr)
	}
	s.output = stdout.String()
	report, err := os.ReadFile(file)
	if err == nil {
		err = errors.Join(json.Unmarshal(report, &s), os.Remove(file))
	}
	return s, cmp.Or(failure, err)
}

func isSetting(variable string) bool {
	return slices.ContainsFunc([]string{"DELTASYNC_", "AWS_", "GOGC=", "GOMEMLIMIT="}, func(prefix string) bool {
		return strings.HasPrefix(variable, prefix)
	})
}

// side is one program at one piece of work.
type side struct {
	name string
	// run does the work once, and checks its result.
	run     func(context.Context) (sample, error)
	samples []sample
}

// interleave runs the sides in turn, so that a change in the machine's speed falls
// on all of them, and adds them to the report.
func (b *bench) interleave(ctx context.Context, work string, runs int, sides ...*side) error {
	for range cmp.Or(b.runs, runs) {
		for _, each := range sides {
			s, err := each.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", each.name, err)
			}
			log.Printf("  %s: %s, %s", each.name, duration(s.Wall), mebibytes(s.PeakBytes))
			each.samples = append(each.samples, s)
		}
	}
	b.addSides(work, sides...)
	return nil
}

// wall is the median time from start to exit.
func (s *side) wall() time.Duration { return median(s.sorted(wallOf)) }

// cpu is the median processor time.
func (s *side) cpu() time.Duration { return median(s.sorted(cpuOf)) }

// peak is the most memory that any run held.
func (s *side) peak() (most int64) {
	for _, each := range s.samples {
		most = max(most, each.PeakBytes)
	}
	return most
}

func wallOf(s sample) time.Duration { return s.Wall }

func cpuOf(s sample) time.Duration { return s.CPU }

func (s *side) sorted(of func(sample) time.Duration) []time.Duration {
	times := make([]time.Duration, len(s.samples))
	for i, each := range s.samples {
		times[i] = of(each)
	}
	slices.Sort(times)
	return times
}

func median(sorted []time.Duration) time.Duration {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
