package deltalog_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

// checkpointed has every kind of row in a checkpoint at version 2, and a commit after it.
func checkpointed(t deltatest.T, layout deltatest.Layout, options ...parquet.WriterOption) (*fixture, []string) {
	d := partitioned("string")
	d.Features, d.Configuration = []string{"deletionVectors", "v2Checkpoint"}, map[string]string{"k": "v"}
	thinned := file("thinned", "y")
	thinned.Vector = &deltalog.DeletionVector{StorageType: "i", PathOrInlineDv: "abc", SizeInBytes: 3, Cardinality: 2}
	f := create(t, d, add("a", "x"), add("b", ""), add("gone", "x"), deltatest.Add(thinned))
	f.Commit(add("c", "x"), add("d", "z"))
	f.Commit(remove("gone", "x"))
	urls := f.Checkpoint(layout, options...)
	f.Commit(remove("d", "z"), add("e", "y"))
	return f, urls
}

func TestADamagedCheckpointIsPassedOverOrAnError(t *testing.T) {
	for _, layout := range deltatest.Layouts {
		for name, harm := range map[string]func(*fixture, string){
			"emptied":   func(f *fixture, url string) { f.Put(url, nil) },
			"cut short": func(f *fixture, url string) { f.Put(url, f.Get(url)[:90]) },
			"padded":    func(f *fixture, url string) { f.Put(url, append([]byte("junk"), f.Get(url)...)) },
		} {
			t.Run(string(layout)+" "+name, func(t *testing.T) {
				f, urls := checkpointed(t, layout)
				url := urls[len(urls)-1]
				harm(f, url)
				f.checkPacked(deltalog.Latest)
				s := f.checkModel(deltalog.Latest)
				equal(t, "checkpoint", s.Checkpoint, -1)
				if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0], strings.TrimPrefix(url, root+"/")) {
					t.Errorf("got the warnings %q", s.Warnings)
				}
				f.CleanUp(2)
				mentions(t, f.failure(deltalog.Latest), strings.TrimPrefix(url, root+"/")+" is damaged", "restore")
			})
		}
	}
}

func TestFallingBackStopsAtTheNextSoundCheckpoint(t *testing.T) {
	f, _ := checkpointed(t, deltatest.Classic)
	f.CleanUp(2)
	f.Delete(f.Checkpoint(deltatest.V2JSON)[1])
	f.Commit(remove("a", "x"))
	f.Put(f.Checkpoint(deltatest.Classic)[0], []byte("PAR1"))
	f.Commit(add("a", "y"))
	s := f.checkModel(deltalog.Latest)
	equal(t, "checkpoint", s.Checkpoint, 2)
	equal(t, "number of warnings", len(s.Warnings), 2)
	equal(t, "reads of the last commit", f.spy.count(f.CommitURL(5)), 1)
}

func TestACheckpointThatIsWellFormedButWrong(t *testing.T) {
	edit := func(f *fixture, url, old, text string) {
		f.Put(url, bytes.Replace(f.Get(url), []byte(old), []byte(text), 1))
	}
	for name, harm := range map[string]func(*fixture, string){
		"of another version":    func(f *fixture, url string) { edit(f, url, `"version":2`, `"version":1`) },
		"no checkpointMetadata": func(f *fixture, url string) { edit(f, url, "checkpointMetadata", "x") },
		"no metadata":           func(f *fixture, url string) { edit(f, url, "metaData", "x") },
		"no protocol":           func(f *fixture, url string) { edit(f, url, "protocol", "x") },
		"wrong sidecar size":    func(f *fixture, url string) { edit(f, url, `"sizeInBytes":`, `"sizeInBytes":1`) },
		"fewer files than it says": func(f *fixture, url string) {
			edit(f, url, `"version":2`, `"version":2,"tags":{"numOfAddFiles":"5"}`)
			edit(f, url, `"sidecar"`, `"x"`)
		},
		"fewer files than the hint says": func(f *fixture, url string) {
			f.Put(f.URL("_last_checkpoint"), []byte(`{"version":2,"numOfAddFiles":5}`))
			edit(f, url, `"sidecar"`, `"x"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, urls := checkpointed(t, deltatest.V2JSON)
			harm(f, urls[0])
			equal(t, "number of warnings", len(f.checkModel(deltalog.Latest).Warnings), 1)
		})
	}
}

// Pages have checksums here, and the headers and the footer never do.
func TestACheckpointDamagedAnywhere(t *testing.T) {
	for _, version := range []int{1, 2} {
		t.Run(fmt.Sprint("page version ", version), func(t *testing.T) {
			t.Parallel()
			f, urls := checkpointed(t, deltatest.Classic, parquet.DataPageVersion(version))
			whole, want, noticed := f.Get(urls[0]), f.model(3), 0
			for i := version; i < len(whole); i += 7 {
				harmed := slices.Clone(whole)
				harmed[i] ^= []byte{1, 2, 0x10, 0x80, 0xff}[i%5]
				f.Put(urls[0], harmed)
				s := f.snapshot(deltalog.Latest, everything)
				if got := describe(s); !slices.Equal(got, want) {
					t.Errorf("byte %d of %d: got %q", i, len(whole), got)
				}
				noticed += len(s.Warnings)
			}
			if tried := len(whole) / 7; noticed < tried/4 {
				t.Errorf("only %d of %d faults were noticed, so the checkpoint is hardly read", noticed, tried)
			}
		})
	}
}

func TestAFileListedTwiceCountsOnce(t *testing.T) {
	f := create(t, partitioned("string"), add("a", "x"), add(root+"/a", "x"), add("b", "x"))
	f.Checkpoint(deltatest.Classic)
	equal(t, "files", layout(f.snapshot(deltalog.Latest, deltalog.Files)), []string{"x: a b"})
}

func TestAnUnsupportedCheckpointIsRefusedWithoutItsSidecars(t *testing.T) {
	d := partitioned("string")
	d.Features = []string{"v2Checkpoint", "timeCrystals"}
	f := create(t, d, add("a", "x"))
	f.Delete(append(f.Checkpoint(deltatest.V2Parquet)[1:], f.CommitURL(0))...)
	refusal, ok := errors.AsType[*deltalog.UnsupportedError](f.failure(deltalog.Latest))
	if !ok || !strings.Contains(refusal.Reason, "timeCrystals") || refusal.Head.Metadata.ID == "" {
		t.Errorf("got %+v", refusal)
	}
}

func TestASmallCheckpointTakesOneRequest(t *testing.T) {
	f, _ := checkpointed(t, deltatest.Classic)
	f.checkModel(deltalog.Latest)
	equal(t, "requests", f.spy.count(".checkpoint."), 1)
}

func TestCommitsAreFetchedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := create(t, partitioned("string"))
		f.grow(60)
		f.spy.latency = time.Second
		start := time.Now()
		f.checkModel(deltalog.Latest)
		equal(t, "round trips: hint, listing and two of commits", time.Since(start), 4*time.Second)
	})
}

func TestPartsAndRowGroupsAreFetchedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var adds []deltatest.Action
		for i := range 15_000 {
			adds = append(adds, add(fmt.Sprintf("%x%x", sha256.Sum256([]byte{byte(i), byte(i >> 8)}), sha256.Sum256(fmt.Append(nil, i))), "x"))
		}
		f := create(t, partitioned("string"), adds...)
		f.Checkpoint(deltatest.MultiPart, parquet.MaxRowsPerRowGroup(2000))
		f.spy.latency = time.Second
		start := time.Now()
		equal(t, "files", len(f.snapshot(deltalog.Latest, deltalog.Files).Partitions[0].Files), len(adds))
		equal(t, "round trips: hint, listing, footers, heads and files", time.Since(start), 5*time.Second)
	})
}

func TestAPanicWhileReadingIsAnError(t *testing.T) {
	f, urls := checkpointed(t, deltatest.Classic)
	for _, url := range []string{urls[0], f.CommitURL(3)} {
		f.spy.fail = func(request string) error {
			if strings.HasSuffix(request, url) {
				panic("out of order")
			}
			return nil
		}
		mentions(t, f.failure(deltalog.Latest), "panic: out of order")
	}
}
