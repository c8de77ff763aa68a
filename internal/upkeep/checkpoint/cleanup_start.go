package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
)

// chooseStart finds the newest expired checkpoint that nothing holds back. All before it may go.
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
