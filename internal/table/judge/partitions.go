package judge

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/manifest"
)

// partition has its files in memory only while they are worked on.
type partition struct {
	name string
	// files returns them in no order. The caller must not change them.
	files func() []deltalog.File
}

func newPartition(name string, files []deltalog.File) partition {
	return partition{name, func() []deltalog.File { return files }}
}

// Namer returns the function that names a partition by its values.
func Namer(schema deltalog.Schema) func(values []string) string {
	var columns []string
	for _, field := range schema.Partition {
		columns = append(columns, field.Name)
	}
	return func(values []string) string { return manifest.PartitionName(columns, values) }
}

func sorted(partitions []partition) []partition {
	slices.SortFunc(partitions, func(a, b partition) int { return strings.Compare(a.name, b.name) })
	return partitions
}

// partitionsOf returns a snapshot's partitions, packed or not, in the order of judging.
func partitionsOf(snapshot *deltalog.Snapshot) (partitions []partition) {
	name := Namer(snapshot.Schema)
	for _, p := range snapshot.Packed {
		partitions = append(partitions, partition{name(p.Values), p.Unpack})
	}
	for _, p := range snapshot.Partitions {
		partitions = append(partitions, newPartition(name(p.Values), p.Files))
	}
	return sorted(partitions)
}

// group returns the partitions of added files, in the order of judging.
func group(schema deltalog.Schema, adds []deltalog.FileChange) (partitions []partition) {
	name, byName := Namer(schema), map[string][]deltalog.File{}
	for _, add := range adds {
		partition := name(add.Partition)
		byName[partition] = append(byName[partition], add.File)
	}
	for name, files := range byName {
		partitions = append(partitions, newPartition(name, files))
	}
	return sorted(partitions)
}

// onAllCores visits several partitions at once.
func onAllCores(ctx context.Context, partitions []partition, visit func(i int, files []deltalog.File)) error {
	return pace.Parallel(ctx, len(partitions), runtime.GOMAXPROCS(0), func(i int) error {
		visit(i, partitions[i].files())
		return nil
	})
}

// stillLive returns the adds that no later change undoes or repeats.
func stillLive(changes []deltalog.FileChange) (adds []deltalog.FileChange) {
	last := map[string]int{}
	for i, change := range changes {
		last[change.ID()] = i
	}
	for i, change := range changes {
		if !change.Removed && last[change.ID()] == i {
			adds = append(adds, change)
		}
	}
	return adds
}

// everNew returns each add but those that only change a file's deletion vector.
func everNew(changes []deltalog.FileChange) (adds []deltalog.FileChange) {
	removedBy := map[string]int64{}
	for _, change := range changes {
		if change.Removed {
			removedBy[change.Path] = change.Version
		} else if version, removed := removedBy[change.Path]; !removed || version != change.Version {
			adds = append(adds, change)
		}
	}
	return adds
}
