package worker

import (
	"context"
	"errors"

	"github.com/deltasync/deltasync/internal/worker/event"
)

var errNoFolders = errors.New("the task is for all folders, and none is set; give it a url, or set " + sweepURLVariable)

// bars reports whether work at a URL is to be skipped, and says so in the log.
// Without a configuration it is not, and the work then fails for want of one.
func (in *invocation) bars(url string) bool {
	if url == "" {
		return false
	}
	l, err := in.lake()
	if err != nil || !l.Bars(url) {
		return false
	}
	in.report.log.Info("skipped", "location", url, "reason", "it is outside the folders that are served")
	return true
}

// sweepEach gives each folder a sweep of its own, so that one which is out of reach holds up no other.
// One check follows them all.
func (in *invocation) sweepEach(ctx context.Context, queueARN string, folders []string, all event.Task) error {
	if len(folders) == 0 {
		in.report.failure("sweep", errNoFolders)
		return errNoFolders
	}
	var errs []error
	for _, folder := range folders {
		one := all
		one.All, one.ThenCheck, one.URL = false, false, folder
		if in.queued {
			errs = append(errs, in.requeue(ctx, queueARN, []event.Task{one}, 0))
		} else {
			errs = append(errs, in.sweep(ctx, queueARN, one))
		}
	}
	if all.ThenCheck {
		errs = append(errs, in.thenCheck(ctx, queueARN, all))
	}
	return errors.Join(errs...)
}
