package config

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// RereadAfter is how long an edit of the file can go unnoticed.
const RereadAfter = time.Minute

// Cache keeps the configuration of a process that runs for long. Upkeep must not
// use it: the last good file will not do, since a broken edit may be meant to stop a vacuum.
type Cache struct {
	// MaxAge, if set, takes the place of RereadAfter.
	MaxAge time.Duration

	mutex  sync.Mutex
	config *Config
	readAt time.Time
	// reportedAt is when Read last returned an error, and zero if the file has been good since.
	reportedAt time.Time
}

// Read keeps to the last good configuration while the file is broken or out of reach, and returns
// the error with it once a minute.
func (c *Cache) Read(ctx context.Context, open Opener, getenv func(string) string) (*Config, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// The monotonic clock need not run while Lambda has the process frozen.
	now := time.Now().Round(0)
	if c.config != nil && now.Sub(c.readAt) < cmp.Or(c.MaxAge, RereadAfter) {
		return c.config, nil
	}
	fresh, err := Read(ctx, open, nil, getenv)
	if err == nil && c.config != nil && fresh.digest == digestOf(nil) && c.config.digest != fresh.digest {
		// An editor or a shell empties a file before it writes it. That must not lift every exclusion.
		err = errorAt(fresh.File(), "the file has become empty; if that is meant, put a comment in it")
	}
	c.readAt = now
	switch {
	case err == nil:
		c.config, c.reportedAt = fresh, time.Time{}
	case c.config != nil && now.Sub(c.reportedAt) < RereadAfter:
		err = nil
	default:
		c.reportedAt = now
	}
	return c.config, err
}

// Broken reports whether the file could not be used when it was last read.
func (c *Cache) Broken() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return !c.reportedAt.IsZero()
}
