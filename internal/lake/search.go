package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/storage"
)

// ErrNoTables is a search that found nothing.
var ErrNoTables = errors.New("found no Delta table here")

// Position is how far a search has come. The zero value is its start.
type Position struct{ Root, From string }

// sighting is a table that a search of a root came upon or, with an error, a folder that it could not read.
type sighting struct {
	root, url string
	err       error
}

// search yields the tables under some sorted roots that the rules serve. If the context ends, so does the search,
// with a *discover.Interrupted.
func (l *Lake) search(ctx context.Context, roots []string, start Position) iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		for _, root := range roots {
			if root < start.Root {
				continue
			}
			options := discover.Options{Rules: l.Rules}
			if root == start.Root {
				options.From = start.From
			}
			for url, err := range discover.Tables(ctx, l.storeToSearch(root), root, options) {
				_, interrupted := errors.AsType[*discover.Interrupted](err)
				if !yield(sighting{root, url, err}) || interrupted {
					return
				}
			}
		}
	}
}

// storeToSearch lists each folder by the role of its own rules, since one root can hold those of several.
func (l *Lake) storeToSearch(root string) storage.Store {
	if !l.Rules.NamesIdentity() {
		return l.storeOfFolder(root)
	}
	return connect.Routed(func(prefix string) storage.Store {
		return l.storeOfFolder(strings.TrimSuffix(strings.TrimSuffix(prefix, "/"), "/_delta_log"))
	})
}

// Under yields the tables at or under a folder. A folder that cannot be listed,
// or has no table, is yielded as a table that failed.
func (l *Lake) Under(ctx context.Context, folder Table) iter.Seq[Table] {
	return func(yield func(Table) bool) {
		if folder.Err != nil {
			yield(folder)
			return
		}
		empty := true
		for seen := range l.search(ctx, []string{folder.Location}, Position{}) {
			t := At(seen.url)
			if seen.url == folder.Location {
				t = folder
			}
			t.Err, empty = seen.err, false
			if !yield(t) {
				return
			}
		}
		if empty {
			folder.Err = l.explainNoTables()
			yield(folder)
		}
	}
}

func (l *Lake) explainNoTables() error {
	if len(l.Rules.Roots()) > 0 {
		return fmt.Errorf("%w that the config file's rules include; check the path and the rules", ErrNoTables)
	}
	return fmt.Errorf("%w, at any depth; check the path", ErrNoTables)
}

// Listed returns the URLs of a folder's tables. It searches only a folder that has no list by these rules.
// With an error come the tables that could be found.
func (l *Lake) Listed(ctx context.Context, folder string) (urls []string, err error) {
	list := l.loadList(ctx, folder)
	if list != nil && list.GoesBy(l.Rules.Digest()) {
		return list.Tables(), nil
	}
	for seen := range l.search(ctx, l.Rules.RootsWithin(folder), Position{}) {
		if seen.err == nil {
			urls = append(urls, seen.url)
		}
		err = cmp.Or(err, seen.err)
	}
	return urls, err
}

// HasList reports whether a folder has a list that can be read, and has any table.
func (l *Lake) HasList(ctx context.Context, folder string) bool {
	list, err := discover.LoadKnown(ctx, l.storeOfFolder(folder), folder)
	return err == nil && len(list.Seen) > 0
}

// Remember has sweeps visit a table that an event has found. If that fails, the next search finds it.
func (l *Lake) Remember(ctx context.Context, url string) error {
	var errs []error
	for _, folder := range l.Folders {
		errs = append(errs, discover.Remember(ctx, l.storeOfFolder(folder), folder, url))
	}
	return errors.Join(errs...)
}

// loadList returns nil if the list cannot be read. A search then takes its place.
func (l *Lake) loadList(ctx context.Context, folder string) *discover.Known {
	list, err := discover.LoadKnown(ctx, l.storeOfFolder(folder), folder)
	if err != nil {
		l.failed("list of tables", folder, err)
	}
	return list
}
