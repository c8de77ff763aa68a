package materialize

import (
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/refusal"
)

const (
	noCopyHelps = "no copy can hold that, so declare a type that does, or rewrite those rows"
	rewriteIt   = "rewrite that file with the table's writer"
)

// refuse returns the verdict on a version in which a file is misread.
func refuse(head deltalog.Head, path string, how *plain.Misread) error {
	cause := refusal.Cause(how.Cause)
	reason := fmt.Sprintf("a plain Parquet reader would misread %q (%s)", path, how.Detail)
	cure := rewriteIt
	switch cause {
	case refusal.DeletionVectors:
		cure = "purge the vectors with REORG TABLE ... APPLY (PURGE)"
	case refusal.ColumnMapping:
		cure = "rewrite the table without column mapping"
	case refusal.TypeWidening:
		cure = "rewrite the old files with REORG TABLE ... APPLY (PURGE)"
	}
	remedy := "serve plain copies with --materialize, or " + cure
	if slices.Contains([]refusal.Cause{refusal.DeletionVectors, refusal.ColumnMapping, refusal.TypeWidening}, cause) {
		// These are features of Delta, which a Delta reader knows.
		reason = fmt.Sprintf("with %s, %s", cause, reason)
		remedy = "serve plain copies with --materialize, " +
			"add an entry for Athena's own reader with --format native --table NAME, or " + cure
	}
	switch {
	case !how.Mendable && how.Declared != "":
		remedy = noCopyHelps
	case !how.Mendable:
		remedy = "no copy can mend that, so " + rewriteIt
	}
	return refusal.At(head, cause, reason, remedy).Because(path)
}
