package storage_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/storage"
)

// TestMain doubles as the other process in the tests that need one.
func TestMain(m *testing.M) {
	role, url := os.Getenv("STORAGE_TEST_ROLE"), os.Getenv("STORAGE_TEST_URL")
	if role == "" {
		os.Exit(m.Run())
	}
	if err := playRole(role, url); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func playRole(role, url string) error {
	ctx, store := context.Background(), storage.Local{}
	if role == "upload" {
		return store.Upload(ctx, url, func(io.Writer) error {
			fmt.Println("started")
			time.Sleep(time.Minute)
			return nil
		})
	}
	for i := 0; i < 200 || role == "count for ever"; i++ {
		if err := increment(ctx, store, url); err != nil {
			return err
		}
		if i == 0 {
			fmt.Println("started")
		}
	}
	return nil
}

func (f fixture) start(role, name string) *exec.Cmd {
	child := exec.CommandContext(f.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), "STORAGE_TEST_ROLE="+role,
		"STORAGE_TEST_URL="+f.url(name)), os.Stderr
	out, err := child.StdoutPipe()
	check(f, err)
	check(f, child.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	check(f, err)
	return child
}

func (f fixture) kill(child *exec.Cmd) {
	check(f, child.Process.Kill())
	if child.Wait() == nil {
		f.Error("the child ended by itself")
	}
}

// wantOnDisk checks every file and folder, the hidden ones too.
func (f fixture) wantOnDisk(want ...string) {
	f.Helper()
	var got []string
	check(f, fs.WalkDir(os.DirFS(storage.Key(f.root)), ".", func(path string, _ fs.DirEntry, err error) error {
		got = append(got, path)
		return err
	}))
	if !slices.Equal(got[1:], want) {
		f.Errorf("on disk: %q, want %q", got[1:], want)
	}
}

func TestLocalConditionsHoldAcrossProcesses(t *testing.T) {
	f := local(t)
	f.put("counter", "0")
	for _, child := range []*exec.Cmd{
		f.start("count", "counter"), f.start("count", "counter"), f.start("count", "counter"),
	} {
		check(t, child.Wait())
	}
	f.wantContent("counter", "600")
	f.wantOnDisk("counter")
}

func TestLocalSurvivesKilledWriters(t *testing.T) {
	f := local(t)
	f.put("_deltasync/counter", "0")
	for range 5 {
		f.kill(f.start("count for ever", "_deltasync/counter"))
		check(t, increment(t.Context(), f.store, f.url("_deltasync/counter")))
	}
	f.kill(f.start("upload", "_deltasync/copies/a"))
	f.wantList(storage.Query{}, "_deltasync/counter")
	check(t, f.store.AbortUploads(t.Context(), f.url("_deltasync/")))
	f.wantOnDisk("_deltasync", "_deltasync/counter")
}

func TestLocalETagNeverRepeats(t *testing.T) {
	f, seen := local(t), map[string]bool{}
	for range 500 {
		etag := f.put("a", "same")
		if seen[etag] {
			t.Fatalf("ETag %s came round again", etag)
		}
		seen[etag] = true
	}
}

func TestLocalDeletePrunesOnlyOutputFolders(t *testing.T) {
	f := local(t)
	remove := func(name string) { check(t, f.store.Delete(t.Context(), []storage.Info{{URL: f.url(name)}})) }
	f.put("t/_symlink_format_manifest/a=1/b=1/manifest", "")
	f.put("t/_symlink_format_manifest/a=2/manifest", "")
	remove("t/_symlink_format_manifest/a=1/b=1/manifest")
	f.wantOnDisk("t", "t/_symlink_format_manifest", "t/_symlink_format_manifest/a=2",
		"t/_symlink_format_manifest/a=2/manifest")
	remove("t/_symlink_format_manifest/a=2/manifest")
	f.wantOnDisk("t")
}

func TestLocalPutRacesWithPruning(t *testing.T) {
	f := local(t)
	var group errgroup.Group
	for i := range 4 {
		group.Go(func() error {
			url := f.url("_deltasync/a/b/" + strconv.Itoa(i))
			for range 200 {
				etag, err := f.store.Put(t.Context(), url, nil, storage.PutOptions{IfAbsent: true})
				err = errors.Join(err, f.store.Delete(t.Context(), []storage.Info{{URL: url, ETag: etag}}))
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, group.Wait())
	f.wantList(storage.Query{})
}

func TestLocalFollowsLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("making links takes a privilege")
	}
	f, elsewhere := local(t), local(t)
	elsewhere.put("_delta_log/0.json", "{}")
	f.put("lake/real", "x")
	for name, target := range map[string]string{
		"lake/table": storage.Key(elsewhere.root), "lake/file": "real",
		"lake/broken": "nowhere", "lake/up": "..", "lake/self": "self",
	} {
		check(t, os.Symlink(target, storage.Key(f.url(name))))
	}
	f.wantList(storage.Query{}, "lake/file", "lake/real", "lake/table/_delta_log/0.json")
	f.wantList(storage.Query{Prefix: "lake/", Shallow: true}, "lake/file", "lake/real", "lake/table/")
	_, err := f.store.Put(t.Context(), f.url("lake/broken/a"), nil, storage.PutOptions{})
	f.wantFailure(err, "broken link")
}

func TestLocalFileInTheWay(t *testing.T) {
	f := local(t)
	f.put("a/file", "kept")
	for _, name := range []string{"a", "a/file/below"} {
		_, err := f.store.Put(t.Context(), f.url(name), nil, storage.PutOptions{})
		f.wantFailure(err, filepath.FromSlash(name))
	}
	f.wantOnDisk("a", "a/file")
}

// BenchmarkLocalPut writes manifests as a first sync does, beside the bare work.
func BenchmarkLocalPut(b *testing.B) {
	manifest := noise(14 << 10)
	for name, write := range map[string]func(url string) error{
		"Put": func(url string) error {
			_, err := storage.Local{}.Put(b.Context(), url, manifest, storage.PutOptions{IfAbsent: true, Stamp: "1"})
			return err
		},
		"os.WriteFile": func(url string) error {
			return errors.Join(
				os.MkdirAll(filepath.Dir(storage.Key(url)), 0o777), os.WriteFile(storage.Key(url), manifest, 0o666),
			)
		},
	} {
		b.Run(name, func(b *testing.B) {
			root, err := storage.ParseURL(b.TempDir())
			check(b, err)
			var next atomic.Int64
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := write(fmt.Sprintf("%s/day=%d/manifest", root, next.Add(1))); err != nil {
						b.Error(err)
					}
				}
			})
			b.StopTimer()
		})
	}
}

func TestLocalDeleteOfWhatIsNoObject(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/folder", 0o777))
	check(t, os.WriteFile(dir+"/file", nil, 0o666))
	var objects []storage.Info
	for _, name := range []string{"folder", "absent", "absent/a", "file/a", "file"} {
		objects = append(objects, storage.Info{URL: "file://" + dir + "/" + name})
	}
	check(t, storage.Local{}.Delete(t.Context(), objects))
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 || !left[0].IsDir() {
		t.Errorf("%v is left, with %v", left, err)
	}
}
