package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/internal/cli/terminal"
	"github.com/deltasync/deltasync/internal/lake/inspect"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func TestAsTyped(t *testing.T) {
	orders, err := parseLocation("$lake/orders/")
	if err != nil {
		t.Fatal(err)
	}
	path, _ := filepath.Abs("$lake/orders")
	for name, c := range map[string]struct{ text, want string }{
		"URL":            {"read " + orders.Location + "/_deltasync/state.json: denied", "read $lake/orders/_deltasync/state.json: denied"},
		"path":           {"open " + path + ": denied", "open $lake/orders: denied"},
		"longer name":    {"belongs to " + orders.Location + "_v2", "belongs to " + orders.Location + "_v2"},
		"within another": {"belongs to s3://lake" + path, "belongs to s3://lake" + path},
	} {
		if got := asTyped(orders, c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWaitIsOver(t *testing.T) {
	refused := &sync.Refusal{Version: 5}
	for name, c := range map[string]struct {
		status sync.Status
		over   bool
		code   exitCode
	}{
		"a later version is published":    {sync.Status{DeltaVersion: 9, PublishedVersion: 8}, true, exitDone},
		"it lags":                         {sync.Status{DeltaVersion: 7, PublishedVersion: 6}, false, exitDone},
		"the newest version is refused":   {sync.Status{DeltaVersion: 5, PublishedVersion: 4, Refusal: refused}, true, exitRefused},
		"a new commit may end a refusal":  {sync.Status{DeltaVersion: 7, PublishedVersion: 4, Refusal: refused}, false, exitDone},
		"a running sync may end it":       {sync.Status{DeltaVersion: 5, PublishedVersion: 4, Refusal: refused, Syncing: true}, false, exitDone},
		"that very version was refused":   {sync.Status{DeltaVersion: 9, PublishedVersion: 4, Refusal: &sync.Refusal{Version: 7}}, true, exitRefused},
		"only a later version is refused": {sync.Status{DeltaVersion: 8, PublishedVersion: 7, Refusal: &sync.Refusal{Version: 8}}, true, exitDone},
	} {
		if over, err := waitIsOver(&c.status, 7); over != c.over || exitCodeOf(err) != c.code {
			t.Errorf("%s: got %v, %v", name, over, err)
		}
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	var stderr strings.Builder
	code := execute(t.Context(), terminal.NewConsole(fullDisk{}, &stderr), []string{"--version"})
	if want := "error: cannot print the result: no space left\n"; code != exitFailed || stderr.String() != want {
		t.Errorf("exit code %d and %q, want 1 and %q", code, &stderr, want)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestUpkeepOfANeglectedTable(t *testing.T) {
	var out strings.Builder
	w := terminal.NewWriter(&out)
	w.Columns("", upkeepRows(&inspect.Upkeep{
		SmallFiles: inspect.SmallFiles{Partitions: 12, Worst: []inspect.PartitionFiles{{Partition: "day=1", Amount: inspect.Amount{Files: 1500, Bytes: 3 << 20}}}},
		Vacuum:     &inspect.Vacuum{RetentionSeconds: 86400, Now: inspect.Amount{Files: 1, Bytes: 1 << 30}, Later: inspect.Amount{Files: 2, Bytes: 10}},
		Merging:    &inspect.Merging{Opens: 18_000, OpensAfter: 12, MoreBytes: 36 << 20},
		Log:        inspect.Log{CommitsSinceCheckpoint: 2000},
		Refused:    map[features.Operation]string{features.Optimize: "it is clustered"},
	}))
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	want := `Small files  12 partitions with 10 or more files under 32 MiB
               day=1: 3.0 MiB in 1,500 files
OPTIMIZE     would be refused: it is clustered
Merging      a query opens 18,000 files; optimize --copies would make that 12, and store about 36.0 MiB more
VACUUM       would free 1.0 GiB in 1 file now, and 10 B in 2 files after the retention of 24 hours
Checkpoint   none yet, after 2,000 commits
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestUpkeepSaysWhenItsSyncLeftFilesUnjudged(t *testing.T) {
	for _, sampled := range []bool{true, false} {
		var lines fields
		lines.addPublished([]*plan.Plan{{Footers: &plan.Footers{Files: 3000, Read: 1000, Unjudged: 2000, Sampled: sampled}}})
		if text := fmt.Sprint(lines); strings.Contains(text, "1,000 read; 2,000 are left") != sampled {
			t.Errorf("with sampled %t it says %s", sampled, text)
		}
	}
}
