package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path"
	"slices"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/glue"
	tableentry "github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/commit"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// nameByRule is for a native or Iceberg entry. A sync under another name would leave the settings asking for this one.
const nameByRule = "give it another name with a rule in the config file"

// problem returns a problem that a sync of the entry mends.
func (t *table) problem(e entry, cause Cause, reason string, args ...any) *Problem {
	return &Problem{
		Location: t.url,
		Target:   e.Target,
		Cause:    cause,
		Reason:   fmt.Sprintf(reason, args...),
		Command:  t.sync(e),
	}
}

// foresee makes a dry run of the sync that a problem proposes. If that
// would fail or be refused, it returns the problem that stands in its way.
func (c *check) foresee(ctx context.Context, t *table, e entry, p *Problem) *Problem {
	_, err := c.dryRun(ctx, t, e)
	refusal, refused := errors.AsType[*sync.Refusal](err)
	switch {
	case refused:
		return c.remedyRefusal(ctx, t, e, refusal)
	case err == nil:
		return p
	}
	failure := t.failureOf(e, err)
	if p.Cause == Failing && failure.Cause == Failing {
		failure.Reason = p.Reason // It has the time.
	}
	return &failure
}

// mend runs the command of a problem that is only drift, if the check is to. It returns the problem that remains.
func (c *check) mend(ctx context.Context, t *table, e entry, p *Problem) *Problem {
	if !c.Mend || p == nil || p.Cause != Drifted {
		return p
	}
	e.Options.Full = true
	if _, err := c.sync(ctx, t, e); err != nil {
		p.Reason += "; a sync did not mend that: " + t.failure(err).Reason
		return p
	}
	t.mended = append(t.mended, *p)
	return nil
}

func (c *check) dryRun(ctx context.Context, t *table, e entry) (*plan.Plan, error) {
	e.Options.DryRun = true
	return c.sync(ctx, t, e)
}

func (c *check) sync(ctx context.Context, t *table, e entry) (planned *plan.Plan, err error) {
	o := e.Options
	o.Target, o.KeepName = e.Target, false
	err = c.inTurn(ctx, func() (err error) {
		planned, err = t.syncer.Sync(ctx, t.url, o)
		return err
	})
	return planned, err
}

func (c *check) remedyRefusal(ctx context.Context, t *table, e entry, refusal *sync.Refusal) *Problem {
	p := &Problem{Location: t.url, Target: e.Target, Cause: Refused, Reason: refusal.Reason, Remedy: refusal.Remedy}
	named := t.findInGlue(func(found glue.Table) bool { return found.Is(e.Target) })
	switch cause := refusal.Cause; {
	case cause == plan.Vacuumed:
		return t.vacuumed(e, refusal.Reason)
	case cause == plan.OtherTarget && !e.Published:
		p.Remedy = "set the name that it has in the settings, or change its name to theirs"
		p.Command = t.rename(e.Target)
	case cause == plan.NotOurs && named == nil && e.Main:
		p.Command = c.renameToFreeName(ctx, t, e)
	case cause == plan.NotOurs && named == nil && e.Wanted && !e.Published:
		p.Remedy = nameByRule
	case cause == plan.NotOurs && named != nil && !named.Ours && !e.Options.Adopt:
		return c.proposeAdoption(ctx, t, e, *named)
	case refusal.CopiesHelp && !e.Options.Materialize:
		// A refusal rests on one file, and another may be past copying. Then that is the problem to name.
		e.Options.Materialize, e.Options.StopMaterializing = true, false
		p.Command = t.sync(e)
		if cause == plan.DeletionVectors && c.canOptimize(ctx, t) {
			p.Remedy = "purge the vectors with deltasync optimize, or " + p.Remedy
		}
		return c.foresee(ctx, t, e, p)
	}
	return p
}

// canOptimize reports whether the table's features and writers allow an optimize.
func (c *check) canOptimize(ctx context.Context, t *table) bool {
	err := c.inTurn(ctx, func() error {
		opened, err := upkeep.Open(ctx, t.syncer.Store, t.url, features.Optimize, pace.New(nil))
		if err != nil {
			return err
		}
		return commit.CheckWriters(ctx, opened, false)
	})
	return err == nil
}

// renameToFreeName puts the name of the folder above before a name that is taken. It returns nil if that would not do.
func (c *check) renameToFreeName(ctx context.Context, t *table, e entry) []string {
	free := e.Target
	free.Table = tableentry.HiveName(path.Base(path.Dir(t.url))) + "_" + free.Table
	o := e.Options
	o.Database, o.Table, o.DryRun = "", "", true
	err := c.inTurn(ctx, func() error {
		_, err := t.syncer.Rename(ctx, t.url, free, o)
		return err
	})
	if err != nil {
		return nil
	}
	return t.rename(free)
}

func (t *table) drifted(e entry, reason string) *Problem {
	p := t.problem(e, Drifted, "%s", reason)
	p.Command = append(p.Command, "--full")
	return p
}

func (t *table) vacuumed(e entry, reason string) *Problem {
	return &Problem{
		Location: t.url, Target: e.Target, Cause: Vacuumed, Reason: reason,
		Remedy:  "restore the files, or pin a later version, or remove the pin",
		Command: t.command("unpublish", e.Target),
	}
}

// failure is the problem of a table of which too little is known to name an entry.
func (t *table) failure(err error) Problem {
	p := Problem{Location: t.url, Cause: Failing, Reason: lake.Reason(err, t.url)}
	_, unreachable := errors.AsType[net.Error](err)
	_, unsigned := errors.AsType[*awserr.CredentialsError](err)
	refusal, refused := errors.AsType[*sync.Refusal](err)
	switch {
	case refused:
		p.Cause, p.Reason, p.Remedy = Refused, refusal.Reason, refusal.Remedy
	case unreachable || unsigned || awserr.Status(err) != 0 || errors.Is(err, fs.ErrPermission):
		p.Cause = Unreadable
	case errors.Is(err, deltalog.ErrDamaged):
		p.Remedy = "restore that file from a backup, or from the bucket's earlier versions"
	}
	return p
}

func (t *table) failureOf(e entry, err error) Problem {
	p := t.failure(err)
	p.Target = e.Target
	if errors.Is(err, deltalog.ErrDamaged) {
		p.Command = t.sync(e)
	}
	return p
}

// sync returns the command that syncs an entry with the options that it has.
func (t *table) sync(e entry) []string {
	words, o := t.command("sync", e.Target), e.Options
	if o.Version != nil {
		words = append(words, "--version", fmt.Sprint(*o.Version))
	}
	if o.Adopt {
		words = append(words, "--adopt")
	}
	if o.Strict {
		words = append(words, "--strict")
	}
	if o.Materialize {
		words = append(words, "--materialize")
	}
	if o.OnRefusal == plan.Freeze || o.OnRefusal == plan.Withdraw {
		words = append(words, "--on-refusal", string(o.OnRefusal))
	}
	return words
}

// rename returns the command that gives the live table a name. Its old table is dropped only if a sync made it.
func (t *table) rename(to sync.Target) []string {
	words := t.command("rename", to)
	if live := t.live(); live != nil && !live.Made {
		words = append(words, "--keep-table")
	}
	return words
}

// command names a target in full, but for what goes without saying.
func (t *table) command(verb string, target sync.Target) []string {
	words := append([]string{"deltasync", verb, t.url}, naming(target)...)
	otherFormat := func(job config.Job) bool { return job.Format() != sync.DefaultFormat }
	if target.Format != sync.DefaultFormat || slices.ContainsFunc(t.jobs, otherFormat) {
		words = append(words, "--format", string(target.Format))
	}
	if target.Catalog != tableentry.Default(t.url).Catalog {
		words = append(words, "--catalog", string(target.Catalog))
	}
	return words
}

func naming(target sync.Target) []string {
	words := []string{"--database", target.Database, "--table", target.Table}
	if target.CatalogID != "" {
		words = append(words, "--catalog-id", target.CatalogID)
	}
	return words
}

func name(target sync.Target) ddl.Name { return tableentry.Name(target) }
