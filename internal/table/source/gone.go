package source

import (
	"context"

	"github.com/deltasync/deltasync/storage"
)

// Gone reports whether a table's log is known to be empty. A log that is
// damaged, or that cannot be listed, is not gone.
func Gone(ctx context.Context, store storage.Store, root string) (bool, error) {
	log := root + "/_delta_log/"
	for _, err := range store.List(ctx, storage.Query{Prefix: log, After: log, Limit: 1}) {
		return false, err
	}
	return true, nil
}
