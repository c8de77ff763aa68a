package main

import (
	"context"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/published"
	"github.com/deltasync/deltasync/internal/table/entry"
)

// perEntry is perJob for all that is published of a table, and for what the settings call for that is not.
func (a *app) perEntry(fill jobWork) work {
	return func(ctx context.Context, t table) []*result {
		if t.inGlue != nil {
			return perJob(fill)(ctx, t)
		}
		entries, err := published.Entries(ctx, a.connector.StoreFor(t.Location, t.access), t.Location, t.jobs)
		if err != nil {
			return []*result{newResult(t).end(ctx, err)}
		}
		t.jobs = nil
		named := map[ddl.Name]bool{}
		for _, e := range entries {
			// The settings may call for a symlink table under a name that another entry has.
			name := entry.Name(e.Target)
			if e.Published || !named[name] {
				t.jobs = append(t.jobs, e.Job)
			}
			named[name] = true
		}
		return perJob(fill)(ctx, t)
	}
}

// keepingName has a command that does not sync go by the name that a sync would keep to.
func (a *app) keepingName(fill jobWork) jobWork {
	return func(ctx context.Context, job config.Job, r *result) error {
		job, err := published.KeepName(ctx, a.connector.StoreFor(r.Location, job.Access), r.Location, job)
		if err != nil {
			return err
		}
		return fill(ctx, job, r)
	}
}
