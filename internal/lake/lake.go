// Package lake works on many tables: it chooses them, gives them turns and names, sweeps, and orders their upkeep.
//
// The command line and the Lambda both call it, so a rule that is written here holds however deltasync is run.
package lake

import (
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// Lake is the tables that one set of rules governs, and the way to reach them. It is safe for concurrent use.
type Lake struct {
	Rules  *config.Config
	Store  config.Opener
	Syncer func(url string, access config.Access) *sync.Syncer
	// Folders are those that a schedule sweeps, if any. Each holds the list of its tables.
	Folders []string
	// Confined says that nothing outside the folders is served, even if there is only one.
	Confined bool
	// OnFailure, if set, is told of what a sweep or a check could not read or write, and went on without.
	OnFailure func(what, url string, err error)
}

// StoreOf returns the store of a table.
func (l *Lake) StoreOf(table string) storage.Store { return l.Store(table, l.accessToStore(table)) }

// accessToStore lends a table that the rules leave out the role of the rules around it, so that it can be read.
func (l *Lake) accessToStore(table string) config.Access {
	if !l.Rules.Serves(table) {
		return l.Rules.FolderAccess(table)
	}
	return l.Rules.Access(table)
}

func (l *Lake) storeOfFolder(folder string) storage.Store {
	return l.Store(folder, l.Rules.FolderAccess(folder))
}

// SyncerOf returns the syncer of a table.
func (l *Lake) SyncerOf(url string) *sync.Syncer { return l.Syncer(url, l.Rules.Access(url)) }

// Glue returns a fresh view of the catalog.
func (l *Lake) Glue() *glue.Inventory { return glue.New(l.openCatalog) }

// Adopter returns an adopter for one run over the tables.
func (l *Lake) Adopter() *glue.Adopter {
	return &glue.Adopter{Syncer: l.Syncer, Mover: l.Mover, Glue: l.Glue(), Database: l.Rules.OnlyDatabase()}
}

// Bars reports whether no event or message may start work at a URL, since it lies outside the folders.
// A lake of one folder allows that where it takes no role, for those who bring their own events and grants.
func (l *Lake) Bars(url string) bool {
	if len(l.Folders) == 0 || slices.ContainsFunc(l.Folders, func(folder string) bool { return At(folder).Holds(url) }) {
		return false
	}
	hasRole := func(a config.Access) bool { return a.Bucket.Role.ARN != "" || a.Catalog.Role.ARN != "" }
	return l.Confined || len(l.Folders) > 1 || hasRole(l.Rules.Access(url)) || hasRole(l.Rules.FolderAccess(url))
}

func (l *Lake) failed(what, url string, err error) {
	if l.OnFailure != nil {
		l.OnFailure(what, url, err)
	}
}

// invalidError is a request that makes no sense.
type invalidError struct{ error }

func (invalidError) Is(target error) bool { return target == sync.ErrInvalid }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }
