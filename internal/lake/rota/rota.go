// Package rota records with each table when it last had its upkeep, and who is doing that now. So a restart
// neither repeats nor puts off upkeep, and several processes share a lake's.
//
// It only saves work. Upkeep is safe beside other upkeep, and without the record a table is due at once.
package rota

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/storage"
)

const (
	format = 1
	// term is how long a process that was killed keeps others from its table.
	term = time.Minute
	// putTimeout also bounds the one write that outlives a cancelled context.
	putTimeout = 5 * time.Second
)

// record is the content of upkeep.json.
type record struct {
	Format int `json:"format"`
	// Last is when the last upkeep that came to its end began.
	Last    time.Time `json:"last,omitzero"`
	Holder  string    `json:"holder,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Rota is one table's.
type Rota struct {
	Store storage.Store
	Table string
	Every time.Duration
}

// shift is one try at a table's upkeep.
type shift struct {
	Rota
	id string
	// seen is the record as last read or written, and etag is empty if there is none.
	seen record
	etag string
}

// IfDue does a table's upkeep, unless that is recent or under way, and returns when to ask again.
// The upkeep reports whether it came to its end. If not, it stays due.
func (r Rota) IfDue(ctx context.Context, upkeep func(context.Context) (ended bool)) (next time.Time, _ error) {
	s := &shift{Rota: r, id: rand.Text()}
	if err := s.read(ctx); err != nil {
		return next, err
	}
	began := time.Now().UTC()
	// A time far ahead comes from a wrong clock, and must not stop upkeep until then.
	switch {
	case began.Sub(s.seen.Last).Abs() < r.Every:
		return s.seen.Last.Add(r.Every), nil
	case s.seen.Expires.After(began) && s.seen.Expires.Before(began.Add(2*term)):
		return began, nil
	}
	if gone, err := source.Gone(ctx, r.Store, r.Table); gone || err != nil {
		return began.Add(r.Every), err
	}
	err := s.hold(ctx)
	if err == nil {
		last := s.seen.Last
		if s.holding(ctx, upkeep) {
			last = began
		}
		next, err = last.Add(r.Every), s.put(ctx, record{Last: last})
	}
	if errors.Is(err, storage.ErrConflict) {
		return began, nil // Another process has the table.
	}
	return next, err
}

// holding renews the hold while the upkeep runs, and stops that if another process has taken over.
func (s *shift) holding(ctx context.Context, upkeep func(context.Context) bool) bool {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(term / 4):
				if errors.Is(s.hold(ctx), storage.ErrConflict) {
					cancel()
				}
			}
		}
	})
	return upkeep(ctx)
}

func (s *shift) hold(ctx context.Context) error {
	return s.put(ctx, record{Last: s.seen.Last, Holder: s.id, Expires: time.Now().Add(term).UTC()})
}

func (s *shift) url() string { return s.Table + "/" + layout.Own + "/upkeep.json" }

func (s *shift) read(ctx context.Context) error {
	data, object, err := storage.ReadAll(ctx, s.Store, s.url())
	s.seen = record{}
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	s.etag = object.ETag
	_ = json.Unmarshal(data, &s.seen) // A damaged record counts as none.
	if s.seen.Format > format {
		return fmt.Errorf("%s has format %d, and this release knows only %d; run a newer one, or delete the file",
			s.url(), s.seen.Format, format)
	}
	return nil
}

// put gives storage.ErrConflict if another process has written the record.
func (s *shift) put(ctx context.Context, next record) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), putTimeout)
	defer cancel()
	next.Format = format
	data, _ := json.Marshal(next) // Nothing in a record can fail to encode.
	for {
		tried := s.etag
		etag, err := s.Store.Put(ctx, s.url(), data, storage.PutOptions{IfMatch: tried, IfAbsent: tried == ""})
		if err == nil {
			s.seen, s.etag = next, etag
		}
		if !errors.Is(err, storage.ErrConflict) {
			return err
		}
		// The other writer may be a put of our own that seemed to fail.
		found := *s
		if found.read(ctx) != nil || found.seen.Holder != s.id || found.etag == tried {
			return err
		}
		s.etag = found.etag
	}
}
