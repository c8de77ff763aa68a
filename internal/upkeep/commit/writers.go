package commit

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

// The recent log is the last commits, back to a time before the newest that is not ours.
const (
	recentCommits = 100
	recentTime    = 30 * 24 * time.Hour
)

// The first releases that commit conditionally on S3 by default.
const (
	safeDeltaRSMinor = 23
	safeTrino        = 457
)

var (
	deltaRSPattern = regexp.MustCompile(`^delta-rs[.:](?:py-)?(\d+)\.(\d+)`)
	trinoPattern   = regexp.MustCompile(`^trino-(\d+)`)
	// javaEngines check that a version is free and then write it, in two requests.
	javaEngines = []string{"Apache-Spark/", "Databricks-Runtime/", "Kernel-", "flink-engine/"}
)

// CheckWriters refuses a table on S3 whose recent log shows a writer that could overwrite a commit of ours.
func CheckWriters(ctx context.Context, t *upkeep.Table, writersStopped bool) error {
	if !guarded(t, writersStopped) {
		return nil
	}
	commits, err := t.Log.ReadInfos(ctx, t.State.Version-recentCommits+1, t.State.Version)
	if err != nil {
		return err
	}
	if len(commits) == 0 {
		return t.Refuse(upkeep.UnsafeWriter, "its log has no commit that says who writes it", stopWriters)
	}
	var since time.Time
	for _, c := range slices.Backward(commits) {
		if c.Info.EngineInfo == engine {
			continue
		}
		if since.IsZero() {
			since = c.Time.Add(-recentTime)
		}
		if c.Time.Before(since) {
			break
		}
		if err := checkWriter(t, c); err != nil {
			return err
		}
	}
	return nil
}

const stopWriters = "stop every such writer of the table, and add --writers-stopped"

func guarded(t *upkeep.Table, writersStopped bool) bool {
	return !writersStopped && !storage.IsLocal(t.Root)
}

func checkWriter(t *upkeep.Table, c *deltalog.Actions) error {
	name, safe := identify(c.Info)
	if safe {
		return nil
	}
	who := fmt.Sprintf("%.100q, which is not known to commit conditionally on S3", name)
	if name == "" {
		who = "a writer that does not name itself, and may not commit conditionally on S3"
	}
	reason := fmt.Sprintf("version %d is by %s, so it could overwrite our commit", c.Version, who)
	return t.Refuse(upkeep.UnsafeWriter, reason, stopWriters)
}

// identify names a commit's writer, and reports whether that commits conditionally unless told not to.
func identify(info deltalog.CommitInfo) (name string, safe bool) {
	if slices.ContainsFunc(javaEngines, func(prefix string) bool { return strings.HasPrefix(info.EngineInfo, prefix) }) {
		return info.EngineInfo, false
	}
	name = cmp.Or(info.ClientVersion, info.EngineInfo)
	if m := deltaRSPattern.FindStringSubmatch(name); m != nil {
		return name, number(m[1]) > 0 || number(m[2]) >= safeDeltaRSMinor
	}
	if m := trinoPattern.FindStringSubmatch(info.ClusterID); m != nil {
		return m[0], number(m[1]) >= safeTrino
	}
	return name, info.EngineInfo == engine || info.KernelVersion != ""
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
