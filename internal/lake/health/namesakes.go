package health

import (
	"context"
	"slices"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/glue"
	"github.com/deltasync/deltasync/sync"
)

// separateNamesakes keeps the commands of two tables from asking for one name.
// A table that is published has it, or else the first.
func (c *check) separateNamesakes(ctx context.Context, tables []*table) {
	claims := c.Claims()
	for _, t := range tables {
		for _, e := range t.entries {
			if e.Published && !t.gone {
				_ = claims.Claim(ctx, lake.At(t.url), e.Target)
			}
		}
	}
	for _, t := range tables {
		for _, e := range t.entries {
			p := t.firstSyncOf(e)
			if p == nil {
				continue
			}
			if refusal := claims.Claim(ctx, lake.At(t.url), e.Target); refusal != nil {
				*p = c.clash(ctx, t, e, refusal)
			}
		}
	}
}

// firstSyncOf returns the problem whose command would create an entry's first catalog table, or nil.
func (t *table) firstSyncOf(e entry) *Problem {
	i := slices.IndexFunc(t.problems, func(p Problem) bool {
		return p.Target == e.Target && len(p.Command) > 1 && p.Command[1] == "sync"
	})
	inGlue := t.findInGlue(func(found glue.Table) bool { return found.Is(e.Target) })
	if i < 0 || e.Published || inGlue != nil {
		return nil
	}
	return &t.problems[i]
}

func (c *check) clash(ctx context.Context, t *table, e entry, refusal *sync.Refusal) Problem {
	p := Problem{Location: t.url, Target: e.Target, Cause: Refused, Reason: refusal.Reason, Remedy: refusal.Remedy}
	if e.Main {
		p.Command = c.renameToFreeName(ctx, t, e)
	} else {
		p.Remedy = nameByRule
	}
	return p
}
