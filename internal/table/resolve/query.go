package resolve

import (
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// Intent is what a caller means to do with an entry.
type Intent int

const (
	// Follow syncs an entry that follows the log, and Pin one that stays at a version. Either may be new.
	Follow Intent = iota
	Pin
	// Inspect looks at an entry of either kind. Unless it is named, that is the one which Follow would find.
	Inspect
	// Remove is Inspect for a caller that must also find an entry which has lost its state.
	Remove
)

// Query is what a caller knows of an entry.
type Query struct {
	Intent Intent
	// Target leaves empty what is not known.
	Target plan.Target
	// KeepName says that rules derived the name, so that one which a person chose outranks it.
	KeepName bool
}

// endsAt reports whether the state at the query's home is the answer, whatever other entries there are.
func (q Query) endsAt(home *state.Stored) bool {
	switch {
	case q.Intent == Pin:
		return true
	case !home.Entry.Main:
		return IsRecorded(home)
	}
	return IsRecorded(home) && (q.names(home) || q.keeps(home))
}

// candidates returns the recorded entries that fit the query best. Name is what a new entry would be called.
func (q Query) candidates(name ddl.Name, all []*state.Stored) []*state.Stored {
	atHome := entry.New("", q.Target, false).Main
	for _, fits := range []func(*state.Stored) bool{
		func(s *state.Stored) bool {
			return atHome && s.Entry.Main && q.isOfKind(s) && (q.names(s) || q.keeps(s))
		},
		func(s *state.Stored) bool { return s.Entry.Name() == name && q.takesByName(s) },
		func(s *state.Stored) bool { return q.isOfKind(s) && q.names(s) },
		func(s *state.Stored) bool { return q.isOfKind(s) && q.keeps(s) },
	} {
		misses := func(s *state.Stored) bool { return !IsRecorded(s) || !fits(s) }
		if found := slices.DeleteFunc(slices.Clone(all), misses); len(found) > 0 {
			return found
		}
	}
	return nil
}

// standIn returns the entry that a sync keeps to, where it would else start a live table that nobody asked for.
func (q Query) standIn(home *state.Stored, all []*state.Stored) *state.Stored {
	spelledOut := q.Target.Format != "" || q.Target.Table != "" && !q.KeepName
	if q.Intent == Remove || spelledOut || wasAskedFor(home) {
		return nil
	}
	for _, s := range all {
		if s.IsPublished() && !s.Entry.Pinned {
			return s
		}
	}
	return nil
}

// wasAskedFor reports whether the live table's state shows a sync that has published it, or will once it can.
func wasAskedFor(main *state.Stored) bool {
	waits := main.Refused != nil && main.Refused.Refusal.Cause != plan.NotOurs
	return main.Target != nil || main.Ignored != "" || waits
}

// isOfKind reports whether an entry follows the log in the query's format. No format means the live table.
func (q Query) isOfKind(s *state.Stored) bool {
	if q.Target.Format == "" {
		return s.Entry.Main
	}
	return !s.Entry.Pinned && s.Entry.Target.Format == q.Target.Format
}

// takesByName reports whether the query means an entry that has exactly its name.
func (q Query) takesByName(s *state.Stored) bool {
	hasFormat := q.Target.Format == "" || q.Target.Format == s.Entry.Target.Format
	if q.Intent == Follow {
		return hasFormat && !s.Entry.Pinned
	}
	return hasFormat || !s.Entry.Main
}

// names lets the empty parts of the query's name match anything.
func (q Query) names(s *state.Stored) bool {
	have := s.Recorded().Target
	return entry.Name(entry.Merge(q.Target, have)) == entry.Name(have)
}

func (q Query) keeps(s *state.Stored) bool { return q.KeepName && s.KeepsName }

// view returns a state under the entry's own name. The query's catalog and format stay, for the run to check.
func (q Query) view(s *state.Stored) *state.Stored {
	if !IsRecorded(s) || q.Intent == Pin {
		return s
	}
	view, asked := *s, q.Target
	asked.Database, asked.Table = "", ""
	view.Entry.Target = entry.Merge(asked, s.Recorded().Target)
	view.Entry.Pinned = q.Intent != Follow && s.Recorded().Pinned
	return &view
}

// IsRecorded reports whether a state says which entry it is of. A first sync that
// was refused binds the live table to no name, but any other entry's folder has one.
func IsRecorded(s *state.Stored) bool { return s.Target != nil || s.Refused != nil && !s.Entry.Main }

// remembered returns the target that a state is bound to, or an empty one.
func remembered(s *state.Stored) plan.Target {
	if s.Target == nil {
		return plan.Target{}
	}
	return *s.Target
}

// beside returns the live table's catalog and database, in which an entry stands that names none.
func beside(main *state.Stored) plan.Target {
	t := remembered(main)
	t.Table, t.Format = "", ""
	return t
}

// hasFormatOf reports whether a bound state is of the query's format, if it has one.
func (q Query) hasFormatOf(s *state.Stored) bool {
	return s.Target != nil && (q.Target.Format == "" || q.Target.Format == s.Target.Format)
}
