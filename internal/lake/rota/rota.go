// Package rota records when a chore was last done, who is doing it now, and how far that has come. So a restart
// neither repeats nor puts off a chore, and several processes share a lake's.
//
// It only saves work. A chore is safe beside its like, and without the record it is due at once.
package rota

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/storage"
)

const (
	format = 1
	// term is how long a process that was killed keeps others from its chore.
	term = time.Minute
	// putTimeout also bounds the one write that outlives a cancelled context.
	putTimeout = 5 * time.Second
)

// Chore names a record.
type Chore string

// Upkeep is a table's chore, and FullSweep a served folder's.
const (
	Upkeep    Chore = "upkeep"
	FullSweep Chore = "full-sweep"
)

func (c Chore) url(root string) string { return root + "/" + layout.Own + "/" + string(c) + ".json" }

// Stage is how far a chore has come. The zero value is its start.
type Stage struct {
	Step  string    `json:"step,omitempty"`
	Began time.Time `json:"began,omitzero"`
}

// record is the content of a chore's file.
type record struct {
	Format int `json:"format"`
	// Last is when the last turn that came to its end began.
	Last time.Time `json:"last,omitzero"`
	Stage
	Holder  string    `json:"holder,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Rota is that of one chore in one folder.
type Rota struct {
	Chore Chore
	Store storage.Store
	Root  string
	// IsTable says that nothing is to be written unless the folder still has a Delta table.
	IsTable bool
	Every   time.Duration
}

// Turn is one try at a chore.
type Turn struct {
	// First says that the chore has never come to its end, and From where the turn before left it.
	First bool
	From  Stage

	reached atomic.Pointer[Stage]
}

// Reach says where the next turn goes on, if this one is cut short.
func (t *Turn) Reach(stage Stage) { t.reached.Store(&stage) }

// shift holds the record for a turn.
type shift struct {
	Rota
	turn *Turn
	id   string
	// seen is the record as last read or written, and etag is empty if there is none.
	seen record
	etag string
}

// Work does a chore, and reports whether that came to its end. If not, it stays due.
type Work func(context.Context, *Turn) (ended bool)

// IfDue does the chore, unless that is recent or under way, and returns when to ask again.
func (r Rota) IfDue(ctx context.Context, work Work) (next time.Time, _ error) {
	s := &shift{Rota: r, id: rand.Text()}
	if err := s.read(ctx); err != nil {
		return next, err
	}
	began := time.Now().UTC()
	// A time far ahead comes from a wrong clock, and must not stop the chore until then.
	switch {
	case began.Sub(s.seen.Last).Abs() < r.Every:
		return s.seen.Last.Add(r.Every), nil
	case s.seen.Expires.After(began) && s.seen.Expires.Before(began.Add(2*term)):
		return began, nil
	}
	if r.IsTable {
		if gone, err := source.Gone(ctx, r.Store, r.Root); gone || err != nil {
			return began.Add(r.Every), err
		}
	}
	s.turn = &Turn{First: s.seen.Last.IsZero(), From: s.seen.Stage}
	s.turn.Reach(s.turn.From)
	err := s.hold(ctx)
	if err == nil {
		left := record{Last: began}
		if !s.holding(ctx, work) {
			left = s.unfinished()
		}
		next, err = left.Last.Add(r.Every), s.put(ctx, left)
	}
	if errors.Is(err, storage.ErrConflict) {
		return began, nil // Another process has the turn.
	}
	return next, err
}

// holding renews the hold while the work runs, and stops that if another process has taken over.
func (s *shift) holding(ctx context.Context, work Work) bool {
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
	return work(ctx, s.turn)
}

func (s *shift) unfinished() record { return record{Last: s.seen.Last, Stage: *s.turn.reached.Load()} }

func (s *shift) hold(ctx context.Context) error {
	held := s.unfinished()
	held.Holder, held.Expires = s.id, time.Now().Add(term).UTC()
	return s.put(ctx, held)
}

func (s *shift) url() string { return s.Chore.url(s.Root) }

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

// Forget deletes a folder's records.
func Forget(ctx context.Context, store storage.Store, root string) error {
	var records []storage.Info
	for object, err := range store.List(ctx, storage.Query{Prefix: root + "/" + layout.Own + "/", Shallow: true}) {
		if err != nil {
			return err
		}
		if object.URL == Upkeep.url(root) || object.URL == FullSweep.url(root) {
			records = append(records, storage.Info{URL: object.URL})
		}
	}
	if len(records) == 0 {
		return nil
	}
	return store.Delete(ctx, records)
}
