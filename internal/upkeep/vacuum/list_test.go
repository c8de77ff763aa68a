package vacuum

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/deltasync/deltasync/storage"
)

func numbered(format string, n int) []string {
	paths := make([]string, n)
	for i := range paths {
		paths[i] = fmt.Sprintf(format, i)
	}
	return paths
}

// listings counts the listings of the table's whole folder, and what they yield.
type listings struct {
	storage.Store
	started, yielded atomic.Int64
	// failAt is the count of objects at which a listing fails, if it is not zero.
	failAt int64
}

var errListing = errors.New("the listing failed")

func (l *listings) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	if strings.Contains(query.Prefix, "_delta_log") {
		return l.Store.List(ctx, query)
	}
	l.started.Add(1)
	return func(yield func(storage.Info, error) bool) {
		for info, err := range l.Store.List(ctx, query) {
			if l.yielded.Add(1) == l.failAt {
				err = errListing
			}
			if !yield(info, err) {
				return
			}
		}
	}
}

func TestLargeBucketIsListedInSpans(t *testing.T) {
	inBucket(t, func(tb *table) {
		live := numbered("part-%05d", 12_000)
		tb.write(live...)
		orphans := append(numbered("part-%03d99-orphan", 120), "!first", "~last")
		tb.put(orphans...)
		tb.put(numbered("_symlink_format_manifest/_p=%d/manifest", 10_000)...)
		time.Sleep(8 * day)

		counted := &listings{Store: tb.store}
		tb.store = counted
		plan := tb.plan(Options{})
		if started, yielded := counted.started.Load(), counted.yielded.Load(); started < 4 || yielded > 14_000 {
			tb.t.Errorf("%d listings yielded %d objects", started, yielded)
		}
		tb.carryOut(plan, orphans)

		tb.store = &listings{Store: counted.Store, failAt: 9_000}
		if _, err := tb.find(tb.t.Context(), Options{}); !errors.Is(err, errListing) {
			tb.t.Errorf("got %v", err)
		}
	})
}

func TestSymbolicLinks(t *testing.T) {
	onDisk(t, func(tb *table) {
		folder := storage.Key(tb.root)
		tb.put("../outside/a", "real/b", "target", "orphan")
		for link, target := range map[string]string{"out": "../outside", "_p=1": "real", "c": "target", "broken": "nowhere"} {
			check(tb.t, os.Symlink(target, filepath.Join(folder, link)))
		}
		tb.commit(add("_p=1/b"), add("c"))
		time.Sleep(8 * day)
		tb.vacuum(Options{}, "orphan")
	})
}

func TestWhatAKilledWriteLeftOnDisk(t *testing.T) {
	onDisk(t, func(tb *table) {
		var left string
		killed := errors.New("killed")
		folder := storage.Key(tb.root)
		// The name is learnt from a real write, so that the two cannot drift apart.
		err := tb.store.Upload(tb.t.Context(), tb.root+"/a", func(io.Writer) error {
			names, err := filepath.Glob(filepath.Join(folder, ".*"))
			check(tb.t, err)
			left = filepath.Base(names[0])
			return killed
		})
		if !errors.Is(err, killed) {
			tb.t.Fatal(err)
		}
		tb.put(left)
		time.Sleep(8 * day)
		tb.vacuum(Options{}, left)
		if _, err := os.Stat(filepath.Join(folder, left)); !errors.Is(err, os.ErrNotExist) {
			tb.t.Errorf("got %v", err)
		}
	})
}
