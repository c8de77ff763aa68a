package sync

import (
	"github.com/deltasync/deltasync/internal/table/resolve"
	"github.com/deltasync/deltasync/sync/plan"
)

// Target is a [plan.Target], which names a catalog table. Every call takes one.
type Target = plan.Target

// Caller says whose Glue catalog a target with no CatalogID means. Its Account is set where a role is assumed,
// and its Find otherwise looks the account up.
type Caller = resolve.Caller

// Refusal is a [plan.Refusal], the error for a table that cannot be served with the right rows.
type Refusal = plan.Refusal
