package main

import (
	"context"
	gosync "sync"
	"time"

	"github.com/deltasync/deltasync/internal/lake/config"
)

// rereadAfter is how long an edit of the configuration file can go unnoticed.
const rereadAfter = time.Minute

// configCache keeps the configuration between invocations.
type configCache struct {
	mutex  gosync.Mutex
	config *config.Config
	readAt time.Time
}

// currentConfig keeps to the last good configuration while the file is broken or out of
// reach, and reports that as a failure.
func (h *handler) currentConfig(ctx context.Context, report reporter) (*config.Config, error) {
	cache := &h.cache
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	// The monotonic clock need not run while Lambda has the process frozen.
	now := time.Now().Round(0)
	if cache.config != nil && now.Sub(cache.readAt) < rereadAfter {
		return cache.config, nil
	}
	fresh, err := config.Read(ctx, h.store, nil, h.getenv)
	if err == nil {
		cache.config = fresh
	} else {
		report.failure("bad configuration", err)
	}
	if cache.config == nil {
		return nil, err
	}
	cache.readAt = now
	return cache.config, nil
}
