package manifest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/manifest"
	"github.com/deltasync/deltasync/storage"
)

func Example() {
	ctx := context.Background()
	store := memstore.New() // Or storage.Local{}, or storage.NewS3(...).
	tree := manifest.Tree{Store: store, Table: "s3://lake/orders", URL: "s3://lake/orders/" + manifest.Folder}

	path := manifest.Path(manifest.PartitionName([]string{"city"}, []string{"a/b"}))
	if err := tree.Write(ctx, path, "", []deltalog.File{{Path: "2.parquet"}, {Path: "1.parquet"}}); err != nil {
		log.Fatal(err)
	}
	body, _, err := storage.ReadAll(ctx, store, tree.URL+"/"+path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s:\n%s", path, body)
	// Output:
	// city=a%2Fb/manifest:
	// s3://lake/orders/1.parquet
	// s3://lake/orders/2.parquet
}

func TestPartitionNamesAreSparks(t *testing.T) {
	for value, want := range map[string]string{
		"":                    "K%3D=__HIVE_DEFAULT_PARTITION__",
		"a b+é}~":             "K%3D=a b+é}~",
		"2024-01-02 03:04:05": "K%3D=2024-01-02 03%3A04%3A05",
		`"#%'*/:=?\{[]^`:      "K%3D=%22%23%25%27%2A%2F%3A%3D%3F%5C%7B%5B%5D%5E",
		"../\n\x7f":           "K%3D=..%2F%0A%7F",
	} {
		if got := manifest.PartitionName([]string{"K="}, []string{value}); got != want {
			t.Errorf("value %q: got %s, want %s", value, got, want)
		}
	}
	if got := manifest.Path(manifest.PartitionName(nil, nil)); got != "manifest" {
		t.Errorf("an unpartitioned table's manifest is at %q", got)
	}
}

func newTree() manifest.Tree {
	return manifest.Tree{Store: memstore.New(), Table: "s3://m/t", URL: "s3://m/t/" + manifest.Folder}
}

func files(paths ...string) (files []deltalog.File) {
	for _, path := range paths {
		files = append(files, deltalog.File{Path: path})
	}
	return files
}

func read(t *testing.T, tree manifest.Tree) *manifest.Manifest {
	t.Helper()
	m, err := tree.Read(t.Context(), "manifest")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestLinesAreSortedAsURLs(t *testing.T) {
	tree, listed := newTree(), files("s3://z/clone.parquet", "b %20.parquet", "s3://a/clone.parquet")
	if err := tree.Write(t.Context(), "manifest", "", listed); err != nil {
		t.Fatal(err)
	}
	m := read(t, tree)
	want := []string{"s3://a/clone.parquet", "b %20.parquet", "s3://z/clone.parquet"}
	if diff := cmp.Diff(want, m.Paths); diff != "" {
		t.Error(diff)
	}
	if !m.Stamped || !tree.Matches(m.ETag, listed) || tree.Matches(m.ETag, listed[1:]) {
		t.Errorf("stamped: %v; its ETag should match its own files and no others", m.Stamped)
	}
}

func TestOtherWritersManifests(t *testing.T) {
	for name, tc := range map[string]struct {
		body           string
		missing, extra int
	}{
		"in another order, with CRLF": {body: "s3://m/t/b\r\ns3://m/t/a"},
		"a file twice":                {body: "s3://m/t/a\ns3://m/t/a\ns3://m/t/b\n", extra: 1},
		"s3a":                         {body: "s3a://m/t/a\ns3://m/t/b\n", missing: 1, extra: 1},
		"a relative path":             {body: "a\ns3://m/t/b\n", missing: 1, extra: 1},
		"a blank line":                {body: "s3://m/t/a\n\ns3://m/t/b\n", extra: 1},
		"empty":                       {missing: 2},
	} {
		t.Run(name, func(t *testing.T) {
			tree := newTree()
			_, err := tree.Store.Put(t.Context(), tree.URL+"/manifest", []byte(tc.body), storage.PutOptions{})
			if err != nil {
				t.Fatal(err)
			}
			m := read(t, tree)
			if missing, extra := m.Compare(files("a", "b")); missing != tc.missing || extra != tc.extra || m.Stamped {
				t.Errorf("missing %d, extra %d, stamped %v; want %d, %d, false", missing, extra, m.Stamped, tc.missing,
					tc.extra)
			}
		})
	}
}

func TestAStalledWriterIsFencedOff(t *testing.T) {
	ctx, tree := t.Context(), newTree()
	if err := tree.Write(ctx, "manifest", "", files("v1")); err != nil {
		t.Fatal(err)
	}
	stale := read(t, tree).ETag
	if err := tree.Write(ctx, "manifest", stale, files("v3")); err != nil {
		t.Fatal(err)
	}
	for name, err := range map[string]error{
		"create": tree.Write(ctx, "manifest", "", files("v2")),
		"update": tree.Write(ctx, "manifest", stale, files("v2")),
		"delete": tree.Delete(ctx, map[string]string{"manifest": stale}),
	} {
		if !errors.Is(err, storage.ErrConflict) {
			t.Errorf("a late %s gave %v", name, err)
		}
	}
	if err := tree.Write(ctx, "manifest", stale, files("v3")); err != nil {
		t.Errorf("the retry of a write that took effect gave %v", err)
	}
	if got := read(t, tree).Paths; !slices.Equal(got, []string{"v3"}) {
		t.Errorf("the manifest lists %q", got)
	}
}

func TestListHasStraysButNothingHidden(t *testing.T) {
	tree := newTree()
	for _, url := range []string{
		tree.URL + "/a=1/", tree.URL + "/a=1/manifest", tree.URL + "/a=1/notes.txt", tree.URL + "/_README",
		tree.URL + "_old/manifest",
	} {
		if _, err := tree.Store.Put(t.Context(), url, nil, storage.PutOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	etags, err := tree.List(t.Context())
	got := slices.Sorted(maps.Keys(etags))
	if err != nil || !slices.Equal(got, []string{"a=1/manifest", "a=1/notes.txt"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
