package plain

import (
	"context"
	"errors"
	"fmt"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/storage"
)

// CheckCopy says what is wrong with the copy of f at url, or "" if it is a whole Parquet
// file with the rows that it should have. Copy mends every problem.
//
// It reads the copy's tail and no page. Rows are compared only if f has its count, and
// the original is opened only where the two differ, since the log may be the one to err.
func (c *Copier) CheckCopy(ctx context.Context, f deltalog.File, url string) (problem string, err error) {
	copied, problem, err := c.openCopy(ctx, url)
	if copied == nil {
		return problem, err
	}
	var dropped int64
	if c.dropsRows(f) {
		dropped = f.DeletionVector.Cardinality
	}
	if f.Rows <= 0 || copied.Rows == f.Rows-dropped {
		return "", nil
	}
	original, err := c.open(ctx, f, parquet.TailBytes)
	if err != nil {
		return "", fileError(f, err)
	}
	return checkRows(copied, original.Rows-dropped), nil
}

// CheckPart is CheckCopy for a file of a merged copy.
func (c *Copier) CheckPart(ctx context.Context, url string, rows int64) (problem string, err error) {
	part, problem, err := c.openCopy(ctx, url)
	if part == nil {
		return problem, err
	}
	return checkRows(part, rows), nil
}

// openCopy returns the file, or else its problem or an error.
func (c *Copier) openCopy(ctx context.Context, url string) (_ *parquet.File, problem string, _ error) {
	copied, err := datafile.Open(ctx, c.store, url, parquet.TailBytes)
	if err == nil {
		err = copied.CheckLayout()
	}
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return nil, "it is missing", nil
	case datafile.IsUnreadable(err):
		return nil, err.Error(), nil
	case err != nil:
		return nil, "", fmt.Errorf("copy %q: %w", url, err)
	}
	return copied, "", nil
}

func checkRows(copied *parquet.File, want int64) (problem string) {
	if copied.Rows != want {
		return fmt.Sprintf("it has %d rows, and should have %d", copied.Rows, want)
	}
	return ""
}
