package optimize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
)

var (
	// errNoRows keeps an empty file from being stored.
	errNoRows = errors.New("no row is left")
	// errBadInput means that a file's pages have turned out not to be readable, which spoils the merge so far.
	errBadInput = errors.New("an input is not readable")
)

// merger is the binWriter that writes files.
type merger struct {
	*upkeep.Table
	to      destination
	target  int64
	codec   format.CompressionCodec
	buffers parquet.MergeBuffers
	isShare bool

	mu sync.Mutex
	// uploads has the path of every file that may have been stored.
	uploads []string
}

func (*merger) tailBytes(a *deltalog.Add) int {
	if a.Size > wholeFileBytes {
		return parquet.TailBytes
	}
	return max(int(a.Size), parquet.TailBytes)
}

func (m *merger) write(ctx context.Context, q *queue) (*bin, error) {
	release, err := merging.take(ctx, bytesOf(q.rest())*q.ready[0].File.Expansion())
	if err != nil {
		return nil, err
	}
	defer release()
	first := q.ready[0].add
	f := &filling{merger: m, bin: &bin{}, queue: q, form: q.ready[0].form, marks: map[string]string{}}
	name := m.to.newPath(f.bin, first)
	err = m.upload(ctx, deltalog.URL(m.Root, name), func(w io.Writer) error { return f.fill(ctx, w) })
	if errors.Is(err, errNoRows) {
		return f.bin, nil
	}
	if err != nil {
		q.pushBack(f.inputs)
		q.advance(-len(f.inputs))
	}
	if errors.Is(err, errBadInput) {
		// Trying out each file first doubles the work, where starting again at each bad one would square it.
		q.vet = m.tryOut
		return nil, nil
	}
	m.remember(name)
	if err != nil {
		return nil, err
	}
	f.outputs = []*deltalog.Add{m.describe(name, first, f.form, f.summary)}
	return f.bin, nil
}

// describe returns the action for a new file, which is in the partition of an old one.
func (m *merger) describe(name string, old *deltalog.Add, f *datafile.Form, summary *parquet.Summary) *deltalog.Add {
	return &deltalog.Add{
		File: deltalog.File{Path: name, Size: summary.Bytes, Rows: summary.Rows},
		URI:  deltalog.EscapePath(name), PartitionValues: old.PartitionValues,
		ModificationTime: time.Now().UnixMilli(), Stats: m.to.statsOf(f, summary),
	}
}

// upload has a file's name reach a local disk before the commit that names it does, as only UploadNew
// promises. On S3 its condition would only turn a lost reply into a failure.
func (m *merger) upload(ctx context.Context, url string, write func(io.Writer) error) error {
	if storage.IsLocal(url) {
		return m.Store.UploadNew(ctx, url, write)
	}
	return m.Store.Upload(ctx, url, write)
}

func (m *merger) remember(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uploads = append(m.uploads, name)
}

func (m *merger) tryOut(ctx context.Context, in *input) error {
	alone := parquet.NewMerger(io.Discard, in.Schema, format.Uncompressed, &m.buffers)
	if err := alone.Append(ctx, in.Source); err != nil {
		return err
	}
	_, err := alone.Close(nil)
	return err
}

// filling is a bin that is being written.
type filling struct {
	*merger
	*bin
	queue *queue
	form  *datafile.Form
	marks map[string]string
	out   *parquet.Merger
	// rows is how many the inputs' footers and vectors promise.
	rows    int64
	summary *parquet.Summary
	// takesRest says that the bin goes on to the end of the queue.
	takesRest bool
}

func (f *filling) fill(ctx context.Context, w io.Writer) (err error) {
	f.out = parquet.NewMerger(w, f.form.Schema, f.codec, &f.buffers)
	for {
		in, err := f.next()
		if err != nil {
			return err
		}
		if in == nil {
			break
		}
		err = f.append(ctx, in)
		if err != nil {
			return err
		}
	}
	f.summary, err = f.out.Close(f.marks)
	switch {
	case isFileFault(err) && f.queue.vet == nil:
		return errBadInput
	case isFileFault(err): // Each input has passed on its own.
		return fmt.Errorf("a bug in deltasync, please report it: the merged file: %w", err)
	case err != nil:
		return err
	case f.summary.Rows != f.rows:
		return fmt.Errorf("a bug in deltasync, please report it: merged %d of %d rows", f.summary.Rows, f.rows)
	case f.rows == 0:
		return errNoRows
	}
	return nil
}

// next returns nil once the bin is complete. It goes by the bytes written, not by those
// of the inputs, since files shrink in a merge and would be merged again by the next run.
func (f *filling) next() (*input, error) {
	if worthRewriting(f.queue.plan.goal, f.inputs) && f.queue.late() {
		return nil, nil
	}
	in, err := f.queue.peek(0)
	if in == nil || len(f.inputs) == 0 || f.takesRest || !isFull(f.out.Size(), in, f.target) {
		return in, err
	}
	if f.takesRest = f.isShare && f.isRestSmall(); f.takesRest {
		return in, nil
	}
	written, err := f.out.Flush()
	// Going on for the last quarter would add ever smaller row groups.
	if err != nil || isFull(written, in, f.target) || written > f.target-f.target/4 {
		return nil, err
	}
	return in, nil
}

// isRestSmall reports whether the queue's other files would make a small one. Were each share to leave
// such a tail, one run would have to merge them all again.
func (f *filling) isRestSmall() bool {
	return bytesOf(f.queue.rest())*float64(f.out.Size())/bytesOf(f.inputs) < float64(f.target/2)
}

// isFull never holds for a file that the next run would take for a small one.
func isFull(size int64, next *input, target int64) bool {
	return size >= target/2 && size+next.keptBytes() > target
}

func (f *filling) append(ctx context.Context, in *input) error {
	err := f.out.Append(ctx, in.Source)
	if isFileFault(err) && f.queue.vet == nil {
		return errBadInput
	}
	if err != nil {
		return fmt.Errorf("data file %q: %w", in.add.Path, err)
	}
	keepMarks(f.marks, in)
	f.rows += in.keptRows()
	f.take(f.queue)
	return nil
}

// keepMarks gives a new file those of a source. Without its mark, Spark 3 refuses to read the old dates of a file.
func keepMarks(marks map[string]string, in *input) {
	if marks[datafile.SparkVersionKey] == "" {
		maps.Copy(marks, in.form.Marks)
	}
}

// take moves the front of a queue into the bin.
func (b *bin) take(q *queue) {
	in := q.ready[0]
	b.inputs = append(b.inputs, in.add)
	b.deletedRows += in.deletedRows()
	q.pop()
	q.advance(1)
}
