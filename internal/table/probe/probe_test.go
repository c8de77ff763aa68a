package probe

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
)

const root = "s3://lake/t"

// pagedStore counts the requests that S3 would need.
type pagedStore struct {
	*memstore.Store
	pages int
}

func (s *pagedStore) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		s.pages++
		listed := 0
		for object, err := range s.Store.List(ctx, query) {
			if listed > 0 && listed%page == 0 {
				s.pages++
			}
			listed++
			if !yield(object, err) {
				return
			}
		}
	}
}

// TestAVacuumShowsInOnePage writes, replaces and deletes objects at random, and follows that as runs do.
func TestAVacuumShowsInOnePage(t *testing.T) {
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			dice, store := rand.New(rand.NewPCG(seed, 0)), &pagedStore{Store: memstore.New()}
			written := map[string]time.Time{}
			url := func(path string) string { return root + "/folder/" + path }
			check := func(windows []Window) Result {
				store.pages = 0
				result, err := Check(t.Context(), store, root, windows)
				if err != nil {
					t.Fatal(err)
				}
				return result
			}

			var windows []Window
			for range 8 {
				time.Sleep(24 * time.Hour)
				change, from := Folder{Path: "folder", Suffix: ".x"}, dice.IntN(2500)
				for i := range dice.IntN(1200) {
					path := fmt.Sprintf("%05d.x", from+i)
					_, exists := written[path]
					if exists && dice.IntN(3) == 0 {
						change.Deleted = append(change.Deleted, path)
						delete(written, path)
						_ = store.Delete(t.Context(), []storage.Info{{URL: url(path)}})
						continue
					}
					if !exists {
						change.Created = append(change.Created, path)
					}
					written[path] = time.Now()
					_, _ = store.Put(t.Context(), url(path), nil, storage.PutOptions{})
				}
				windows = Follow(windows, time.Now(), change)
				if check(windows).Outgrown {
					windows = Follow(windows, time.Now(), Folder{Path: "folder", Suffix: ".x", Listed: written})
				}
				if result := check(windows); result != (Result{}) || store.pages > 1 {
					t.Fatalf("seed %d: with nothing deleted, %d pages of %+v gave %+v", seed, store.pages, windows, result)
				}
			}

			oldest := oldestTime(slices.Collect(maps.Keys(written)), written)
			for path, at := range written {
				if at.Equal(oldest) {
					_ = store.Delete(t.Context(), []storage.Info{{URL: url(path)}})
				}
			}
			if check(windows).Missing == "" {
				t.Errorf("seed %d: %+v missed the deletion of the oldest of %d objects", seed, windows, len(written))
			}
		})
	}
}

func TestOthersObjectsBetweenTwoWindowsAreSkipped(t *testing.T) {
	store := &pagedStore{Store: memstore.New()}
	for i := range 5000 {
		_, _ = store.Put(t.Context(), fmt.Sprintf("%s/b/%d.x", root, i), nil, storage.PutOptions{})
	}
	_, _ = store.Put(t.Context(), root+"/a/1.x", nil, storage.PutOptions{})
	result, err := Check(t.Context(), store, root, []Window{{Folder: "a", Suffix: ".x", Count: 1}, {Folder: "c", Suffix: ".x", Count: 1}})
	if err != nil || result.Missing != "someone has deleted 1 of 1 objects in c" || store.pages != 2 {
		t.Errorf("%d pages gave %+v, %v", store.pages, result, err)
	}
}
