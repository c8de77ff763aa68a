package upkeep

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/deltasync/deltasync/storage"
)

// CheckNoneWaits refuses a table whose given version may be committed already, although the log lacks it.
//
// Spark's DynamoDB log store writes a commit to _delta_log/.tmp/, claims the version in DynamoDB, and then
// copies the file into place. It reports success even if that copy fails, and leaves it to its next reader.
// A commit that is younger than grace is taken to be on its way.
func (t *Table) CheckNoneWaits(ctx context.Context, version int64, grace time.Duration) error {
	if storage.IsLocal(t.Root) {
		return nil
	}
	prefix := t.LogURL(fmt.Sprintf(".tmp/%020d.json.", version))
	for file, err := range t.Store.List(ctx, storage.Query{Prefix: prefix}) {
		if err != nil {
			return err
		}
		if grace > 0 && time.Since(file.Modified) < grace {
			continue
		}
		reason := fmt.Sprintf("Spark's DynamoDB log store may have committed version %d, which still waits in %.300q",
			version, strings.TrimPrefix(file.URL, t.Root+"/"))
		const remedy = "read the table with Spark through that log store, which completes the commit; " +
			"if the version does not appear then, delete that file"
		return t.Refuse(UnsafeWriter, reason, remedy)
	}
	return nil
}
