package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/logtable"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
)

const (
	// SmallBytes is a quarter of the 128 MiB that engines read as one split.
	SmallBytes = 32 << 20
	// TooMany small files in one partition make it worth compacting.
	TooMany  = 10
	maxWorst = 10
)

// Upkeep is what maintenance would do for the table.
type Upkeep struct {
	SmallFiles SmallFiles `json:"smallFiles"`
	// Optimize, Merging and Vacuum are nil where that command would fail. If it would refuse, Refused says why.
	Optimize *Optimize                     `json:"optimize,omitempty"`
	Merging  *Merging                      `json:"merging,omitempty"`
	Vacuum   *Vacuum                       `json:"vacuum,omitempty"`
	Refused  map[features.Operation]string `json:"refused,omitempty"`
	Log      Log                           `json:"log"`
}

// addUpkeep asks the planners of the upkeep commands, so that the two cannot disagree.
func (r *Report) addUpkeep(
	ctx context.Context, m *maintain.Maintainer, root string, snapshot *deltalog.Snapshot, now time.Time,
) {
	r.Upkeep = &Upkeep{
		SmallFiles: findSmallFiles(snapshot), Log: logUpkeep(snapshot), Refused: map[features.Operation]string{},
	}
	// Whatever bars a vacuum bars an optimize too.
	t, err := upkeep.Open(ctx, m.Store, root, features.Vacuum, pace.New(nil))
	optimizeErr, vacuumErr := err, err
	if err == nil {
		if d := m.DynamoDB; d != nil {
			t.LogTable = logtable.New(d.Table, d.Config)
		}
		optimizeErr = r.planOptimize(ctx, t)
		vacuumErr = r.planVacuum(ctx, m.Syncer, t, now)
	}
	r.explain(features.Optimize, optimizeErr)
	r.explain(MergeCopies, r.planMerging(ctx, m.Syncer, root))
	r.explain(features.Vacuum, vacuumErr)
}

func (r *Report) explain(op features.Operation, err error) {
	if refusal, ok := errors.AsType[*sync.Refusal](err); ok {
		r.Upkeep.Refused[op] = refusal.Reason + "; " + refusal.Remedy
	} else if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("what %s would do is not known: %v", op, err))
	}
}

// SmallFiles counts the partitions that have too many small files, and those files.
type SmallFiles struct {
	Partitions int `json:"partitions"`
	Amount
	// Worst is the first few of them, most files first.
	Worst []PartitionFiles `json:"worst"`
}

// PartitionFiles is the small files of one partition.
type PartitionFiles struct {
	// Partition reads like "day=2024-01-02/region=eu", and is empty for an
	// unpartitioned table.
	Partition string `json:"partition"`
	Amount
}

// Amount is some files and their total size.
type Amount struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

func (a *Amount) add(files int, bytes int64) {
	a.Files += files
	a.Bytes += bytes
}

// Log says how much of the log a reader has to replay.
type Log struct {
	// Checkpoint is nil if there is none.
	Checkpoint             *int64 `json:"checkpoint"`
	CommitsSinceCheckpoint int64  `json:"commitsSinceCheckpoint"`
}

func logUpkeep(snapshot *deltalog.Snapshot) Log {
	log := Log{CommitsSinceCheckpoint: snapshot.Version - snapshot.Checkpoint}
	if snapshot.Checkpoint >= 0 {
		log.Checkpoint = new(snapshot.Checkpoint)
	}
	return log
}

func findSmallFiles(snapshot *deltalog.Snapshot) SmallFiles {
	found := SmallFiles{Worst: []PartitionFiles{}}
	for _, partition := range snapshot.Partitions {
		var small Amount
		for _, file := range partition.Files {
			if file.Size < SmallBytes {
				small.add(1, file.Size)
			}
		}
		if small.Files >= TooMany {
			found.Partitions++
			found.add(small.Files, small.Bytes)
			found.Worst = append(found.Worst, PartitionFiles{partitionName(snapshot.Schema, partition), small})
		}
	}
	slices.SortFunc(found.Worst, func(a, b PartitionFiles) int {
		return cmp.Or(cmp.Compare(b.Files, a.Files), cmp.Compare(a.Partition, b.Partition))
	})
	found.Worst = found.Worst[:min(maxWorst, len(found.Worst))]
	return found
}

func partitionName(schema deltalog.Schema, partition deltalog.Partition) string {
	pairs := make([]string, len(partition.Values))
	for i, value := range partition.Values {
		pairs[i] = schema.Partition[i].Name + "=" + cmp.Or(value, "NULL")
	}
	return strings.Join(pairs, "/")
}
