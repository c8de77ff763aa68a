package materialize

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/deltasync/deltasync/internal/table/pace"
)

// check looks into each stored copy that stays listed, and has the damaged ones made again.
func (c *Copies) check(ctx context.Context) error {
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(c.listed)), func(path string) bool {
		return !c.stored[path] || c.listed[path].copier == nil
	})
	problems := make([]string, len(paths))
	checkOne := func(i int) (err error) {
		from := c.listed[paths[i]]
		problems[i], err = from.copier.CheckCopy(ctx, from.file, c.folder.Entry.Copies()+"/"+paths[i])
		return err
	}
	workers := pace.Workers(c.folder.Entry.Root)
	done, err := c.folder.Pace.FirstHalf().Each(ctx, "checking copies", len(paths), workers, checkOne)
	if errors.Is(err, pace.ErrUnfinished) {
		c.folder.Findings.warn("there was time to check only %d of %d copies; verify checks them all", done, len(paths))
	} else if err != nil {
		return err
	}
	for i, problem := range problems {
		if problem != "" {
			from := c.listed[paths[i]]
			from.damaged, from.reason = true, problem
			c.listed[paths[i]] = from
		}
	}
	return nil
}
