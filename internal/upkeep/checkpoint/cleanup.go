package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/property"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

const (
	cleanupProperty = "delta.enableExpiredLogCleanup"
	// noCheckpoint stands for the version of a checkpoint where there is none.
	noCheckpoint = -1
	// deleteBatch is what S3 deletes in one request. Within it there is no order.
	deleteBatch = 1000
)

// Cleanup says what was deleted from the log, or in a dry run what would be.
type Cleanup struct {
	Deleted upkeep.Files `json:"deleted"`
	// OldestVersion is the oldest that the log can tell afterwards.
	OldestVersion int64 `json:"oldestVersion"`
	// HeldBy names what keeps a part of the log that is past its retention.
	HeldBy string `json:"heldBy,omitempty"`
}

// retention is what a table's properties allow to be deleted.
type retention struct {
	enabled bool
	// The version that was the newest at commits stays readable. Sidecars from before sidecars may go.
	commits, sidecars time.Time
}

func retentionOf(head deltalog.Head, now time.Time) (retention, error) {
	enabled, enabledErr := property.Bool(head, cleanupProperty, true)
	keep, keepErr := property.LogRetention(head)
	return retention{enabled, now.Add(-keep).Truncate(day), now.Add(-day).Truncate(day)}, cmp.Or(enabledErr, keepErr)
}

// cleanup looks for the checkpoint that the log is to start with.
type cleanup struct {
	*run
	files logFiles
	// checkpoints are the versions of the complete ones, rising.
	checkpoints []int64
	// start is one of them, or noCheckpoint.
	start  int64
	heldBy string
}

func (r *run) cleanUp(ctx context.Context, keep retention) error {
	r.Pace.Report("listing the log", 0, 0)
	c := &cleanup{run: r}
	oldest, err := c.list(ctx)
	if err != nil {
		return err
	}
	if err := c.chooseStart(ctx, keep); err != nil {
		return err
	}
	doomed := c.files.before(c.start)
	doomed[sidecarFile], err = c.unusedSidecars(ctx, keep.sidecars)
	if err != nil {
		return err
	}
	if err := c.checkSameTable(ctx); err != nil {
		return err
	}
	r.result.Cleanup = &Cleanup{OldestVersion: max(oldest, c.start), HeldBy: c.heldBy}
	return c.delete(ctx, doomed)
}

// list returns the oldest version that can be read.
func (c *cleanup) list(ctx context.Context) (oldest int64, err error) {
	c.files, err = c.listLog(ctx)
	if err != nil {
		return 0, err
	}
	contents, err := c.Log.Contents(ctx)
	if err != nil {
		return 0, err
	}
	for _, checkpoint := range contents.Checkpoints {
		c.checkpoints = append(c.checkpoints, checkpoint.Version)
	}
	if c.result.Written {
		c.checkpoints = append(c.checkpoints, c.State.Version)
	}
	slices.Sort(c.checkpoints)
	hasFirst := len(contents.Commits) > 0 && contents.Commits[0].Version == 0
	if hasFirst || len(c.checkpoints) == 0 {
		return 0, nil
	}
	return c.checkpoints[0], nil
}

func (c *cleanup) chooseStart(ctx context.Context, keep retention) error {
	expired, err := c.Log.VersionAt(ctx, keep.commits)
	if errors.Is(err, deltalog.ErrNoSuchVersion) {
		expired, err = noCheckpoint, nil
	}
	if err != nil {
		return err
	}
	c.start = c.checkpointUpTo(min(expired, c.State.Version))
	if !keep.enabled {
		c.holdAt(noCheckpoint, cleanupProperty)
	}
	// A start must pass every check. The pins come last, so that one made during the long read counts.
	checks := []func(context.Context) error{c.holdAtProtection, c.holdAtHint, c.holdAtSound, c.holdAtPins}
	for passed := 0; passed < len(checks) && c.files.before(c.start).count() > 0; {
		start := c.start
		if err := checks[passed](ctx); err != nil {
			return err
		}
		passed++
		if c.start != start {
			passed = 0
		}
	}
	return nil
}

func (c *cleanup) checkpointUpTo(version int64) int64 {
	i, _ := slices.BinarySearch(c.checkpoints, version+1)
	if i == 0 {
		return noCheckpoint
	}
	return c.checkpoints[i-1]
}

// holdAt keeps a version readable.
func (c *cleanup) holdAt(version int64, why string) {
	if version >= c.start {
		return
	}
	if c.files.before(c.start).count() > 0 {
		c.heldBy = why
	}
	c.start = c.checkpointUpTo(version)
}

func (c *cleanup) holdAtProtection(context.Context) error {
	if c.start < c.protected {
		c.holdAt(noCheckpoint, protectionProperty)
	}
	return nil
}

func (c *cleanup) holdAtHint(ctx context.Context) error {
	if c.hintMoved {
		return nil
	}
	hinted, err := c.readHint(ctx)
	if err == nil && hinted.Version != noHint {
		c.holdAt(hinted.Version, fmt.Sprintf("%s, which names version %d", hintName, hinted.Version))
	}
	return err
}

func (c *cleanup) holdAtPins(ctx context.Context) error {
	pins, err := c.Pins(ctx)
	if err == nil && len(pins) > 0 {
		c.holdAt(slices.Min(pins), fmt.Sprintf("the pin at version %d", slices.Min(pins)))
	}
	return err
}

// holdAtSound reads the checkpoint through, since nothing could stand in for it afterwards.
func (c *cleanup) holdAtSound(ctx context.Context) error {
	if c.result.Written && c.start == c.State.Version {
		return nil
	}
	c.Pace.Report("checking the oldest checkpoint to keep", 0, 0)
	_, err := c.readThrough(ctx, c.start)
	if !isUnreadable(err) {
		return err
	}
	c.result.Warnings = append(c.result.Warnings, fmt.Sprintf("the log cannot start at version %d: %v", c.start, err))
	c.holdAt(c.start-1, fmt.Sprintf("the checkpoint of version %d, which cannot be read", c.start))
	return nil
}

func isUnreadable(err error) bool {
	_, unsupported := errors.AsType[*deltalog.UnsupportedError](err)
	_, badValue := errors.AsType[*deltalog.ValueError](err)
	return unsupported || badValue || errors.Is(err, deltalog.ErrDamaged)
}

// unusedSidecars spares young ones, whose checkpoint may be under way.
func (c *cleanup) unusedSidecars(ctx context.Context, before time.Time) ([]logFile, error) {
	old := slices.DeleteFunc(c.files[sidecarFile], func(f logFile) bool { return !f.Modified.Before(before) })
	if len(old) == 0 || c.start == noCheckpoint {
		return nil, nil
	}
	named, err := c.Log.Sidecars(ctx, c.start)
	if isUnreadable(err) {
		c.result.Warnings = append(c.result.Warnings, fmt.Sprintf("no sidecar was deleted: %v", err))
		return nil, nil
	}
	return slices.DeleteFunc(old, func(f logFile) bool {
		_, used := slices.BinarySearch(named, f.name)
		return used
	}), err
}

func (c *cleanup) delete(ctx context.Context, doomed logFiles) error {
	deleted := &c.result.Cleanup.Deleted
	defer func() { slices.Sort(deleted.Paths) }()
	for _, files := range doomed {
		err := pace.Batches(c.Pace, "deleting from the log", files, func(files []logFile) error {
			return c.deleteInOrder(ctx, files, deleted)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *cleanup) deleteInOrder(ctx context.Context, files []logFile, deleted *upkeep.Files) error {
	for batch := range slices.Chunk(files, deleteBatch) {
		objects := make([]storage.Info, len(batch))
		for i, f := range batch {
			objects[i].URL = f.URL
		}
		if !c.DryRun {
			if err := c.Store.Delete(ctx, objects); err != nil {
				return err
			}
		}
		for _, f := range batch {
			deleted.Add(strings.TrimPrefix(f.URL, c.Root+"/"), f.Size)
		}
	}
	return nil
}
