package sync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Entry is one catalog table of a Delta table: one that is published, or that some options call for.
type Entry struct {
	// Options syncs it. If it is Wanted they are those that were asked, and else as it was last synced.
	Options Options
	// Asked is the index of the options that those come from.
	Asked int
	// Target is complete.
	Target Target
	// Wanted says that some of the options call for it.
	Wanted bool
	// StandsIn says that they do not name it, and that their sync keeps to it so as to start no live table.
	StandsIn bool
	// Published says that a sync under this name has finished, and Made that a sync created the catalog table.
	Published, Made bool
	// Main says that it is the live table, which has the Delta table's own folders.
	Main bool
	// KeepsName says that it got its name by an adoption or a rename.
	KeepsName bool

	last *state.Stored
}

// AsLastSynced returns Options with the entry's name, and its last sync's policy wherever they leave that open.
func (e Entry) AsLastSynced() Options {
	if e.last == nil {
		o := e.Options
		o.Resolved = nil
		return o
	}
	return e.Options.asLastSynced(e.last)
}

// Entries returns the live table, the other entries that have a state, and then the new ones that the options
// call for.
//
// An entry that none of the options names takes its settings from those of its format, or else from the first.
func (s *Syncer) Entries(ctx context.Context, table string, asked ...Options) ([]Entry, error) {
	return s.match(ctx, table, asked, resolve.Table.Match)
}

// Followers returns those of the Entries that the options call for, and the others that follow the log.
// To keep a table current in all its formats, pass the Options of each to Sync. That usually costs no request more.
func (s *Syncer) Followers(ctx context.Context, table string, asked ...Options) ([]Entry, error) {
	entries, err := s.match(ctx, table, asked, resolve.Table.MatchFollowers)
	isIdle := func(e Entry) bool { return !e.Wanted && (!e.Published || e.Options.Resolved == nil) }
	return slices.DeleteFunc(entries, isIdle), err
}

type matcher func(resolve.Table, context.Context, []resolve.Query) ([]resolve.Match, error)

func (s *Syncer) match(ctx context.Context, table string, asked []Options, match matcher) ([]Entry, error) {
	if len(asked) == 0 {
		asked = []Options{{}}
	}
	return forTable(table, Options{}, func(root string, _ Options) (entries []Entry, _ error) {
		var queries []resolve.Query
		for _, o := range asked {
			queries = append(queries, resolve.Query{Target: lowered(o.Target), KeepName: o.KeepName})
		}
		matches, err := match(s.resolver(root), ctx, queries)
		followers := 0
		for _, m := range matches {
			if !m.Entry.Pinned {
				followers++
			}
		}
		for _, m := range matches {
			// A first sync that failed binds the live table to no name.
			if m.Query != resolve.Unasked || m.IsPublished() || !m.Entry.Main {
				entries = append(entries, newEntry(m, asked, followers))
			}
		}
		return entries, err
	})
}

func newEntry(m resolve.Match, asked []Options, followers int) Entry {
	seen := m.Stored
	e := Entry{Asked: m.Query, Target: seen.Entry.Target, Main: seen.Entry.Main}
	e.Wanted, e.StandsIn = m.Query != resolve.Unasked, m.StandsIn
	if seen.HasName() && seen.Target.Format == e.Target.Format || resolve.IsRecorded(seen) && !e.Main {
		e.Published, e.Made, e.KeepsName, e.last = seen.IsPublished(), seen.Made, seen.KeepsName, seen
	}
	if e.Wanted {
		e.Options = asked[e.Asked]
	} else {
		hasFormat := func(o Options) bool { return cmp.Or(o.Format, DefaultFormat) == e.Target.Format }
		e.Asked = max(0, slices.IndexFunc(asked, hasFormat))
		e.Options = asked[e.Asked].asLastSynced(seen)
		e.Options.Adopt = false
	}
	if !seen.Entry.Pinned {
		r := &Resolved{target: lowered(e.Options.Target), entry: seen.Entry, unasked: !e.Wanted, followers: followers}
		if e.Main || e.last != nil {
			r.fresh.Store(seen)
		}
		e.Options.Resolved = r
	}
	return e
}

// Resolved is an entry that Entries has found. It saves a run from looking again, and from finding another.
type Resolved struct {
	// target is that of the options. If someone changes that, the rest no longer holds.
	target Target
	entry  entry.Entry
	// unasked says that only its state calls for the entry, so that no run may bring it back once that is gone.
	unasked bool
	// followers is how many entries were found to follow the log, if they were counted.
	followers int
	// fresh is the state as it was just read, for the first run to take.
	fresh atomic.Pointer[state.Stored]
	// merge is set by a merge into copies.
	merge mergeNews
}

// at returns options that sync exactly this entry.
func (o Options) at(e entry.Entry) Options {
	o.Target = e.Target
	o.Resolved = &Resolved{target: e.Target, entry: e}
	return o
}

// errUnpublished ends the run of an entry that someone has unpublished since it was found.
var errUnpublished = errors.New("it is no longer published")

func (s *Syncer) resolver(root string) resolve.Table {
	return resolve.Table{Store: s.Store, Root: root, Catalog: s.openCatalog}
}

// find returns the entry that the target names, be it a pin or not.
func (c *call) find(ctx context.Context, intent resolve.Intent) (*state.Stored, error) {
	return c.entries.Resolve(ctx, resolve.Query{Intent: intent, Target: c.options.Target})
}

// readState reads the state of the entry that the call syncs.
func (c *call) readState(ctx context.Context) (*state.Stored, error) {
	r := c.options.Resolved
	if r == nil || r.target != c.options.Target || r.entry.Root != c.root || r.entry.Pinned != c.options.pins() {
		return c.entries.Resolve(ctx, c.options.query())
	}
	if seen := r.fresh.Swap(nil); seen != nil {
		return seen, nil
	}
	seen, err := c.entries.Open(ctx, r.entry)
	switch {
	case err != nil:
		return nil, err
	case seen.Target == nil && r.unasked:
		return nil, errUnpublished
	case seen.Target != nil && (r.unasked || r.target.Format == ""):
		seen.Entry = seen.Entry.In(seen.Target.Format) // It may have been changed meanwhile.
	}
	return seen, nil
}
