package main

import (
	"context"
	gosync "sync"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/storage"
)

// rereadAfter is how long an edit of the configuration file can go unnoticed.
const rereadAfter = time.Minute

// settings keeps the configuration between invocations.
type settings struct {
	mutex  gosync.Mutex
	config *config.Config
	read   time.Time
}

// current keeps to the last good configuration while the file is broken or out of
// reach, and reports that as a failure.
func (s *settings) current(ctx context.Context, open func(string) storage.Store, getenv func(string) string, report reporter) (*config.Config, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// The monotonic clock need not run while Lambda has the process frozen.
	now := time.Now().Round(0)
	if s.config != nil && now.Sub(s.read) < rereadAfter {
		return s.config, nil
	}
	fresh, err := config.Load(ctx, open, nil, getenv)
	if err == nil {
		s.config = fresh
	} else {
		report.failure("bad configuration", err)
	}
	if s.config == nil {
		return nil, err
	}
	s.read = now
	return s.config, nil
}
