//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const orders = "s3://lake/orders"

func newLake(t *testing.T) *awstest.Server {
	t.Helper()
	t.Parallel()
	server, folder := awstest.New(t), filepath.Join(t.TempDir(), "orders")
	check(t, copyFixture("orders", folder, 5))
	check(t, server.S3.Load(orders, folder))
	return server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type process struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

// deltasync is on the PATH by way of TestMain.
func deltasync(t *testing.T, server *awstest.Server, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), "deltasync", args...)}
	p.Env = append(append(os.Environ(), server.Env()...), quickExit)
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) expectExit(t *testing.T, want exitCode) {
	t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != int(want) {
		t.Fatalf("%v: ended with %v, want exit code %d\n%s%s", p.Args, err, want, &p.stdout, &p.stderr)
	}
}

// holdAt keeps matching requests from being answered until resume is called, and
// closes held at the first.
func holdAt(server *awstest.Server, matches func(awstest.Request) bool) (held chan struct{}, resume func()) {
	held, resumed := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(held) })
	server.Intercept(func(ctx context.Context, r awstest.Request) awstest.Fault {
		if matches(r) {
			announce()
			select {
			case <-ctx.Done():
			case <-resumed:
			}
		}
		return awstest.Fault{}
	})
	return held, func() { close(resumed) }
}

func await(t *testing.T, event chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(time.Minute):
		t.Fatal("the request never came")
	}
}

func createsTable(r awstest.Request) bool { return r.Operation == "CreateTable" }

func leaseIsHeld(t *testing.T, server *awstest.Server) bool {
	t.Helper()
	status := deltasync(t, server, "status", orders, "--json")
	check(t, status.Run())
	var d document
	check(t, json.Unmarshal([]byte(status.stdout.String()), &d))
	return d.Results[0].Status.Syncing
}

func TestASignalReleasesTheLease(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			server := newLake(t)
			held, resume := holdAt(server, createsTable)
			first := deltasync(t, server, "sync", orders, "--json")
			check(t, first.Start())
			await(t, held)
			if !leaseIsHeld(t, server) {
				t.Fatal("the sync holds no lease")
			}

			check(t, first.Process.Signal(signal))
			first.expectExit(t, exitFailed)
			if got, want := first.stderr.String(), "error: "+errInterrupted.Error()+"\n"; got != want {
				t.Errorf("stderr is %q, want %q", got, want)
			}
			if !json.Valid([]byte(first.stdout.String())) {
				t.Errorf("stdout is not one document: %s", &first.stdout)
			}
			if leaseIsHeld(t, server) {
				t.Fatal("the lease is still held")
			}
			resume()
			check(t, deltasync(t, server, "sync", orders).Run())
			check(t, deltasync(t, server, "verify", orders).Run())
		})
	}
}

func TestASecondSignalExitsAtOnce(t *testing.T) {
	server := newLake(t)
	working, _ := holdAt(server, createsTable)
	p := deltasync(t, server, "sync", orders)
	check(t, p.Start())
	await(t, working)

	releasing, _ := holdAt(server, func(r awstest.Request) bool { return strings.HasSuffix(r.Key, "state.json") })
	check(t, p.Process.Signal(os.Interrupt))
	await(t, releasing)
	check(t, p.Process.Signal(os.Interrupt))
	p.expectExit(t, exitFailed)
	// A run that had waited for the release would have reported the interruption.
	if p.stderr.Len() > 0 {
		t.Errorf("it ran to its end: %s", &p.stderr)
	}
}

func TestSyncSaysThatItWaitsForTheLease(t *testing.T) {
	server := newLake(t)
	held, resume := holdAt(server, createsTable)
	first := deltasync(t, server, "sync", orders)
	check(t, first.Start())
	await(t, held)

	second := deltasync(t, server, "sync", orders)
	second.Stderr = nil
	stderr, err := second.StderrPipe()
	check(t, err)
	check(t, second.Start())
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	if want := orders + ": another run is at work; waiting up to 2 minutes for its lease\n"; line != want {
		t.Errorf("it said %q, want %q", line, want)
	}
	resume()
	first.expectExit(t, exitDone)
	second.expectExit(t, exitDone)
	if !strings.Contains(second.stdout.String(), "is up to date") {
		t.Errorf("the second run printed %q", &second.stdout)
	}
}

func TestAClosedPipeIsQuietAndKeepsTheExitCode(t *testing.T) {
	server := newLake(t)
	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.Close())
	p := deltasync(t, server, "verify", orders)
	p.Stdout = writer
	check(t, p.Start())
	check(t, writer.Close())
	p.expectExit(t, exitDrift)
	if p.stderr.Len() > 0 {
		t.Errorf("it complained: %s", &p.stderr)
	}
}

func TestTablesArePrintedInOrderAndWorkedOnAFewAtOnce(t *testing.T) {
	server := newLake(t)
	commit, _ := server.S3.Get(orders + "/_delta_log/00000000000000000000.json")
	args := []string{"sync", "--dry-run", "--json"}
	for _, letter := range "zyxwvutsrqponmlk" {
		table := "s3://lake/" + string(letter)
		server.S3.Put(table+"/_delta_log/00000000000000000000.json", commit)
		args = append(args, table)
	}
	// The first table is held until the last has started, and the others until
	// as many as may run at once have.
	var running, most atomic.Int32
	full, lastStarted := make(chan struct{}), make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	server.Intercept(func(ctx context.Context, r awstest.Request) awstest.Fault {
		if r.Operation != "GetTable" {
			return awstest.Fault{}
		}
		defer running.Add(-1)
		if now := running.Add(1); now >= tablesAtOnce {
			most.Store(max(most.Load(), now))
			time.AfterFunc(50*time.Millisecond, fill)
		}
		gate := full
		switch r.Table {
		case "z":
			gate = lastStarted
		case "k":
			close(lastStarted)
		}
		select {
		case <-gate:
		case <-time.After(time.Minute):
			t.Errorf("table %s waited in vain for the others", r.Table)
		}
		return awstest.Fault{}
	})
	p := deltasync(t, server, args...)
	check(t, p.Run())
	var d document
	check(t, json.Unmarshal([]byte(p.stdout.String()), &d))
	var order string
	for _, r := range d.Results {
		order += r.Plan.Target.Table
	}
	if order != "zyxwvutsrqponmlk" || most.Load() != tablesAtOnce {
		t.Errorf("printed in the order %s, and worked on %d at once", order, most.Load())
	}
}
