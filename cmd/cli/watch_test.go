//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

// watching is a running sync --watch, with both of its streams in one pipe.
type watching struct {
	*process
	t     *testing.T
	lines *bufio.Reader
}

func startWatch(t *testing.T, server *awstest.Server, args ...string) *watching {
	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.SetDeadline(time.Now().Add(2*time.Minute)))
	p := deltasync(t, server, append([]string{"sync", "--watch", "20ms"}, args...)...)
	p.Stdout, p.Stderr = writer, writer
	check(t, p.Start())
	check(t, writer.Close())
	return &watching{p, t, bufio.NewReader(reader)}
}

func (w *watching) logs(pattern string) string {
	w.t.Helper()
	line, err := w.lines.ReadString('\n')
	if !regexp.MustCompile(pattern).MatchString(line) {
		w.t.Fatalf("it logged %q (%v), want %s", line, err, pattern)
	}
	return line
}

func (w *watching) stop() {
	w.t.Helper()
	check(w.t, w.Process.Signal(syscall.SIGTERM))
	if rest, _ := io.ReadAll(w.lines); len(rest) > 0 {
		w.t.Errorf("it also logged %s", rest)
	}
	w.expectExit(w.t, exitDone)
}

// awaitRounds returns once a table has been synced a few more times.
func awaitRounds(server *awstest.Server) {
	for before := len(server.Requests("GetTable")); len(server.Requests("GetTable")) < before+6; {
		time.Sleep(10 * time.Millisecond)
	}
}

// replaceBeforeAListing spares a sync the further error of a commit that changes after it was listed.
func replaceBeforeAListing(server *awstest.Server, url string, commit []byte) {
	server.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if r.Operation == "ListObjectsV2" && r.Key == "orders/_delta_log/" {
			server.S3.Put(url, commit)
			server.Intercept(nil)
		}
		return awstest.Fault{}
	})
}

func TestWatchLogsEachChangeOnceAndSurvivesErrors(t *testing.T) {
	server := newLake(t)
	last := orders + "/_delta_log/00000000000000000005.json"
	commit, _ := server.S3.Get(last)
	server.S3.Delete(last)

	w := startWatch(t, server, "s3://lake", "--recursive")
	w.logs(`^\d{4}-\S+Z s3://lake/orders: published version 4 as default.orders: 1 table added`)
	awaitRounds(server)
	server.S3.Put(last, []byte("{damaged\n"))
	w.logs(`Z error: s3://lake/orders: .*05.json is damaged`)
	awaitRounds(server)
	replaceBeforeAListing(server, last, commit)
	w.logs(`Z s3://lake/orders: published version 5 `)

	first, _ := server.S3.Get(orders + "/_delta_log/00000000000000000000.json")
	for _, url := range server.S3.URLs(orders + "/order_date=") {
		data, _ := server.S3.Get(url)
		server.S3.Put("s3://lake/later"+url[len(orders):], data)
	}
	server.S3.Put("s3://lake/later/_delta_log/00000000000000000000.json", first)
	w.logs(`Z s3://lake/later: published version 0 `)
	w.stop()
}

func TestWatchGoesOnBesideASlowTable(t *testing.T) {
	server := newLake(t)
	folder := filepath.Join(t.TempDir(), "quick")
	check(t, copyFixture("orders", folder, 4))
	check(t, server.S3.Load("s3://lake/quick", folder))
	server.Intercept(func(ctx context.Context, r awstest.Request) awstest.Fault {
		if r.Table == "orders" {
			<-ctx.Done()
		}
		return awstest.Fault{}
	})
	w := startWatch(t, server, orders, "s3://lake/quick", "--json")
	w.logs(`"version":4`)
	for _, url := range server.S3.URLs(orders + "/order_date=") {
		data, _ := server.S3.Get(url)
		server.S3.Put("s3://lake/quick"+url[len(orders):], data)
	}
	commit, _ := server.S3.Get(orders + "/_delta_log/00000000000000000005.json")
	server.S3.Put("s3://lake/quick/_delta_log/00000000000000000005.json", commit)

	var line struct {
		Time  time.Time
		Table string
	}
	check(t, json.Unmarshal([]byte(w.logs(`"version":5`)), &line))
	if line.Time.IsZero() || line.Table != "s3://lake/quick" {
		t.Errorf("the line has %+v", line)
	}
	w.stop()
}
