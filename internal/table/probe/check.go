package probe

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/deltasync/deltasync/storage"
)

// Lister is the part of a store that a probe uses.
type Lister interface {
	List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error]
}

// Result is what a probe found.
type Result struct {
	// Missing says what has been deleted, if anything.
	Missing string
	// Outgrown says that a window has to be chosen anew, which takes a listing of its whole folder.
	Outgrown bool
}

// tally is what a listing has shown of one window.
type tally struct {
	Window
	// prefix is the URL of its folder, with the slash.
	prefix string
	found  int
	oldest time.Time
}

// Check counts the objects in the windows of the table at root, which are in the order that Follow gives.
// That takes one request where they fit into one page together, and else one for each.
func Check(ctx context.Context, store Lister, root string, windows []Window) (Result, error) {
	tallies := make([]*tally, len(windows))
	for i, w := range windows {
		tallies[i] = &tally{Window: w, prefix: root + "/" + w.Folder + "/"}
	}
	for open := tallies; len(open) > 0; {
		var err error
		open, err = listOnce(ctx, store, open)
		if err != nil {
			return Result{}, err
		}
	}
	var result Result
	for _, t := range tallies {
		if t.found < t.Count {
			result.Missing = t.describe()
		}
		result.Outgrown = result.Outgrown || !t.serves(t.Count, t.oldest)
	}
	return result, nil
}

// listOnce counts the first window, and those that the same page reaches. It returns the others.
func listOnce(ctx context.Context, store Lister, open []*tally) ([]*tally, error) {
	query := storage.Query{
		Prefix: commonPrefix(open[0].prefix, open[len(open)-1].prefix),
		After:  open[0].prefix + open[0].After,
	}
	listed := 0
	for object, err := range store.List(ctx, query) {
		if err != nil {
			return nil, err
		}
		for len(open) > 0 && open[0].endsBefore(object.URL) {
			open = open[1:]
		}
		if len(open) == 0 {
			break
		}
		open[0].add(object)
		listed++
		if listed >= page && open[0].startsAfter(object.URL) {
			return open, nil
		}
	}
	return nil, nil
}

func (t *tally) startsAfter(url string) bool { return url <= t.prefix+t.After }

func (t *tally) endsBefore(url string) bool {
	path, inFolder := strings.CutPrefix(url, t.prefix)
	if !inFolder {
		return url > t.prefix
	}
	return t.Through != "" && path > t.Through
}

func (t *tally) add(object storage.Info) {
	path, inFolder := strings.CutPrefix(object.URL, t.prefix)
	if !inFolder || !t.holds(path) {
		return
	}
	if t.found == 0 || object.Modified.Before(t.oldest) {
		t.oldest = object.Modified
	}
	t.found++
}

func (t *tally) describe() string {
	if t.isWhole() {
		return fmt.Sprintf("someone has deleted %d of %d objects in %s", t.Count-t.found, t.Count, t.Folder)
	}
	return fmt.Sprintf("someone has deleted %d or more objects in %s", t.Count-t.found, t.Folder)
}

func commonPrefix(a, b string) string {
	for !strings.HasPrefix(b, a) {
		a = a[:len(a)-1]
	}
	return a
}
