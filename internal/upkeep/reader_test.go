package upkeep_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
)

// This file is a Delta reader that shares no code with the product.

type action struct {
	Add    *logged `json:"add,omitempty"    parquet:"add,optional"`
	Remove *logged `json:"remove,omitempty" parquet:"remove,optional"`
}

type logged struct {
	Path       string            `json:"path"                        parquet:"path,optional"`
	Partition  map[string]string `json:"partitionValues"             parquet:"partitionValues,optional"`
	Size       int64             `json:"size"                        parquet:"size,optional"`
	DataChange bool              `json:"dataChange"                  parquet:"dataChange,optional"`
	Stats      string            `json:"stats,omitempty"             parquet:"stats,optional"`
	Deleted    int64             `json:"deletionTimestamp,omitempty" parquet:"deletionTimestamp,optional"`
	Vector     *vector           `json:"deletionVector,omitempty"    parquet:"deletionVector,optional"`
}

type vector struct {
	StorageType string `json:"storageType"    parquet:"storageType,optional"`
	URL         string `json:"pathOrInlineDv" parquet:"pathOrInlineDv,optional"`
	Offset      int32  `json:"offset"         parquet:"offset,optional"`
	Size        int32  `json:"sizeInBytes"    parquet:"sizeInBytes,optional"`
	Cardinality int64  `json:"cardinality"    parquet:"cardinality,optional"`
}

type row struct {
	ID int64 `parquet:"id,optional"`
}

func (f *logged) is(other *logged) bool {
	return f.Path == other.Path && reflect.DeepEqual(f.Vector, other.Vector)
}

func (f *logged) url() string {
	path, _ := url.PathUnescape(f.Path)
	return root + "/" + path
}

type reader struct{ store *memstore.Store }

func logURL(version int64, suffix string) string {
	return fmt.Sprintf("%s/_delta_log/%020d.%s", root, version, suffix)
}

func (r reader) get(url string) ([]byte, error) {
	entry, ok := r.store.Entry(url)
	if !ok {
		return nil, fmt.Errorf("%s is missing", url)
	}
	return entry.Body, nil
}

func (r reader) list(prefix string) (urls []string) {
	for info := range r.store.List(context.Background(), storage.Query{Prefix: prefix}) {
		urls = append(urls, info.URL)
	}
	return urls
}

// decoded has what each content was read as, by its MD5. The same files are read thousands of times.
var decoded sync.Map

func decode[T action | row](r reader, url string) ([]T, error) {
	entry, ok := r.store.Entry(url)
	if !ok {
		return nil, fmt.Errorf("%s is missing", url)
	}
	if known, ok := decoded.Load(entry.ETag); ok {
		return known.([]T), nil
	}
	var items []T
	var err error
	if strings.HasSuffix(url, ".json") {
		lines := strings.ReplaceAll(strings.TrimSpace(string(entry.Body)), "\n", ",")
		err = json.Unmarshal([]byte("["+lines+"]"), &items)
	} else {
		items, err = parquet.Read[T](bytes.NewReader(entry.Body), entry.Size)
	}
	if err == nil {
		decoded.Store(entry.ETag, items)
	}
	return items, err
}

// actions returns those of the newest checkpoint up to a version, and of the commits since.
func (r reader) actions(version int64) ([]action, error) {
	if version < 0 {
		return nil, nil
	}
	if _, ok := r.store.Entry(logURL(version, "checkpoint.parquet")); ok {
		return decode[action](r, logURL(version, "checkpoint.parquet"))
	}
	commit, err := decode[action](r, logURL(version, "json"))
	if err != nil {
		return nil, err
	}
	earlier, err := r.actions(version - 1)
	return slices.Concat(earlier, commit), err
}

func (r reader) files(version int64) (files []*logged, _ error) {
	actions, err := r.actions(version)
	for _, a := range actions {
		if a.Add != nil {
			files = append(files, a.Add)
		}
		if a.Remove != nil {
			files = slices.DeleteFunc(files, a.Remove.is)
		}
	}
	return files, err
}

// ids returns all rows of a file, and the positions of the deleted ones.
func (r reader) ids(f *logged) (ids []int64, deleted *roaring64.Bitmap, _ error) {
	rows, err := decode[row](r, f.url())
	for _, row := range rows {
		ids = append(ids, row.ID)
	}
	deleted = roaring64.New()
	if err != nil || f.Vector == nil {
		return ids, deleted, err
	}
	file, err := r.get(f.Vector.URL)
	if err != nil {
		return nil, nil, err
	}
	const sizeAndMagic = 8
	return ids, deleted, deleted.UnmarshalBinary(file[f.Vector.Offset+sizeAndMagic:])
}

// rows returns a version's ids, sorted. As with a filter, those outside their file's bounds or partition are not found.
func (r reader) rows(version int64) (found []int64, _ error) {
	files, err := r.files(version)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		ids, deleted, err := r.ids(f)
		if err != nil {
			return nil, err
		}
		var stats struct{ MinValues, MaxValues row }
		if err := json.Unmarshal([]byte(f.Stats), &stats); err != nil {
			return nil, fmt.Errorf("the statistics of %s: %w", f.Path, err)
		}
		for position, id := range ids {
			inBounds := stats.MinValues.ID <= id && id <= stats.MaxValues.ID && f.Partition["p"] == partitionOf(id)
			if inBounds && !deleted.ContainsInt(position) {
				found = append(found, id)
			}
		}
	}
	slices.Sort(found)
	return found, nil
}

// listed returns the ids in the files that the manifests under a folder name, sorted.
func (r reader) listed(folder string) (ids []int64, _ error) {
	for _, manifest := range r.list(folder) {
		if !strings.HasSuffix(manifest, "/manifest") {
			continue
		}
		text, _ := r.get(manifest)
		for line := range strings.Lines(string(text)) {
			rows, err := decode[row](r, strings.TrimSpace(line))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", manifest, err)
			}
			for _, row := range rows {
				ids = append(ids, row.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids, nil
}
