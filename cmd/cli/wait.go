package main

import (
	"context"
	"fmt"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
)

const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// waiter returns the work of status --wait. All tables share one deadline.
func (a *app) waiter(version int64, timeout time.Duration) func(context.Context, config.Job, *result) error {
	deadline := time.Now().Add(timeout)
	return func(ctx context.Context, job config.Job, r *result) error {
		for pause := firstPause; ; pause = min(2*pause, longestPause) {
			if err := a.statusOfJob(ctx, job, r); err != nil {
				return err
			}
			if over, err := waitIsOver(r.Status, version); over {
				return err
			}
			if timeout > 0 {
				if pause = min(pause, time.Until(deadline)); pause <= 0 {
					return gaveUp(r.Status, version, timeout)
				}
			}
			a.console.Progress(fmt.Sprintf("waiting for version %d of %s", version, r.Name))
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(pause):
			}
		}
	}
}

func waitIsOver(s *sync.Status, version int64) (bool, error) {
	switch {
	case s.PublishedVersion >= version:
		return true, nil
	case s.Syncing:
		return false, nil
	case s.Pinned:
		return true, usagef("%s is a pin, and no commit moves it to version %d; wait for the live table", targetName(s.Target), version)
	// A commit that no run has examined yet may be the one that ends the refusal.
	case s.Refusal != nil && (s.Refusal.Version == sync.NoVersion || s.Refusal.Version >= s.DeltaVersion || s.Refusal.Version >= version):
		return true, s.Refusal
	}
	return false, nil
}

func gaveUp(s *sync.Status, version int64, timeout time.Duration) error {
	waited := fmt.Sprintf("version %d was not published within %s", version, timeout)
	switch {
	case s.Refusal != nil:
		return fmt.Errorf("%s, and version %d was %w", waited, s.Refusal.Version, s.Refusal)
	case s.DeltaVersion < version:
		return fmt.Errorf("%s: the log ends at version %d; check the writer, or raise --timeout", waited, s.DeltaVersion)
	}
	return fmt.Errorf("%s; check the Lambda's logs, or run deltasync sync", waited)
}
