// Package clones finds the tables that may read another table's files, as its shallow clones do.
//
// A table's log says nothing of its clones. So the search goes by the marker on each published
// table, and reads the logs of the tables that the run has met.
package clones

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/table/borrow"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// logsAtOnce bounds memory, and databasesAtOnce the load on Glue.
const logsAtOnce, databasesAtOnce = 8, 8

// Cache has the catalogs, folders and logs that searches have read. It is safe for concurrent use.
type Cache struct {
	catalogs, folders once[markers]
	logs              once[borrow.Folders]
}

// Search is a search for the clones of one table.
type Search struct {
	// Tables, Listed and StoreOf tell of the tables around it, as those of maintain.Lake do.
	Tables  []string
	Listed  func(context.Context) ([]string, error)
	StoreOf func(table string) storage.Store
	// Catalogs opens those that the lake's settings name. None may be passed over, not even if its
	// role cannot read this table: a clone's writers and readers have credentials of their own.
	Catalogs []func(context.Context) (catalog.Catalog, error)
	Cache    *Cache

	Store storage.Store
	Root  string
	// OpenCatalog is nil where only the file catalog is used.
	OpenCatalog func(context.Context, plan.Target) (catalog.Catalog, error)
	Caller      resolve.Caller
	// Catalog is one to search besides those that the table is published in, if it is not zero.
	Catalog plan.Target
}

// Clone is a table that may read the files of another.
type Clone struct {
	Store storage.Store
	Root  string
}

// Find returns the possible clones, in order. Nested has the URLs of tables within the table's folder.
func (s Search) Find(ctx context.Context, nested []string) ([]Clone, error) {
	entries, err := resolve.Table{Store: s.Store, Root: s.Root}.All(ctx)
	if err != nil {
		return nil, err
	}
	published, err := s.readMarkers(ctx, entries)
	if err != nil {
		return nil, Explain("the published tables cannot be listed", "allow that", err)
	}
	met, err := s.met(ctx, nested, published)
	if err != nil {
		return nil, Explain("the lake's tables cannot be listed", "allow that", err)
	}
	borrowed := make([]borrow.Folders, len(met))
	err = pace.Parallel(ctx, len(met), logsAtOnce, func(i int) (err error) {
		borrowed[i], err = s.Cache.logs.get(met[i], func() (borrow.Folders, error) {
			return readBorrowed(ctx, s.storeOf(met[i]), met[i])
		})
		if _, isMarked := published[met[i]]; err == nil || isMarked && isUnreadable(err) {
			return nil
		}
		return Explain(met[i]+" cannot be read", "mend that table or leave it out of the run", err)
	})
	if err != nil {
		return nil, err
	}
	all := maps.Clone(published)
	for i, table := range met {
		all.add(table, borrowed[i])
	}
	var found []Clone
	for _, table := range slices.Sorted(maps.Keys(all)) {
		// A table that encloses this one reaches its files by relative paths.
		if table != s.Root && (all[table].MayReach(s.Root) || strings.HasPrefix(s.Root, table+"/")) {
			found = append(found, Clone{s.storeOf(table), table})
		}
	}
	return found, nil
}

// met returns the other tables whose logs have to be read.
func (s Search) met(ctx context.Context, nested []string, published markers) ([]string, error) {
	met := slices.Concat(s.Tables, nested)
	if s.Listed != nil {
		listed, err := s.Listed(ctx)
		if err != nil {
			return nil, err
		}
		for _, table := range listed {
			if _, isMarked := published[table]; !isMarked {
				met = append(met, table)
			}
		}
	}
	slices.Sort(met)
	return slices.DeleteFunc(slices.Compact(met), func(table string) bool { return table == s.Root }), nil
}

func (s Search) storeOf(table string) storage.Store {
	if s.StoreOf == nil {
		return s.Store
	}
	return s.StoreOf(table)
}

// Explain says what kept a vacuum from knowing its table's clones. It is a refusal unless trying again may help.
func Explain(what, remedy string, cause error) error {
	const orElse = ", or add --assume-no-clones if no shallow clone reads this table"
	reason := "a shallow clone may need its files, and " + what
	if isUnreadable(cause) || isDenied(cause) {
		return refusal.New(plan.UnknownClones, fmt.Sprintf("%s (%v)", reason, cause), remedy+orElse)
	}
	return fmt.Errorf("%s (%w); try again%s", reason, cause, orElse)
}

// isUnreadable reports whether an error lies in what is stored, and not in the way to it.
func isUnreadable(err error) bool {
	_, isRefusal := errors.AsType[*plan.Refusal](err)
	_, isUnsupported := errors.AsType[*deltalog.UnsupportedError](err)
	_, isBadValue := errors.AsType[*deltalog.ValueError](err)
	return isRefusal || isUnsupported || isBadValue || errors.Is(err, deltalog.ErrDamaged)
}

func isDenied(err error) bool {
	if unsigned, ok := errors.AsType[*awserr.CredentialsError](err); ok {
		return unsigned.Denied
	}
	return errors.Is(err, fs.ErrPermission) || awserr.Status(err) == http.StatusForbidden ||
		awserr.Code(err) == "AccessDeniedException"
}

// once loads the value of each key once.
type once[V markers | borrow.Folders] struct{ loads sync.Map }

func (o *once[V]) get(key string, load func() (V, error)) (V, error) {
	first, _ := o.loads.LoadOrStore(key, sync.OnceValues(load))
	return first.(func() (V, error))()
}
