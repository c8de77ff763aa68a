package sync

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/planner"
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/sync/plan"
)

// DefaultGrace is how long a copy outlives the last manifest that named it.
const DefaultGrace = time.Hour

// Options says what to publish, and how. The zero value is a usual sync.
// A table remembers its target with its format, its choice of copies and TrustLog. The other options hold for one call.
type Options struct {
	Target
	// Version or Timestamp publishes a pin: a table of its own that stays at that
	// version. Either needs Target.Table.
	Version   *int64
	Timestamp time.Time

	// Full compares everything that is published with the log, trusting no state.
	Full bool
	// DryRun returns the plan and writes nothing.
	DryRun bool
	// Adopt takes over a catalog table that someone made for this Delta table.
	Adopt bool
	// KeepName lets a table that was adopted or renamed keep its name, whatever Target names.
	KeepName bool
	// KeepTable has Unpublish leave the catalog table and the files that it reads, and take only its marker off.
	KeepTable bool
	// Strict refuses a table rather than leave out a column.
	Strict bool
	// By default, plain copies are listed in place of the files that would be misread, up to 100 GiB of
	// those. Materialize lifts that limit, and StopMaterializing refuses the table rather than copy a file.
	Materialize       bool
	StopMaterializing bool
	// TrustLog lists data files without judging their footers, unless the log itself warns of them.
	// Later syncs go on doing so, until one has StopTrustingLog.
	TrustLog        bool
	StopTrustingLog bool
	// Grace defaults to DefaultGrace.
	Grace time.Duration
	// OnRefusal defaults to Fail.
	OnRefusal plan.RefusalPolicy
	// ExpireBefore, if set, has a format that keeps history give up the versions that were replaced before then.
	ExpireBefore time.Time

	// Wait is how long to wait for another run's lease before returning ErrBusy.
	Wait time.Duration
	// Covering, if set, ends that wait as soon as this version has been dealt with.
	Covering *int64
	// Spread lets Sync leave its copies to calls of CopyShare, and return a *plan.Underway.
	Spread plan.Spread
	// Progress, if set, is called as work advances, by one goroutine at a time.
	Progress func(plan.Progress)
	// BeforeFull, if set, is called before each snapshot, which takes most of a run's memory. Its error ends the run.
	BeforeFull func(context.Context) error

	// Resolved is set by Entries, and holds for as long as Target is not changed.
	Resolved *Resolved
}

// normalize checks the options and fills in the defaults that need no state.
func (o Options) normalize() (Options, error) {
	o.Target = lowered(o.Target)
	o.Grace = cmp.Or(o.Grace, DefaultGrace)
	format, err := formatOf(o.Target)
	return o, cmp.Or(err, o.checkValues(), o.checkPin(format.NoPins))
}

func lowered(t Target) Target {
	t.Database, t.Table = strings.ToLower(t.Database), strings.ToLower(t.Table)
	return t
}

func (o Options) checkValues() error {
	const nameRule = "use at most 255 letters, digits, underscores and hyphens"
	switch {
	case !slices.Contains([]plan.CatalogKind{"", plan.Glue, plan.Athena, plan.File}, o.Catalog):
		return invalid("there is no catalog %q; use glue, athena or file", o.Catalog)
	case !slices.Contains([]plan.RefusalPolicy{"", plan.Fail, plan.Freeze, plan.Withdraw}, o.OnRefusal):
		return invalid("there is no refusal policy %q; use fail, freeze or withdraw", o.OnRefusal)
	case !entry.ValidName(o.Database):
		return invalid("%q cannot name a database; %s", o.Database, nameRule)
	case !entry.ValidName(o.Table):
		return invalid("%q cannot name a table; %s", o.Table, nameRule)
	case o.Materialize && o.StopMaterializing:
		return invalid("Materialize and StopMaterializing contradict each other")
	case o.TrustLog && o.StopTrustingLog:
		return invalid("TrustLog and StopTrustingLog contradict each other")
	case o.Grace < 0:
		return invalid("the grace period cannot be negative")
	}
	return nil
}

func (o Options) checkPin(noPins string) error {
	switch {
	case !o.pins():
		return nil
	case o.Version != nil && !o.Timestamp.IsZero():
		return invalid("give --version or --timestamp, not both")
	case o.Version != nil && *o.Version < 0:
		return invalid("a version cannot be negative")
	case noPins != "":
		return invalid("%s", noPins)
	case o.Table == "":
		return invalid("a pinned version is published beside the live table, so it needs a name; add --table")
	}
	return nil
}

func (o Options) pins() bool { return o.Version != nil || !o.Timestamp.IsZero() }

// query asks for the entry that a sync with these options works on.
func (o Options) query() resolve.Query {
	q := resolve.Query{Intent: resolve.Follow, Target: o.Target, KeepName: o.KeepName}
	if o.pins() {
		q.Intent = resolve.Pin
	}
	return q
}

func (o Options) policy() state.Policy {
	return state.Policy{
		Strict:      o.Strict,
		Materialize: o.Materialize,
		NoCopies:    o.StopMaterializing,
		TrustLog:    o.TrustLog,
		OnRefusal:   cmp.Or(o.OnRefusal, state.DefaultOnRefusal),
	}
}

// remembering fills in what a table remembers, wherever the options leave it open.
func (o Options) remembering(last state.Policy) Options {
	if !o.Materialize && !o.StopMaterializing {
		o.Materialize, o.StopMaterializing = last.Materialize, last.NoCopies
	}
	o.TrustLog = o.TrustLog || last.TrustLog && !o.StopTrustingLog
	return o
}

func (o Options) request() planner.Request {
	return planner.Request{
		Policy:     o.policy(),
		Full:       o.Full,
		Adopt:      o.Adopt,
		Merged:     o.merge().hasCopies,
		Swept:      o.Covering != nil,
		BeforeFull: o.BeforeFull,
	}
}

// asLastSynced returns the options for an entry, with the policy of its last sync wherever they leave that open.
func (o Options) asLastSynced(seen *state.Stored) Options {
	o.Target, o.Version, o.Timestamp = seen.Entry.Target, seen.Pin, time.Time{}
	o.KeepName, o.Resolved = false, nil
	o.Strict = o.Strict || seen.Policy.Strict
	o.OnRefusal = cmp.Or(o.OnRefusal, seen.Policy.OnRefusal)
	return o.remembering(seen.Policy)
}
