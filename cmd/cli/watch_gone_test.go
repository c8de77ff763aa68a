//go:build unix

package main

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func TestWatchLogsATableThatHasGoneButNotOneThatItCannotLookFor(t *testing.T) {
	server := newLake(t)
	w := startWatch(t, server, "s3://lake", "--recursive")
	w.logs(`s3://lake/orders: published version 5 `)
	folder := filepath.Join(t.TempDir(), "stays")
	check(t, copyFixture("orders", folder, 0))
	check(t, server.S3.Load("s3://lake/stays", folder))
	w.passes("s3://lake/stays: published version 0")

	server.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if r.Operation == "ListObjectsV2" {
			return awstest.Denied(r)
		}
		return awstest.Fault{}
	})
	passed := w.passes("error: s3://lake: ")
	server.Intercept(func(context.Context, awstest.Request) awstest.Fault { return awstest.Fault{} })
	awaitRounds(server)

	server.S3.Delete(server.S3.URLs(orders + "/")...)
	passed += w.passes("warning: s3://lake/orders: " + lost)
	if strings.Contains(passed, lost) {
		t.Errorf("a table that could not be looked for passed for gone:\n%s", passed)
	}
	check(t, w.Process.Kill())
	_ = w.Wait()
}

const lost = "the search no longer finds it"

// passes reads up to a line with some text, and returns the lines before it.
func (w *watching) passes(text string) (before string) {
	w.t.Helper()
	for {
		line := w.logs(`\n`)
		if strings.Contains(line, text) {
			return before
		}
		before += line
	}
}
