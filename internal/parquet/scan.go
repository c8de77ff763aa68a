package parquet

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/internal/panics"
)

const (
	// A scan reads its columns side by side, so its blocks are smaller than a copy's.
	scanBlockBytes = 2 << 20
	scanGapBytes   = 64 << 10

	// A scan counts as the bytes that it fetches, within these bounds. So each
	// core gets one large scan, or enough small ones to hide their latency.
	minScanWeight = 512 << 10
	maxScanWeight = 8 << 20
)

// Budget bounds the memory of concurrent scans.
type Budget struct{ bytes *semaphore.Weighted }

// NewBudget returns a budget for this machine's cores.
func NewBudget() Budget {
	return Budget{semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0))) * maxScanWeight)}
}

// Scan is one pass over some columns of a row group.
type Scan struct {
	file    *File
	group   *rowGroup
	columns []*Column

	ctx    context.Context
	permit largePagePermit
	err    error
}

// Scan prepares a pass over a row group. Choose its columns, then call Run.
func (f *File) Scan(group int) *Scan {
	return &Scan{file: f, group: &f.footer.RowGroups[group]}
}

// Column adds the first column at or under a path to the scan. If there is
// none it returns nil, which reads as null in every row.
func (s *Scan) Column(path ...string) *Column {
	found := s.file.columnsUnder(path)
	if len(found) == 0 {
		return nil
	}
	return s.add(found[0])
}

// Map adds the two columns of a map to the scan.
func (s *Scan) Map(path ...string) (keys, values *Column) {
	found := s.file.columnsUnder(path)
	if len(found) != 2 {
		return s.Column(path...), nil
	}
	return s.add(found[0]), s.add(found[1])
}

func (s *Scan) add(f *field) *Column {
	c := &Column{field: f, scan: s, chunk: &s.group.Chunks[f.index].Metadata, row: -1}
	s.columns = append(s.columns, c)
	return c
}

// Run fetches the columns and calls visit to read them. Once one fails, all
// read as null, so what visit gathered is good only if Run returns nil.
func (s *Scan) Run(ctx context.Context, budget Budget, visit func() error) (err error) {
	defer panics.AsError(&err)
	if s.group.NumRows == 0 {
		return nil
	}
	if err := s.check(); err != nil {
		return err
	}
	var weight int64
	for _, c := range s.columns {
		weight += c.chunk.TotalCompressedSize
	}
	weight = min(max(weight, minScanWeight), maxScanWeight)
	if err := budget.bytes.Acquire(ctx, weight); err != nil {
		return err
	}
	defer budget.bytes.Release(weight)
	defer s.permit.release()

	s.ctx = ctx
	for _, source := range s.fetch() {
		defer source.close()
	}
	err = visit()
	if err != nil && s.err == nil {
		return err
	}
	return s.finish()
}

// check holds the facts that the footer states twice against each other. A footer
// has no checksum, and a misspelt column would read as an absent one.
func (s *Scan) check() error {
	if s.file.Rows/maxRowsPerByte > s.file.size {
		return Damaged("its footer claims %d rows", s.file.Rows)
	}
	for i, column := range s.file.columns {
		if !slices.Equal(s.group.Chunks[i].Metadata.Path, column.path) {
			return inColumn(column.path, Damaged("its chunk has another name"))
		}
	}
	for _, c := range s.columns {
		if err := s.file.checkChunk(s.group, c.field); err != nil {
			return inColumn(c.field.path, err)
		}
	}
	return nil
}

// fetch starts the first requests of all the columns at once. A large chunk has
// a source of its own. Small ones share a source of one block with their neighbours.
func (s *Scan) fetch() (sources []*readAhead) {
	gap := min(scanGapBytes, s.file.size/256)
	slices.SortFunc(s.columns, func(a, b *Column) int { return cmp.Compare(a.chunk.Start(), b.chunk.Start()) })
	for rest := s.columns; len(rest) > 0; {
		shared, n := rest[0].chunk.span(), 1
		for ; n < len(rest); n++ {
			next := rest[n].chunk.span()
			end := max(shared.end, next.end)
			if next.start > shared.end+gap || end-shared.start > scanBlockBytes {
				break
			}
			shared.end = end
		}
		source := newReadAhead(s.ctx, s.file, requests([]span{shared}, scanBlockBytes, 0))
		for _, c := range rest[:n] {
			c.reader.permit = &s.permit
			c.reader.reset(source, c.chunk, columnOf(c.field.SchemaElement, c.field.levels))
		}
		sources, rest = append(sources, source), rest[n:]
	}
	return sources
}

// finish reads each column to its end, and checks that the columns of a
// top-level field agree on how many rows have that field.
func (s *Scan) finish() error {
	present := map[string]int64{}
	for _, c := range s.columns {
		c.seek(s.group.NumRows)
		if s.err != nil {
			return s.err
		}
		name := c.field.path[0]
		if n, ok := present[name]; ok && n != c.present {
			return Damaged("the columns of %q disagree on their number of rows", name)
		}
		present[name] = c.present
	}
	return nil
}
