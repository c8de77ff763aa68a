package maintain_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
)

func TestASourceThatIsLiveTwiceIsNotServedTwice(t *testing.T) {
	for name, hasVector := range map[string]bool{"without a vector": false, "with another vector": true} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, plainColumns())
			files := s.append("a", 3)
			s.deleteRows(files[0], 1)
			s.sync()
			s.merge()
			again := files[0]
			if hasVector {
				again.Vector = vectortest.Inline(0, 1)
			}
			s.add(again)

			_, err := s.syncer().Sync(t.Context(), streamRoot, s.options)

			if _, refused := errors.AsType[*sync.Refusal](err); !refused || !strings.Contains(err.Error(), "live twice") {
				t.Errorf("got %v, and it lists %q", err, s.listed("a"))
			}
		})
	}
}

// failingIn returns a store that fails a merge's writes to one partition, once the others are done.
func (s *stream) failingIn(p string) hookstore.Store {
	return hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		if r.Writes() && strings.HasPrefix(r.URL, streamCopies+"p="+p+"/merged-") {
			time.Sleep(time.Minute)
			return errKilled
		}
		return send()
	}}
}

func TestAMergeThatFailsListsWhatItHasMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, plainColumns())
		s.append("a", 3)
		s.append("b", 2)
		s.sync()

		_, err := s.tryMerge(s.failingIn("b"), maintain.OptimizeOptions{})

		if !errors.Is(err, errKilled) {
			t.Errorf("got %v", err)
		}
		s.must(s.checkRows())
		s.lists("a", 1, 0)
		s.lists("b", 0, 2)
		s.tidy()
	})
}

// Unpublishing aborts uploads, which fails the merge.
func TestAMergeThatFailsLeavesNothingOfAnUnpublishedTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStream(t, plainColumns())
		s.append("a", 3)
		s.append("b", 2)
		s.sync()
		store := s.failingIn("b")
		store.Store = s.at("p=a/merged-", func() error {
			_, err := s.syncer().Unpublish(t.Context(), streamRoot, s.options)
			return err
		})

		_, err := s.tryMerge(store, maintain.OptimizeOptions{})

		if left := s.urls(streamRoot + "/_deltasync/"); err == nil || len(left) > 0 {
			t.Errorf("the merge gave %v, and left %q", err, left)
		}
	})
}

func TestMergesThatKeepDyingKeepNoDeletedRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, files := killedMerge(t)
		s.Commit(deltatest.Remove(files[0]))
		for range 10 {
			merging, err := s.syncer().Merging(t.Context(), streamRoot, sync.Options{})
			s.must(err)
			s.must(merging.Announce(t.Context(), time.Now().Add(6*time.Hour)))
			time.Sleep(time.Hour)
			if p := s.sync(); len(p.AbortUploads) > 0 {
				t.Error("it aborted the uploads of a merge that may be running")
			}
		}
		if strays := s.strays(); len(strays) > 0 {
			t.Errorf("it left %q", strays)
		}
	})
}

func TestOneLongListOfSourcesDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const partitions = 30
		s := newStream(t, plainColumns())
		for p := range partitions {
			s.append(fmt.Sprint(p), 2)
		}
		s.sync()
		s.merge()
		s.Put(streamCopies+"p=a/merged-long.sources", make([]byte, 5<<20))
		rounds := map[time.Time]bool{}
		store := hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
			if strings.HasSuffix(r.URL, ".sources") {
				s.mu.Lock()
				rounds[time.Now()] = true
				s.mu.Unlock()
				time.Sleep(time.Second)
			}
			return send()
		}}

		_, err := (&sync.Syncer{Store: store}).Verify(t.Context(), streamRoot, sync.VerifyOptions{})

		if s.must(err); len(rounds) == 0 || len(rounds) > 3 {
			t.Errorf("it read the lists in %d rounds", len(rounds))
		}
	})
}
