package optimize

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/vector"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

// wholeFileBytes is the size up to which a file is fetched in one request.
const wholeFileBytes = 4 << 20

// input is a data file whose footer and deletion vector have been read.
type input struct {
	add  *deltalog.Add
	form *form
	parquet.Source
}

func (in *input) deletedRows() int64 { return int64(in.Deleted.GetCardinality()) }

func (in *input) keptRows() int64 { return in.File.Rows - in.deletedRows() }

// keptBytes guesses what the file adds to a merged one.
func (in *input) keptBytes() int64 {
	return int64(float64(in.File.Size()) * float64(in.keptRows()) / float64(max(in.File.Rows, 1)))
}

// open fetches the given number of a file's last bytes. It goes by the object's own
// size, since logs have been seen to be wrong about that.
func open(ctx context.Context, t *upkeep.Table, a *deltalog.Add, tailBytes int) (*input, error) {
	url := deltalog.URL(t.Root, a.Path)
	if scheme, _, _ := strings.Cut(t.Root, ":"); !strings.HasPrefix(url, scheme+"://") {
		return nil, parquet.Unsupported("it lies in another kind of storage than the table")
	}
	tail, info, err := storage.ReadTail(ctx, t.Store, url, tailBytes)
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenTail(ctx, info.Size, tail, func(ctx context.Context, p []byte, offset int64) error {
		return t.Store.ReadAt(ctx, url, p, offset)
	})
	if err != nil {
		return nil, err
	}
	if a.Rows >= 0 && a.Rows != file.Rows {
		return nil, parquet.Damaged("it has %d rows, and the log says %d", file.Rows, a.Rows)
	}
	f, err := formOf(t.State.Schema, file)
	if err != nil {
		return nil, err
	}
	deleted := roaring.New()
	if hasVector(a) {
		deleted, err = vector.Read(ctx, t.Store, t.Root, a.DeletionVector, file.Rows)
	}
	return &input{a, f, parquet.Source{File: file, Deleted: deleted, Schema: f.schema, Holders: f.holders}}, err
}

// isFileFault reports whether an error is one file's own, so that others can be merged without it.
func isFileFault(err error) bool {
	return errors.Is(err, parquet.ErrDamaged) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, vector.ErrDamaged) || errors.Is(err, storage.ErrNotFound) || errors.Is(err, io.ErrUnexpectedEOF)
}
