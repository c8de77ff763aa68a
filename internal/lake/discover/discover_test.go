package discover_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
)

const commit = "/_delta_log/00000000000000000000.json"

var errDenied = errors.New("denied")

// lake records its listings, which take latency each.
type lake struct {
	*memstore.Store
	latency time.Duration
	denied  string

	mutex        sync.Mutex
	listed       []string
	active, most int
}

func newLake(keys ...string) *lake {
	l := &lake{Store: memstore.New()}
	for _, key := range keys {
		if _, err := l.Put(context.Background(), "s3://b/"+key, nil, storage.PutOptions{}); err != nil {
			panic(err)
		}
	}
	return l
}

func (l *lake) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	l.mutex.Lock()
	l.listed = append(l.listed, strings.TrimPrefix(query.Prefix, "s3://b/"))
	l.active++
	l.most = max(l.most, l.active)
	l.mutex.Unlock()
	time.Sleep(l.latency)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.active--
	if l.denied != "" && strings.HasPrefix(query.Prefix, l.denied) {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, errDenied) }
	}
	return l.Store.List(ctx, query)
}

func find(t *testing.T, store discover.Lister, root string, options discover.Options) (found []string) {
	for url, err := range discover.Tables(t.Context(), store, root, options) {
		if url = strings.TrimPrefix(url, root); errors.Is(err, errDenied) {
			url += " denied"
		} else if err != nil {
			t.Fatal(err)
		}
		found = append(found, url)
	}
	return found
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestFindsTablesWithoutOpeningThem(t *testing.T) {
	l := newLake("a/t"+commit, "a/t/day=1/part.parquet", "a/t/inner"+commit, "a-b"+commit, "a/readme", "a/",
		"_tmp/t"+commit, ".trash/t"+commit, "gone/_delta_log/", "x//t"+commit)
	expect(t, "tables", find(t, l, "s3://b", discover.Options{}), "/a-b", "/a/t")
	slices.Sort(l.listed)
	expect(t, "listings", l.listed, "", "_delta_log/", "a-b/_delta_log/", "a/", "a/_delta_log/", "a/t/_delta_log/", "gone/", "gone/_delta_log/", "x/", "x/_delta_log/")

	expect(t, "a table as the root", find(t, l, "s3://b/a/t", discover.Options{}), "")
	expect(t, "a hidden root", find(t, l, "s3://b/_tmp", discover.Options{}), "/t")
	expect(t, "a missing root", find(t, l, "s3://b/none", discover.Options{}))
}

func TestLocalFolder(t *testing.T) {
	folder := t.TempDir()
	for _, table := range []string{"b/t", "a"} {
		file := filepath.Join(folder, table+commit)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	root, _ := storage.ParseURL(folder)
	expect(t, "tables", find(t, storage.Local{}, root, discover.Options{}), "/a", "/b/t")
}

func TestCarriesOnPastDeniedFolder(t *testing.T) {
	l := newLake("a"+commit, "b/t"+commit, "c"+commit)
	l.denied = "s3://b/b/"
	expect(t, "tables", find(t, l, "s3://b", discover.Options{}), "/a", "/b denied", "/c")
}

// secondLevel wants the tables two levels down, but for those under tmp.
type secondLevel struct{}

func (secondLevel) Serves(url string) bool {
	return strings.Count(url, "/") == 4 && !strings.Contains(url, "/tmp")
}

func (secondLevel) ServesBelow(url string) bool {
	return strings.Count(url, "/") < 4 && !strings.Contains(url, "/tmp")
}

func TestRulesPrune(t *testing.T) {
	l := newLake("d/t"+commit, "d/files/deep"+commit, "tmp/t"+commit, "top"+commit, "top/day=1/f")
	expect(t, "tables", find(t, l, "s3://b", discover.Options{Rules: secondLevel{}}), "/d/t")
	slices.Sort(l.listed)
	expect(t, "listings", l.listed, "", "_delta_log/", "d/", "d/_delta_log/", "d/files/_delta_log/", "d/t/_delta_log/", "top/_delta_log/")
}

func TestManyTablesAtBoundedConcurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keys, want []string
		for i := range 2500 {
			keys, want = append(keys, fmt.Sprintf("t%04d%s", i, commit)), append(want, fmt.Sprintf("/t%04d", i))
		}
		l := newLake(keys...)
		l.latency = time.Second
		expect(t, "tables", find(t, l, "s3://b", discover.Options{Concurrency: 8}), want...)
		if l.most != 8 || len(l.listed) != 2500+1+3 {
			t.Errorf("%d listings, %d at once", len(l.listed), l.most)
		}
		for range discover.Tables(t.Context(), l, "s3://b", discover.Options{}) {
			break // The bubble fails if this leaves a goroutine behind.
		}
	})
}

// inInstalments searches with a few listings' time, again and again.
func inInstalments(t *testing.T, l *lake, listings int) (found []string, instalments int) {
	l.latency = time.Second
	for from, done := "", false; !done; instalments++ {
		if instalments > 1000 {
			t.Fatalf("stuck at %s", from)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(listings)*time.Second+time.Millisecond)
		done = true
		for url, err := range discover.Tables(ctx, l, "s3://b", discover.Options{From: from}) {
			if stop, ok := errors.AsType[*discover.Interrupted](err); ok {
				from, done = stop.At, false
			} else {
				found = append(found, strings.TrimPrefix(url, "s3://b"))
			}
		}
		cancel()
	}
	return found, instalments
}

func TestInterruptedSearchesAddUpToAWholeOne(t *testing.T) {
	paths := rapid.SliceOfN(rapid.StringMatching(`(a|a-|a0|b)(/(a|a-|a0|b)){0,2}(/file|`+commit+`)`), 5, 40)
	for seed := range 100 {
		synctest.Test(t, func(t *testing.T) {
			l := newLake(paths.Example(seed)...)
			want := find(t, l, "s3://b", discover.Options{})
			got, _ := inInstalments(t, l, 6+seed%3)
			expect(t, fmt.Sprint("seed ", seed), got, want...)
		})
	}
}

func TestLongListingIsContinued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := []string{"logs/z" + commit}
		for i := range 20_000 {
			keys = append(keys, fmt.Sprintf("logs/%05d.gz", i))
		}
		got, instalments := inInstalments(t, newLake(keys...), 6)
		expect(t, "tables", got, "/logs/z")
		if instalments < 3 {
			t.Errorf("only %d instalments", instalments)
		}
	})
}
