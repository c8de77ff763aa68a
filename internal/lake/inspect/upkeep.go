package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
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
	// Vacuum is nil where it could not be estimated.
	Vacuum *Vacuum `json:"vacuum,omitempty"`
	Log    Log     `json:"log"`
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
