package materialize

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
)

// survey counts and checks the files. It returns those that the log faults, in path order, and a sample of all.
func (j *judge) survey(ctx context.Context) (faulted, sample []candidate, _ error) {
	about := 0
	for _, p := range j.partitions {
		about += p.Count
	}
	draw := j.scope.newDraw(about, j.head.Version)
	var count atomic.Int64
	failures := make([]error, len(j.partitions))
	check := func(i int, files []deltalog.File) {
		count.Add(int64(len(files)))
		if j.partitions[i].Check != nil {
			failures[i] = j.partitions[i].Check(files)
		}
	}
	found, err := j.collect(ctx, check, func(c candidate) bool { return c.misread != nil || draw.takes(c.file.Path) })
	j.counts.Files = int(count.Load())
	sample = draw.best(found)
	faulted = slices.DeleteFunc(found, func(c candidate) bool { return c.misread == nil })
	return faulted, sample, cmp.Or(err, cmp.Or(failures...)) // The first in path order, not in time.
}

// unsettled returns the files that have no verdict yet, in path order.
func (j *judge) unsettled(ctx context.Context) ([]candidate, error) {
	return j.collect(ctx, func(int, []deltalog.File) {}, func(c candidate) bool { return !j.isSettled(c) })
}

// collect visits several partitions at once. It returns the files that are wanted, in path order
// and with the log's verdict.
func (j *judge) collect(
	ctx context.Context, visit func(partition int, files []deltalog.File), wanted func(candidate) bool,
) ([]candidate, error) {
	found := make([][]candidate, len(j.partitions))
	err := pace.Parallel(ctx, len(j.partitions), runtime.GOMAXPROCS(0), func(i int) error {
		files := j.partitions[i].Unpack()
		visit(i, files)
		for _, file := range files {
			c := candidate{partition: j.partitions[i].Name, file: file, misread: j.copier.JudgeLog(file)}
			if wanted(c) {
				c.file.Path = strings.Clone(file.Path) // The clone lets the partition's other paths go.
				found[i] = append(found[i], c)
			}
		}
		return nil
	})
	all := slices.Concat(found...)
	slices.SortFunc(all, byPath)
	return all, err
}
