package iceberg_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	stdsync "sync"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"

	"github.com/deltasync/deltasync/storage"
)

// reader reads a table by the rules of Iceberg's specification, with none of the product's
// code. It skips whatever an engine would, so a wrong count or summary loses rows here too.
type reader struct {
	*testing.T
	store storage.Store
	// used collects the URLs that were read.
	used map[string]bool
}

type metadata struct {
	UUID         string `json:"table-uuid"`
	Location     string
	LastSequence int64 `json:"last-sequence-number"`
	LastUpdated  int64 `json:"last-updated-ms"`
	Current      int64 `json:"current-snapshot-id"`
	SchemaID     int   `json:"current-schema-id"`
	Properties   map[string]string
	Snapshots    []snapshot
	Schemas      []struct {
		ID     int `json:"schema-id"`
		Fields []struct {
			ID        int
			Name, Doc string
			Type      any
		}
	}
	Specs []struct{ Fields []struct{ Name string } } `json:"partition-specs"`
	Refs  map[string]struct {
		ID   int64 `json:"snapshot-id"`
		Type string
	}
	Log []struct {
		ID   int64 `json:"snapshot-id"`
		Time int64 `json:"timestamp-ms"`
	} `json:"snapshot-log"`
}

// metadataName is what Trino takes a metadata file's number from. It fails on any other name.
var metadataName = regexp.MustCompile(`/\d+-[-0-9a-fA-F]*\.metadata\.json$`)

type snapshot struct {
	ID       int64  `json:"snapshot-id"`
	Parent   *int64 `json:"parent-snapshot-id"`
	Sequence int64  `json:"sequence-number"`
	Time     int64  `json:"timestamp-ms"`
	SchemaID int    `json:"schema-id"`
	List     string `json:"manifest-list"`
	Summary  map[string]string
}

type record = map[string]any

func (r *reader) get(url string) []byte {
	r.Helper()
	r.used[url] = true
	content, _, err := storage.ReadAll(r.Context(), r.store, url)
	if err != nil {
		r.Fatal(err)
	}
	return content
}

func (r *reader) metadata(url string) *metadata {
	r.Helper()
	m := &metadata{}
	if err := json.Unmarshal(r.get(url), m); err != nil {
		r.Fatal(err)
	}
	main, hasMain := m.Refs["main"]
	if !metadataName.MatchString(url) || len(m.Log) != len(m.Snapshots) || m.Current >= 0 && (!hasMain || main.ID != m.Current) {
		r.Fatalf("%s is unsound: %s", url, r.get(url))
	}
	schemas := map[int]bool{}
	for _, schema := range m.Schemas {
		schemas[schema.ID] = true
	}
	for i, s := range m.Snapshots {
		inOrder := i == 0 || s.Time > m.Snapshots[i-1].Time && s.ID > m.Snapshots[i-1].ID
		tag := m.Refs[strconv.FormatInt(s.ID, 10)]
		isLogged := m.Log[i].ID == s.ID && m.Log[i].Time == s.Time // FOR TIMESTAMP AS OF goes by the log.
		if !inOrder || !isLogged || s.Time > m.LastUpdated || s.Sequence != s.ID+1 || !schemas[s.SchemaID] || tag.ID != s.ID {
			r.Fatalf("snapshot %d is unsound in %s", s.ID, r.get(url))
		}
	}
	return m
}

// decoded spares the tests decoding an unchanged file for every snapshot, by its content.
var decoded stdsync.Map

func once[T any](r *reader, content []byte, decode func() (T, error)) T {
	r.Helper()
	if value, ok := decoded.Load(string(content)); ok {
		return value.(T)
	}
	value, err := decode()
	if err != nil {
		r.Fatal(err)
	}
	decoded.Store(string(content), value)
	return value
}

func (r *reader) records(content []byte) []record {
	return once(r, content, func() (records []record, _ error) {
		in, err := ocf.NewReader(bytes.NewReader(content))
		for err == nil {
			var next any
			err = in.Decode(&next)
			if err == nil {
				records = append(records, next.(record))
			}
		}
		if err == io.EOF {
			err = nil
		}
		return records, err
	})
}

func (r *reader) sized(url, size any) []byte {
	r.Helper()
	content := r.get(url.(string))
	if int64(len(content)) != size.(int64) {
		r.Fatalf("%s has %d bytes, and is listed with %d", url, len(content), size)
	}
	return content
}

// entries returns a snapshot's data_file records, each with its sequence number.
func (r *reader) entries(s snapshot) (data, deletes []record) {
	r.Helper()
	for _, manifest := range r.records(r.get(s.List)) {
		if manifest["partitions"] == nil {
			r.Fatalf("Redshift would reject %v", manifest)
		}
		entries := r.records(r.sized(manifest["manifest_path"], manifest["manifest_length"]))
		r.checkCounts(manifest, entries)
		for _, entry := range entries {
			file := record{"sequence": entry["sequence_number"]}
			for key, value := range entry["data_file"].(record) {
				file[key] = value
			}
			switch {
			case entry["status"].(int32) == 2:
				r.checkHarmless(file["file_path"].(string))
			case !summaryAdmits(manifest, file):
			case manifest["content"].(int32) == 0:
				data = append(data, file)
			default:
				deletes = append(deletes, file)
			}
		}
	}
	if s.Summary["total-data-files"] != strconv.Itoa(len(data)) {
		r.Fatalf("snapshot %d has %d files, and the summary %v", s.ID, len(data), s.Summary)
	}
	return data, deletes
}

// checkHarmless takes a file that is listed as deleted, and that an engine's expiry would therefore delete.
func (r *reader) checkHarmless(url string) {
	r.Helper()
	_, _, err := storage.ReadAll(r.Context(), r.store, url)
	if !errors.Is(err, storage.ErrNotFound) || !strings.Contains(url, "/_deltasync/") {
		r.Fatalf("%s is listed as deleted", url)
	}
}

// checkCounts holds a line of a manifest list against its manifest. Engines skip entries and estimate rows by it.
func (r *reader) checkCounts(manifest record, entries []record) {
	r.Helper()
	for status, name := range []string{"existing", "added", "deleted"} {
		var files int32
		var rows int64
		for _, entry := range entries {
			if entry["status"] == int32(status) {
				files++
				rows += entry["data_file"].(record)["record_count"].(int64)
			}
		}
		if manifest[name+"_files_count"] != files || manifest[name+"_rows_count"] != rows {
			r.Fatalf("%d files with %d rows are %s, and the list says %v", files, rows, name, manifest)
		}
	}
}

// summaryAdmits is false where a filter on the file's own value of p would skip its manifest.
func summaryAdmits(manifest, file record) bool {
	value, partitioned := file["partition"].(record)["p"]
	if !partitioned {
		return true
	}
	summary := manifest["partitions"].([]any)[0].(record)
	if value == nil {
		return summary["contains_null"].(bool)
	}
	lower, _ := summary["lower_bound"].([]byte)
	upper, _ := summary["upper_bound"].([]byte)
	if f, isDouble := value.(float64); isDouble {
		double := func(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }
		return double(lower) <= f && f <= double(upper)
	}
	return summary["lower_bound"] != nil && string(lower) <= value.(string) && value.(string) <= string(upper)
}

type deleteRow struct {
	Path     string `parquet:"file_path"`
	Position int64  `parquet:"pos"`
}

func rowsOf[T any](r *reader, file record) []T {
	r.Helper()
	content := r.sized(file["file_path"], file["file_size_in_bytes"])
	rows := once(r, content, func() ([]T, error) { return parquet.Read[T](bytes.NewReader(content), int64(len(content))) })
	if int64(len(rows)) != file["record_count"].(int64) {
		r.Fatalf("%s has %d rows, and is listed with %d", file["file_path"], len(rows), file["record_count"])
	}
	return rows
}

// rows returns each row's id and partition.
func (r *reader) rows(s snapshot) (rows []string) {
	r.Helper()
	data, deletes := r.entries(s)
	byBound := map[any][]record{}
	for _, d := range deletes {
		if !reflect.DeepEqual(d["lower_bounds"], d["upper_bounds"]) {
			r.Fatalf("engines would open %s for other data files too", d["file_path"])
		}
		bound := string(d["lower_bounds"].([]any)[0].(record)["value"].([]byte))
		byBound[bound] = append(byBound[bound], d)
	}
	for _, file := range data {
		gone := map[int64]bool{}
		for _, d := range byBound[file["file_path"]] {
			applies := d["sequence"].(int64) >= file["sequence"].(int64) && d["sequence"].(int64) > 0
			if !applies || !reflect.DeepEqual(d["partition"], file["partition"]) {
				continue
			}
			for _, row := range rowsOf[deleteRow](r, d) {
				gone[row.Position] = row.Path == file["file_path"]
			}
		}
		var p string
		for _, value := range file["partition"].(record) {
			p, _ = value.(string)
		}
		for i, row := range rowsOf[idRow](r, file) {
			if !gone[int64(i)] {
				rows = append(rows, fmt.Sprint(row.ID, " ", p))
			}
		}
	}
	slices.Sort(rows)
	return rows
}
