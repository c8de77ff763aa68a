package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
)

// sortingPerReading is how many times as long as reading a piece it may take to sort and store it.
const sortingPerReading = 5

// sorter is the binWriter that sorts. Each bin is a piece: as many files as there is disk and time for.
type sorter struct {
	*merger
	order *order
	// room, where it is not zero, replaces what the machine has.
	room parquet.Room
}

func (s *sorter) write(ctx context.Context, q *queue) (*bin, error) {
	wanted := 2 * bytesOf(q.rest()) * q.ready[0].File.Expansion()
	release, err := sorting.take(ctx, wanted)
	if err != nil {
		return nil, err
	}
	defer release()
	for most := math.MaxInt; ; {
		p := &sortedBin{sorter: s, queue: q, form: q.ready[0].form, marks: map[string]string{}}
		err := p.write(ctx, most, parquet.Room{
			Memory: cmp.Or(s.room.Memory, sorting.weight(wanted)), Disk: cmp.Or(s.room.Disk, diskRoom()),
		})
		if err == nil {
			return &p.bin, nil
		}
		q.pushBack(p.inputs)
		q.advance(-len(p.inputs))
		switch {
		case isFileFault(err) && q.vet == nil:
			q.vet = s.tryOut
			return nil, nil
		case !errors.Is(err, parquet.ErrNoRoom):
			return nil, err
		case p.tried == 1:
			q.skip(q.dropFirst(), fmt.Errorf("%w, even alone; free some disk, or set TMPDIR", parquet.ErrNoRoom))
			return nil, nil
		}
		most = p.tried / 2
		if in, err := q.peek(0); in == nil {
			return nil, err
		}
	}
}

// diskRoom leaves a fifth of what is free. If that is not known, a full disk will tell.
func diskRoom() int64 {
	free, err := freeBytes(os.TempDir())
	if err != nil {
		return math.MaxInt64
	}
	return int64(free / 5 * 4)
}

// sortedBin is a piece that is being written.
type sortedBin struct {
	*sorter
	bin
	queue *queue
	form  *datafile.Form
	marks map[string]string
	// tried counts the inputs, and one that did not fit.
	tried int
	// rows is how many the inputs' footers and vectors promise.
	rows int64
}

func (p *sortedBin) write(ctx context.Context, mostFiles int, room parquet.Room) error {
	var keys []*parquet.Node
	for _, k := range p.order.keys {
		keys = append(keys, k.leafIn(p.form.Schema))
	}
	out := parquet.NewSorter(p.form.Schema, keys, room, &p.buffers)
	defer out.Close()
	if err := p.read(ctx, out, mostFiles); err != nil {
		return err
	}
	if err := out.Sort(ctx); err != nil {
		return err
	}
	var written int64
	for piece := uuid.NewString(); out.Left() > 0; {
		a, err := p.writeFile(ctx, out)
		if err != nil {
			return err
		}
		a.Tags = deltalog.Pairs{{Key: pieceTag, Value: piece}}
		p.order.mark(a)
		p.outputs, written = append(p.outputs, a), written+a.Rows
	}
	if written != p.rows {
		return fmt.Errorf("a bug in deltasync, please report it: sorted %d of %d rows", written, p.rows)
	}
	return nil
}

func (p *sortedBin) read(ctx context.Context, out *parquet.Sorter, mostFiles int) error {
	started := time.Now()
	hasTime := func() bool {
		return p.queue.stop.IsZero() || time.Until(p.queue.stop) > sortingPerReading*time.Since(started)
	}
	for p.tried == 0 || p.tried < mostFiles && !out.Full() && (hasTime() || p.tried == 1) {
		in, err := p.queue.peek(0)
		if in == nil {
			return err
		}
		p.tried++
		if err := out.Append(ctx, in.Source); err != nil {
			return fmt.Errorf("data file %q: %w", in.add.Path, err)
		}
		keepMarks(p.marks, in)
		p.rows += in.keptRows()
		p.take(p.queue)
	}
	return nil
}

func (p *sortedBin) writeFile(ctx context.Context, out *parquet.Sorter) (*deltalog.Add, error) {
	var summary *parquet.Summary
	name := p.to.newPath(&p.bin, p.inputs[0])
	p.remember(name)
	err := p.upload(ctx, deltalog.URL(p.Root, name), func(w io.Writer) (err error) {
		summary, err = out.WriteFile(ctx, w, p.codec, p.target, p.marks)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p.describe(name, p.inputs[0], p.form, summary), nil
}
