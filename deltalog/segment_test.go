package deltalog_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
)

func TestTheListingDecidesWhateverTheHintSays(t *testing.T) {
	for name, hint := range map[string]string{
		"right":               `{"version":6,"size":8}`,
		"empty":               ``,
		"cut short":           `{"version":`,
		"behind":              `{"version":3}`,
		"no such checkpoint":  `{"version":7}`,
		"beyond the log":      `{"version":900}`,
		"negative":            `{"version":-4}`,
		"wrong size or parts": `{"version":6,"size":99999,"parts":4}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, partitioned("string"))
			for _, version := range []int64{3, 6} {
				f.grow(version)
				f.Checkpoint(deltatest.Classic)
			}
			f.grow(8)
			f.CleanUp(3)
			f.Put(f.URL("_last_checkpoint"), []byte(hint))
			equal(t, "checkpoint", f.checkModel(deltalog.Latest).Checkpoint, 6)
			equal(t, "checkpoint for an older version", f.checkModel(5).Checkpoint, 3)
		})
	}
}

func TestTheHintSavesListingALongLog(t *testing.T) {
	f := create(t, partitioned("string"))
	for range 2500 {
		f.Commit()
	}
	f.Checkpoint(deltatest.Classic)
	f.grow(2502)
	f.checkModel(deltalog.Latest)
	if f.spy.listed > 10 {
		t.Errorf("a snapshot listed %d entries", f.spy.listed)
	}
	f.spy.reset()
	mark, err := f.Newest(t.Context())
	if err != nil || mark.Version != 2502 || f.spy.listed > 1010 {
		t.Errorf("Newest gave %d, %v after listing %d entries", mark.Version, err, f.spy.listed)
	}
}

func TestAnIncompleteCheckpointIsPassedOver(t *testing.T) {
	for part := range 3 {
		t.Run(fmt.Sprintf("without part %d", part+1), func(t *testing.T) {
			f := create(t, partitioned("string"))
			f.grow(2)
			f.Checkpoint(deltatest.Classic)
			f.CleanUp(2)
			f.grow(5)
			f.Delete(f.Checkpoint(deltatest.MultiPart)[part])
			s := f.checkModel(deltalog.Latest)
			equal(t, "checkpoint", s.Checkpoint, 2)
			equal(t, "warnings", s.Warnings, nil)
		})
	}
}

func TestOtherFilesInTheLogAreIgnored(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(2)
	for _, name := range []string{
		"00000000000000000003.crc", "00000000000000000003.json.tmp", ".00000000000000000003.json.crc", "3.json",
		"_staged_commits/00000000000000000003.a1.json", "00000000000000000003.json/x", "99999999999999999999.json",
		"00000000000000000002.checkpoint.0000000001.0000000000.parquet", "00000000000000000002 copy.json",
	} {
		f.Put(f.URL(name), []byte("junk"))
	}
	equal(t, "warnings", f.checkModel(deltalog.Latest).Warnings, nil)
}

func TestAGapIsNeverSteppedOver(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(5)
	from := f.snapshot(1, 0)
	f.Delete(f.CommitURL(3))

	mentions(t, f.failure(deltalog.Latest), "gap", "00000000000000000003.json", "restore")
	_, err := f.Snapshot(t.Context(), deltalog.Latest, 0)
	mentions(t, err, "gap")
	_, err = f.Tail(t.Context(), from.Mark)
	if mentions(t, err, "gap", "00000000000000000003.json"); errors.Is(err, deltalog.ErrDiverged) {
		t.Errorf("a gap is reported as divergence: %v", err)
	}
	f.checkModel(2)

	f.Checkpoint(deltatest.Classic)
	f.checkModel(deltalog.Latest)
}

func TestACompactedLogStandsInForMissingCommits(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(3)
	f.Commit(remove("f1", "0"), remove("f3", "2"))
	f.grow(6)
	compacted := f.Compact(2, 5)
	f.checkModel(deltalog.Latest)
	equal(t, "reads of it while the commits are there", f.spy.count(compacted), 0)

	f.Delete(f.CommitURL(4))
	f.checkModel(deltalog.Latest)
	f.checkModel(3)

	f.Delete(f.CommitURL(5), f.CommitURL(6))
	tail, err := f.Tail(t.Context(), f.checkModel(5).Mark)
	if err != nil || tail.Newest.Version != 5 {
		t.Errorf("Tail from a compacted log gave %v, %v", tail, err)
	}
}

func TestVersionsThatCannotBeHad(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(5)
	f.Checkpoint(deltatest.Classic)
	f.CleanUp(3)
	for name, version := range map[string]int64{"negative": -2, "cleaned up": 1, "before the checkpoint": 4, "yet to come": 6} {
		if err := f.failure(version); !errors.Is(err, deltalog.ErrNoSuchVersion) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestACheckpointAloneIsATable(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(2)
	url := f.Checkpoint(deltatest.Classic)[0]
	f.Delete(f.CommitURL(0), f.CommitURL(1), f.CommitURL(2))
	s := f.checkModel(deltalog.Latest)
	equal(t, "marked file", f.URL(s.File), url)

	f.grow(3)
	changes, err := f.changes(s.Head)
	if err != nil || len(changes.Files) != 1 {
		t.Errorf("got %v, %v", changes, err)
	}
}

func TestNotATable(t *testing.T) {
	log := deltalog.New(memstore.New(), root)
	_, latest := log.Snapshot(t.Context(), deltalog.Latest, 0)
	_, pinned := log.Snapshot(t.Context(), 3, 0)
	_, newest := log.Newest(t.Context())
	_, history := log.History(t.Context(), 1)
	for _, err := range []error{latest, pinned, newest, history} {
		if !errors.Is(err, deltalog.ErrNotATable) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCommitsAsPeopleSaveThem(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"byte order mark":  func(s string) string { return "\xef\xbb\xbf" + s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"blank lines":      func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \t\n\n") },
		"no final newline": strings.TrimSpace,
		"spaces":           func(s string) string { return strings.ReplaceAll(s, `":{`, `" : { `) },
		"escaped keys":     func(s string) string { return strings.ReplaceAll(s, `"path"`, `"p\u0061th"`) },
		"null actions": func(s string) string {
			return strings.ReplaceAll(s, `{"add":`, `{"remove":null,"protocol":null,"add":`)
		},
		"unknown actions and fields": func(s string) string {
			return `{"next":{"add":{"path":"x"}}}` + "\n" + `{"commitInfo":[1,-2.5e+3]}` + "\n" +
				strings.ReplaceAll(s, `{"path"`, `{"tags":{"path":[true,null,{}]},"path"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, partitioned("string"), add("a", "x"), add("b", "y"))
			f.Put(f.CommitURL(0), []byte(save(string(f.Get(f.CommitURL(0))))))
			f.checkModel(deltalog.Latest)
		})
	}
}

func TestDamagedCommits(t *testing.T) {
	for name, text := range map[string]string{
		"zeros":                  "\x00\x00\x00",
		"not an object":          "[]",
		"null":                   "null",
		"text after the action":  `{"add":{"path":"a"}} x`,
		"no path":                `{"add":{"size":1}}`,
		"path that is not UTF-8": "{\"add\":{\"path\":\"\xff\"}}",
		"size that is no number": `{"add":{"path":"a","size":"big"}}`,
		"vector with no place":   `{"add":{"path":"a","deletionVector":{"cardinality":3}}}`,
		"bad escape in stats":    `{"add":{"path":"a","stats":"\x"}}`,
		"comma too many":         `{"txn":{"version":1,}}`,
		"protocol of no version": `{"protocol":{}}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, partitioned("string"))
			from := f.snapshot(0, 0)
			f.grow(2)
			f.Put(f.CommitURL(1), []byte(text))
			mentions(t, f.failure(deltalog.Latest), "00000000000000000001.json is damaged", "restore")
			_, err := f.changes(from.Head)
			mentions(t, err, "00000000000000000001.json is damaged", "restore")
		})
	}
}

func TestACommitCutInsideALineIsAnError(t *testing.T) {
	f := create(t, partitioned("string"))
	url := f.CommitURL(f.Commit(add("a b", "é"), remove("b", "")))
	whole := f.Get(url)
	for n := 1; n < len(whole); n++ {
		if !bytes.Contains(whole[n-1:n+1], []byte("\n")) {
			f.Put(url, whole[:n])
			mentions(t, f.failure(deltalog.Latest), "is damaged")
		}
	}
}

func TestAFailedRequestIsNeitherDamageNorAbsence(t *testing.T) {
	denied := errors.New("access denied")
	for _, layout := range deltatest.Layouts {
		t.Run(string(layout), func(t *testing.T) {
			f := create(t, partitioned("string"))
			f.grow(3)
			f.Checkpoint(layout)
			f.grow(5)
			f.checkModel(deltalog.Latest)
			for _, failing := range f.spy.requests {
				f.spy.fail = func(request string) error { return map[string]error{failing: denied}[request] }
				if err := f.failure(deltalog.Latest); !errors.Is(err, denied) || strings.Contains(err.Error(), "damaged") {
					t.Errorf("%s: got %v", failing, err)
				}
			}
		})
	}
}

func TestTheHeadAloneReadsNoFileActions(t *testing.T) {
	f := create(t, partitioned("string"))
	f.grow(3)
	f.Checkpoint(deltatest.V2Parquet)
	equal(t, "partitions", f.snapshot(deltalog.Latest, 0).Partitions, nil)
	equal(t, "reads of sidecars", f.spy.count("_sidecars"), 0)

	f.Commit(deltatest.Redefine(partitioned("long")))
	f.spy.reset()
	equal(t, "type", f.snapshot(deltalog.Latest, 0).Schema.Partition[0].Type.Kind, deltalog.Long)
	equal(t, "reads of the checkpoint", f.spy.count(".checkpoint."), 0)
}
