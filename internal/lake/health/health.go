// Package health finds the tables of a lake that need someone, each with the cause and a remedy.
//
// It looks from both sides. The bucket shows what is behind, refused or was never published, and
// the catalog shows what has lost its Delta table or its state. It writes nothing, unless it is asked to mend.
package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/sync"
)

// DefaultMaxLag is far longer than the Lambda takes to follow a commit.
const DefaultMaxLag = 15 * time.Minute

const (
	// tablesAtOnce can be high, since a healthy table takes only a few small requests.
	tablesAtOnce      = 48
	defaultFullAtOnce = 8
)

// Checker checks lakes.
type Checker struct {
	*lake.Lake
	// MaxLag is how long a commit may wait to be published.
	MaxLag time.Duration
	// FullAtOnce is how many tables' files may be in memory at once, to find a cause or to check a pin.
	FullAtOnce int
	// AllDatabases also searches the databases that no table or setting names.
	AllDatabases bool
	// Mend has a full sync mend the drift that is found.
	Mend bool
	// Progress, if set, is told of each table that has been looked at, by any goroutine.
	Progress func(url string)
}

// check is one run of a Checker.
type check struct {
	*Checker
	pool   *lake.Pool
	report Report
}

// table is a Delta table, as far as the check has come with it.
type table struct {
	url    string
	syncer *sync.Syncer
	// via is the role and the region by which it reaches its catalogs.
	via     awsconfig.Identity
	jobs    []config.Job
	entries []entry
	// inGlue is the tables in Glue that read it, whoever made them.
	inGlue []glue.Table
	gone   bool
	// unprunable is those of inGlue that a prune would refuse to drop, although the table is gone.
	unprunable       []sync.Target
	problems, mended []Problem
}

// entry is a catalog table with its status.
type entry struct {
	sync.Entry
	status sync.Status
}

// Check examines the tables at the URLs, and those that the catalog knows of under
// the folders. A URL may be of a table that has gone. The error is the context's.
func (c *Checker) Check(ctx context.Context, folders, urls []string) (*Report, error) {
	run := &check{Checker: c, pool: lake.NewPool(tablesAtOnce, cmp.Or(c.FullAtOnce, defaultFullAtOnce))}
	run.report.Totals.Causes = map[Cause]int{}
	var tables []*table
	for _, url := range slices.Compact(slices.Sorted(slices.Values(urls))) {
		tables = append(tables, run.newTable(url))
	}
	run.each(ctx, tables, run.read)
	unlisted := run.joinCatalog(ctx, folders, tables)
	run.each(ctx, unlisted, run.read)
	tables = append(tables, unlisted...)

	run.each(ctx, tables, run.diagnose)
	run.each(ctx, tables, run.checkData)
	tables = run.traceGone(ctx, tables)
	run.separateNamesakes(ctx, tables)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, t := range tables {
		run.report.Mended = append(run.report.Mended, t.mended...)
		if t.gone && len(t.problems) == 0 {
			run.report.Absent = append(run.report.Absent, t.url)
		} else {
			run.report.Add(t.problems...)
		}
	}
	return &run.report, nil
}

// inTurn does work that holds a table's files in memory.
func (c *check) inTurn(ctx context.Context, work func() error) error {
	turn := c.pool.Turn()
	defer turn.End()
	if err := turn.Take(ctx); err != nil {
		return err
	}
	return work()
}

func (c *check) newTable(url string) *table {
	access := c.Rules.Access(url)
	return &table{url: url, syncer: c.Syncer(url, access), via: access.Catalog}
}

// each takes a step for every table that has no problem yet. An error is that table's problem.
func (c *check) each(ctx context.Context, tables []*table, step func(context.Context, *table) error) {
	started := map[*table]*lake.Work{}
	for _, t := range tables {
		if len(t.problems) == 0 {
			started[t] = c.pool.Go(ctx, func() error { return step(ctx, t) })
		}
	}
	for t, work := range started {
		if err := work.Wait(); err != nil {
			t.problems = append(t.problems, t.failure(err))
		}
	}
}

// read finds a table's entries and their status, or that it has gone.
func (c *check) read(ctx context.Context, t *table) error {
	if c.Progress != nil {
		defer c.Progress(t.url)
	}
	resolved, err := c.Rules.Resolve(t.url)
	if err != nil {
		return err
	}
	t.jobs = resolved.Jobs
	entries, err := config.Entries(ctx, t.syncer, t.url, t.jobs...)
	if err != nil {
		return err
	}
	for _, e := range entries {
		e.Options = e.Job.Options
		t.entries = append(t.entries, entry{Entry: e.Entry})
	}
	err = c.readStatus(ctx, t)
	if !errors.Is(err, deltalog.ErrNotATable) {
		return err
	}
	gone, goneErr := source.Gone(ctx, t.syncer.Store, t.url)
	t.gone = gone
	if gone {
		return nil
	}
	return cmp.Or(goneErr, err)
}

func (c *check) readStatus(ctx context.Context, t *table) (err error) {
	for i := 0; i < len(t.entries) && err == nil; i++ {
		e := &t.entries[i]
		read := func() error {
			rows, err := t.syncer.Status(ctx, t.url, e.Target)
			if err == nil {
				e.status = rows[0]
			}
			return err
		}
		if e.Options.Version != nil {
			err = c.inTurn(ctx, read) // A pin's status looks for each of its files.
		} else {
			err = read()
		}
	}
	return err
}
