package maintain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	stdsync "sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

const (
	streamRoot      = "s3://lake/stream"
	streamManifests = streamRoot + "/_symlink_format_manifest/"
	streamCopies    = streamRoot + "/_deltasync/copies/"
	streamState     = streamRoot + "/_deltasync/state.json"
	rowsInAFile     = 3
)

// stream is a table of small files, partitioned by p, in which every row has an id of its own.
type stream struct {
	*testing.T
	*deltatest.Table
	store   *memstore.Store
	options sync.Options
	// first has the id of each data file's first row.
	first map[string]int64
	// read has the ids in each file that has been read, by URL and ETag.
	read map[string][]int64

	mu       stdsync.Mutex
	requests []string
}

func plainColumns() deltatest.Definition {
	return deltatest.Definition{
		Columns: deltatest.Columns("id long", "p string"), PartitionBy: []string{"p"}, Features: []string{"deletionVectors"},
		// The zstd decoders that parquet-go pools cannot enter a synctest bubble.
		Configuration: map[string]string{"delta.parquet.compression.codec": "snappy"},
	}
}

func mappedColumns() deltatest.Definition {
	d := plainColumns()
	d.Columns[0].PhysicalName, d.Columns[0].ID, d.Columns[1].PhysicalName, d.Columns[1].ID = "col-id", 1, "p", 2
	d.Features = append(d.Features, "columnMapping")
	d.Configuration["delta.columnMapping.mode"], d.Configuration["delta.columnMapping.maxColumnId"] = "name", "2"
	return d
}

func newStream(t *testing.T, d deltatest.Definition) *stream {
	s := &stream{T: t, store: memstore.New(), first: map[string]int64{}, read: map[string][]int64{}}
	s.options = sync.Options{Target: sync.Target{Catalog: plan.File}}
	s.Table = deltatest.Create(t, s.store, streamRoot, d)
	return s
}

// mergedStream has so many files in the partition a, and two in b. Each partition is one merged copy.
func mergedStream(t *testing.T, d deltatest.Definition, files int) (*stream, []deltatest.File) {
	s := newStream(t, d)
	inA := s.append("a", files)
	s.append("b", 2)
	s.sync()
	s.merge()
	s.lists("a", 1, 0)
	return s, inA
}

func (s *stream) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stream) definition() deltatest.Definition { return s.Definition(s.Version()) }

// write stores a data file whose id has a Parquet type, and that has further columns of text.
func (s *stream) write(p string, id parquet.Node, others ...string) deltatest.File {
	column := s.definition().Columns[0]
	name := column.Name
	if column.PhysicalName != "" {
		name = column.PhysicalName
	}
	group := parquet.Group{name: id}
	for _, other := range others {
		group[other] = parquet.String()
	}
	first, rows := int64(len(s.first)*rowsInAFile+1000), make([]map[string]any, rowsInAFile)
	for i := range rows {
		rows[i] = map[string]any{name: first + int64(i)}
		if id.Type().Kind() == parquet.Int32 {
			rows[i][name] = int32(first) + int32(i)
		}
		for _, other := range others {
			rows[i][other] = "text"
		}
	}
	var data bytes.Buffer
	s.must(parquet.Write(&data, rows, parquet.NewSchema("table", group)))
	f := deltatest.File{Path: fmt.Sprintf("p=%s/%d.parquet", p, first), Values: map[string]string{"p": p}}
	f.Size, f.Rows, s.first[f.Path] = int64(data.Len()), rowsInAFile, first
	s.Put(streamRoot+"/"+f.Path, data.Bytes())
	return f
}

func (s *stream) add(files ...deltatest.File) []deltatest.File {
	var adds []deltatest.Action
	for _, f := range files {
		adds = append(adds, deltatest.Add(f))
	}
	s.Commit(adds...)
	return files
}

// append commits new files.
func (s *stream) append(p string, count int) (files []deltatest.File) {
	for range count {
		files = append(files, s.write(p, parquet.Int(64)))
	}
	return s.add(files...)
}

// deleteRows gives a file the vector of its first rows.
func (s *stream) deleteRows(f deltatest.File, rows int) deltatest.File {
	changed := f
	changed.Vector = nil
	if rows > 0 {
		changed.Vector = vectortest.Inline([]uint64{0, 1, 2}[:rows]...)
	}
	s.Commit(deltatest.Remove(f), deltatest.Add(changed))
	return changed
}

func (s *stream) addColumn(name string) {
	d := s.definition()
	column := deltatest.Column{Name: name, Type: "string"}
	if d.Columns[0].PhysicalName != "" {
		column.PhysicalName, column.ID = "col-"+name, len(d.Columns)+1
		d.Configuration["delta.columnMapping.maxColumnId"] = fmt.Sprint(column.ID)
	}
	d.Columns = append(d.Columns, column)
	s.Commit(deltatest.Redefine(d))
}

// counted returns the store, whose requests from now on are the stream's.
func (s *stream) counted() storage.Store {
	s.requests = nil
	return hookstore.Store{Store: s.store, Hook: func(r hookstore.Request, send func() error) error {
		s.mu.Lock()
		s.requests = append(s.requests, r.String())
		s.mu.Unlock()
		return send()
	}}
}

// count returns how many of the last call's requests mention a text.
func (s *stream) count(text string) int {
	return len(slices.DeleteFunc(slices.Clone(s.requests), func(r string) bool { return !strings.Contains(r, text) }))
}

func (s *stream) syncer() *sync.Syncer { return &sync.Syncer{Store: s.store} }

// sync checks that queries then get the log's rows.
func (s *stream) sync() *plan.Plan {
	s.Helper()
	p, err := (&sync.Syncer{Store: s.counted()}).Sync(s.Context(), streamRoot, s.options)
	s.must(err)
	s.must(s.checkRows())
	return p
}

// follow is a sync that has to be incremental, and to leave what a full one would.
func (s *stream) follow() *plan.Plan {
	s.Helper()
	p := s.sync()
	if p.Mode != plan.Incremental {
		s.Fatalf("the sync was %s: %s", p.Mode, p.Reason)
	}
	s.must(s.drift())
	return p
}

func (s *stream) drift() error {
	p, err := s.syncer().Verify(context.Background(), streamRoot, sync.VerifyOptions{})
	if err == nil && !p.Empty() {
		return fmt.Errorf("verify finds %+v %+v", p.Manifests, p.Copies)
	}
	return err
}

func (s *stream) tryMerge(store storage.Store, o maintain.OptimizeOptions) (*maintain.OptimizeResult, error) {
	o.Copies = true
	return (&maintain.Maintainer{Store: store}).Optimize(s.Context(), streamRoot, o)
}

func (s *stream) merge() *maintain.OptimizeResult {
	s.Helper()
	return s.mergeWith(maintain.OptimizeOptions{})
}

func (s *stream) mergeWith(o maintain.OptimizeOptions) *maintain.OptimizeResult {
	s.Helper()
	r, err := s.tryMerge(s.counted(), o)
	s.must(errors.Join(err, s.checkRows(), s.drift()))
	if len(r.Skipped) > 0 {
		s.Fatalf("it skipped %v", r.Skipped)
	}
	return r
}

func (s *stream) urls(prefix string) (urls []string) {
	for object := range s.store.List(context.Background(), storage.Query{Prefix: prefix}) {
		urls = append(urls, object.URL)
	}
	return urls
}

func (s *stream) listed(p string) []string {
	manifest, _ := s.store.Entry(streamManifests + "p=" + p + "/manifest")
	return strings.Fields(string(manifest.Body))
}

func (s *stream) mergedIn(p string) []string {
	return slices.DeleteFunc(s.listed(p), func(url string) bool { return !strings.Contains(url, "/merged-") })
}

// lists checks how many files of merged copies a partition lists, and how many others.
func (s *stream) lists(p string, merged, others int) {
	s.Helper()
	if len(s.mergedIn(p)) != merged || len(s.listed(p)) != merged+others {
		s.Fatalf("%s lists %q, want %d merged and %d others", p, s.listed(p), merged, others)
	}
}

// rowsAt returns the sorted ids that a version has in a partition.
func (s *stream) rowsAt(version int64, p string) (ids []int64) {
	for _, f := range s.Live(version) {
		deleted := int64(0)
		if f.Vector != nil {
			deleted = f.Vector.Cardinality
		}
		for row := deleted; row < rowsInAFile && f.Values["p"] == p; row++ {
			ids = append(ids, s.first[f.Path]+row)
		}
	}
	slices.Sort(ids)
	return ids
}

// served reads a partition's sorted ids as an engine does, from the first of these columns that each file has.
func (s *stream) served(p string, names ...string) (ids []int64, _ error) {
	for _, url := range s.listed(p) {
		found, err := s.idsIn(url, names...)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", url, err)
		}
		ids = append(ids, found...)
	}
	slices.Sort(ids)
	return ids, nil
}

func (s *stream) idsIn(url string, names ...string) (ids []int64, _ error) {
	entry, exists := s.store.Entry(url)
	if !exists {
		return nil, storage.ErrNotFound
	}
	key := fmt.Sprint(url, entry.ETag, names)
	if ids, known := s.read[key]; known {
		return ids, nil
	}
	file, err := parquet.OpenFile(bytes.NewReader(entry.Body), int64(len(entry.Body)))
	if err != nil {
		return nil, err
	}
	column := slices.IndexFunc(file.Schema().Columns(), func(path []string) bool { return slices.Contains(names, path[0]) })
	if column < 0 {
		return nil, fmt.Errorf("it has no column %q", names)
	}
	for reader, rows := parquet.NewReader(file), make([]parquet.Row, 64); err == nil; {
		var n int
		n, err = reader.ReadRows(rows)
		for _, row := range rows[:n] {
			ids = append(ids, row[column].Int64())
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	s.read[key] = ids
	return ids, nil
}

var streamPartitions = []string{"a", "b"}

func (s *stream) checkRows() error {
	for _, p := range streamPartitions {
		got, err := s.served(p, s.definition().Columns[0].Name)
		if want := s.rowsAt(s.Version(), p); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("%s serves %v (%v), want %v", p, got, err, want)
		}
	}
	return nil
}

// strays returns the objects among the copies that no manifest needs.
func (s *stream) strays() []string {
	listed := slices.Concat(s.listed("a"), s.listed("b"))
	return slices.DeleteFunc(s.urls(streamCopies), func(url string) bool {
		return slices.Contains(listed, url) || slices.Contains(listed, strings.TrimSuffix(url, ".sources")+"-0.parquet")
	})
}

// tidy lets every grace period pass, in a bubble, and checks that nothing is then left over.
func (s *stream) tidy() {
	s.Helper()
	for range 3 {
		time.Sleep(7 * time.Hour)
		s.sync()
	}
	if p := s.sync(); p.Mode != plan.Idle || s.count("put ")+s.count("delete ") > 0 {
		s.Fatalf("a sync with nothing to do was %s (%s), and made %q", p.Mode, p.Reason, s.requests)
	}
	if strays := s.strays(); len(strays) > 0 {
		s.Fatalf("these have outlived their grace: %q", strays)
	}
	s.must(s.drift())
}
