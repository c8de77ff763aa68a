package lake

import (
	"context"
	"errors"
	"time"

	"github.com/deltasync/deltasync/internal/lake/discover"
	"github.com/deltasync/deltasync/internal/table/source"
)

var errNoRoots = errors.New("the sweep has nowhere to look; " +
	"give it a url, or give the configuration rules that match")

// Sweep is a visit to each table under a folder, or what is left of one.
type Sweep struct {
	// Folder is empty for the roots of the rules.
	Folder string
	// SearchEvery, if set, lets the sweep visit the tables that it knows, unless its last search is this old.
	SearchEvery time.Duration
	// Began is when the search began that this sweep continues, and Position how far it has come.
	Began time.Time
	Position
}

// Swept is what one part of a sweep did.
type Swept struct {
	Searched bool
	// Unreadable counts the folders that are left for the next search.
	Unreadable int
	// Next continues a sweep that ran out of time.
	Next *Sweep
}

// sweeper is one part of a sweep.
type sweeper struct {
	*Lake
	sweep Sweep
	visit func(url string) error
	// list is nil for a sweep that always searches.
	list     *discover.Known
	findings discover.Findings
}

// Sweep visits tables until a visit fails. It stops searching at the deadline, and then needs the context
// to save what it found. It is safe to repeat: at worst a table is visited twice.
func (l *Lake) Sweep(ctx context.Context, deadline time.Time, sweep Sweep, visit func(string) error) (Swept, error) {
	searchCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	s := &sweeper{Lake: l, sweep: sweep, visit: visit}
	if sweep.SearchEvery > 0 {
		s.list = l.loadList(searchCtx, sweep.Folder)
	}
	if s.list != nil && sweep.From == "" {
		if s.list.Fresh(l.Rules.Digest(), sweep.SearchEvery) {
			return Swept{}, s.visitKnown()
		}
		s.sweep.Began = time.Now().UTC()
	}
	next, err := s.searchRoots(searchCtx)
	if s.list != nil && err == nil && next == nil {
		err = s.keepUnreached(searchCtx)
	}
	if s.list != nil && err == nil {
		s.record(ctx, next)
	}
	return Swept{Searched: true, Unreadable: len(s.findings.Unreadable), Next: next}, err
}

// visitKnown costs nothing for the folders that are not tables.
func (s *sweeper) visitKnown() error {
	for _, url := range s.list.Tables() {
		if err := s.visit(url); err != nil {
			return err
		}
	}
	return nil
}

// searchRoots returns the rest of the sweep, if it runs out of time.
func (s *sweeper) searchRoots(ctx context.Context) (*Sweep, error) {
	roots := s.Rules.RootsWithin(s.sweep.Folder)
	if s.sweep.Folder == "" {
		roots = s.Rules.Roots()
		if len(roots) == 0 {
			return nil, errNoRoots
		}
	}
	for seen := range s.search(ctx, roots, s.sweep.Position) {
		switch stop, interrupted := errors.AsType[*discover.Interrupted](seen.err); {
		case interrupted:
			next := s.sweep
			next.Position = Position{seen.root, stop.At}
			return &next, nil
		case seen.err == nil:
			if err := s.found(seen.url); err != nil {
				return nil, err
			}
		case seen.url == seen.root && len(roots) == 1: // There is nothing else to sweep.
			return nil, seen.err
		default:
			s.findings.Unreadable = append(s.findings.Unreadable, seen.url)
			s.failed("unreadable folder", seen.url, seen.err)
		}
	}
	return nil, nil
}

func (s *sweeper) found(url string) error {
	s.findings.Tables = append(s.findings.Tables, url)
	return s.visit(url)
}

// keepUnreached keeps the known tables that only an event can find: those inside a table or a hidden folder.
func (s *sweeper) keepUnreached(ctx context.Context) error {
	for _, url := range s.list.Missed(s.findings, s.sweep.Began) {
		if !s.Rules.Serves(url) {
			continue
		}
		// A folder that cannot be listed is not known to be gone.
		if gone, _ := source.Gone(ctx, s.StoreOf(url), url); gone {
			continue
		}
		if err := s.found(url); err != nil {
			return err
		}
	}
	return nil
}

// record brings the list up to date with this part of the search.
func (s *sweeper) record(ctx context.Context, next *Sweep) {
	if next == nil {
		s.findings.Began, s.findings.Rules = s.sweep.Began, s.Rules.Digest()
	}
	folder := s.sweep.Folder
	err := discover.Record(ctx, s.storeOfFolder(folder), folder, s.findings)
	if err != nil {
		s.failed("list of tables", folder, err)
	}
	if err != nil && next != nil {
		next.SearchEvery = 0 // A list without this part of the search must not pass for whole.
	}
}
