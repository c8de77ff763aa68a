package serve

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/worker"
	"github.com/deltasync/deltasync/internal/worker/event"
)

var errNoFolders = errors.New("no rule names a folder any more, so none is searched; add one, or give serve a FOLDER")

// view is the lake as it was last surveyed. It is never changed.
type view struct {
	*lake.Lake
	tables []lake.Table
	// byFolder has the URLs of each folder's tables.
	byFolder map[string][]string
}

// surveyor is what the survey remembers from one pass to the next.
type surveyor struct {
	*server
	// last is the rules of the last pass.
	last              *config.Config
	searchAt, sweepAt time.Time
	// found is the next view's byFolder.
	found map[string][]string
}

// survey reads the rules, searches for tables and starts sweeps, each when it is due.
// All of them are due at the start and after an edit of the rules.
func (s *server) survey(ctx context.Context) {
	v := &surveyor{server: s}
	pause := shortest(shortest(s.rules.MaxAge, s.Every.Search), s.Every.Sweep)
	for {
		s.pulse.expect("survey", worker.MaxInvocation)
		// The handler has reported any error.
		if l, err := s.syncs.Lake(ctx); err == nil {
			v.pass(ctx, l)
		}
		if !sleep(ctx, pause/2) {
			return
		}
	}
}

func (v *surveyor) pass(ctx context.Context, l *lake.Lake) {
	now := time.Now()
	if v.last == nil || v.last.Digest() != l.Rules.Digest() {
		v.last, v.searchAt, v.sweepAt = l.Rules, now, now
		if len(l.Folders) == 0 {
			v.syncs.Failure(ctx, "bad configuration", errNoFolders)
		}
		if l.Rules.HasUpkeep() && v.Every.Upkeep == 0 {
			v.Log.Warn("upkeep is off", "reason", "the rules ask for upkeep, which needs --upkeep-interval")
		}
	}
	search := !now.Before(v.searchAt)
	sweep := v.Every.Sweep > 0 && !now.Before(v.sweepAt)
	if !search && !sweep {
		return
	}
	if search {
		v.searchAt = now.Add(v.searchEvery())
	}
	v.findTables(ctx, l, search)
	if sweep {
		v.sweepAt = now.Add(v.Every.Sweep)
		v.sweepAll()
	}
}

func (v *surveyor) sweepAll() {
	for folder, urls := range v.found {
		task := event.Task{Kind: event.Sweep, URL: folder, ThenCheck: true}
		if len(urls) > 0 {
			task.SearchEvery = event.Duration(v.listAge())
		}
		v.sweeps.add(task, 0)
	}
}

// listAge is how old a list of tables may be. The survey's own searches keep it younger.
func (s *server) listAge() time.Duration { return 2 * s.searchEvery() }

func (s *server) searchEvery() time.Duration {
	const never = 100 * 365 * 24 * time.Hour
	return shortest(never, s.Every.Search)
}

// findTables renews the view. Without a search it goes by the folders' lists, which events add to.
func (v *surveyor) findTables(ctx context.Context, l *lake.Lake, search bool) {
	before, all := v.found, map[string]bool{}
	v.found = map[string][]string{}
	for _, folder := range l.Folders {
		urls, whole := v.tablesUnder(ctx, l, folder, search)
		known, seen := before[folder]
		if !whole {
			urls = append(urls, known...) // What cannot be looked for is not known to be gone.
		}
		slices.Sort(urls)
		urls = slices.DeleteFunc(slices.Compact(urls), func(url string) bool { return !l.Rules.Serves(url) })
		if whole && (!seen || !slices.Equal(urls, known)) {
			v.logTables(ctx, folder, len(urls))
		}
		v.found[folder] = urls
		delete(before, folder)
		for _, url := range urls {
			all[url] = true
		}
	}
	for folder := range before {
		v.registry.Forget(folder)
	}
	next := &view{Lake: l, byFolder: maps.Clone(v.found)}
	for _, url := range slices.Sorted(maps.Keys(all)) {
		next.tables = append(next.tables, lake.At(url))
	}
	if v.view.Swap(next) == nil {
		close(v.surveyed)
	}
}

func (v *surveyor) logTables(ctx context.Context, folder string, tables int) {
	level := slog.LevelInfo
	if tables == 0 {
		level = slog.LevelWarn // The path or the rules are probably wrong.
	}
	v.Log.Log(ctx, level, "search", "location", folder, "tables", tables)
}

// tablesUnder also reports whether it could look everywhere.
func (v *surveyor) tablesUnder(
	ctx context.Context, l *lake.Lake, folder string, search bool,
) (urls []string, whole bool) {
	sweep := &lake.Sweep{Folder: folder}
	switch {
	case !l.HasList(ctx, folder):
		// It may be mistyped, or meant for a table whose writer wants it empty. A sweep lists it once it has tables.
	case search:
		sweep.SearchEvery = time.Nanosecond
	default:
		sweep.SearchEvery = v.listAge()
	}
	for whole = true; sweep != nil && ctx.Err() == nil; {
		v.pulse.expect("survey", worker.MaxInvocation)
		swept, err := l.Sweep(ctx, time.Now().Add(worker.MaxInvocation), *sweep, func(url string) error {
			urls = append(urls, url)
			return nil
		})
		if err != nil {
			v.syncs.Failure(ctx, "search", err, slog.String("location", folder))
			v.searchAt = time.Now().Add(shortest(time.Minute, v.Every.Search))
			return urls, false
		}
		sweep, whole = swept.Next, whole && swept.Unreadable == 0
	}
	return urls, whole && ctx.Err() == nil
}

// awaitSurvey reports whether there is a view before the context ends.
func (s *server) awaitSurvey(ctx context.Context) bool {
	select {
	case <-s.surveyed:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
