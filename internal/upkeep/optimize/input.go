package optimize

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/delta/vector"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

// wholeFileBytes is the size up to which a file is fetched in one request.
const wholeFileBytes = 4 << 20

// input is a data file whose footer and deletion vector have been read.
type input struct {
	add  *deltalog.Add
	form *datafile.Form
	parquet.Source
}

func (in *input) deletedRows() int64 { return int64(in.Deleted.GetCardinality()) }

func (in *input) keptRows() int64 { return in.File.Rows - in.deletedRows() }

// keptBytes guesses what the file adds to a merged one.
func (in *input) keptBytes() int64 {
	return int64(float64(in.File.Size()) * float64(in.keptRows()) / float64(max(in.File.Rows, 1)))
}

func urlOf(t *upkeep.Table, path string) (string, error) {
	url := deltalog.URL(t.Root, path)
	if scheme, _, _ := strings.Cut(t.Root, ":"); !strings.HasPrefix(url, scheme+"://") {
		return "", parquet.Unsupported("it lies in another kind of storage than the table")
	}
	return url, nil
}

func (o *ownFiles) open(ctx context.Context, a *deltalog.Add, tailBytes int) (*input, error) {
	if err := cmp.Or(o.goal.permits(a), o.design.accountForPartition(a)); err != nil {
		return nil, err
	}
	url, err := urlOf(o.Table, a.Path)
	if err != nil {
		return nil, err
	}
	file, err := datafile.Open(ctx, o.Store, url, tailBytes)
	if err != nil {
		return nil, err
	}
	in := &input{add: a, Source: parquet.Source{File: file, Deleted: roaring.New()}}
	if hasVector(a) {
		in.Deleted, err = vector.Read(ctx, o.Store, o.Root, a.DeletionVector, file.Rows)
		if err != nil {
			return nil, err
		}
	}
	// Some writers count only the rows that the vector leaves.
	if a.Rows >= 0 && a.Rows != file.Rows && a.Rows != in.keptRows() {
		return nil, parquet.Damaged("it has %d rows, and the log says %d", file.Rows, a.Rows)
	}
	in.form, err = o.design.layout.FormOf(file)
	if err != nil {
		return nil, err
	}
	in.Schema, in.Holders = in.form.Schema, in.form.Holders
	in.Constants, err = o.design.partitionConstants(a, in.form)
	if err != nil {
		return nil, err
	}
	in.Sequences, err = o.design.rowSequences(a, in.form)
	if err != nil {
		return nil, err
	}
	return in, o.design.accountForLeftovers(ctx, in)
}

// fileFaults are the errors that are one file's own, so that others can be merged without it.
var fileFaults = []error{
	parquet.ErrDamaged, errors.ErrUnsupported, vector.ErrDamaged, storage.ErrNotFound, storage.ErrArchived,
	io.ErrUnexpectedEOF,
}

func isFileFault(err error) bool {
	return slices.ContainsFunc(fileFaults, func(fault error) bool { return errors.Is(err, fault) })
}
