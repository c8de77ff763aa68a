package plain_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

// The tables, and what Trino makes of each, are those of e2e/stored_types/tables.py.
func TestFilesThatDisagreeWithTheirLog(t *testing.T) {
	answers, err := filepath.Glob("testdata/tables/*.json")
	if err != nil || len(answers) == 0 {
		t.Fatalf("no tables: %v", err)
	}
	for _, answer := range answers {
		for name := range readers {
			t.Run(filepath.Base(answer)+" for "+name, func(t *testing.T) { checkTable(t, answer, name) })
		}
	}
}

func checkTable(t *testing.T, answerPath, reader string) {
	data, err := os.ReadFile(answerPath)
	check(t, err)
	var answer map[string]json.RawMessage
	check(t, json.Unmarshal(data, &answer))
	isRight, fits := string(answer[reader]) == `"right"`, string(answer["rows"]) != "null"

	url, err := storage.ParseURL(strings.TrimSuffix(answerPath, ".json"))
	check(t, err)
	log := deltalog.New(storage.Local{}, url)
	snapshot, err := log.Snapshot(t.Context(), deltalog.Latest, deltalog.Sizes|deltalog.RowCounts)
	check(t, err)
	f := snapshot.Partitions[0].Files[0]
	copier := plain.NewFor(readers[reader], storage.Local{}, url, snapshot.Head, snapshot.Schema)
	verdict, err := copier.JudgeFooter(t.Context(), f)
	check(t, err)
	if (verdict == nil) != isRight || verdict != nil && verdict.Mendable != fits {
		t.Errorf("Trino gives %s, and the verdict is %+v", answer[reader], verdict)
	}

	target, err := storage.ParseURL(filepath.Join(t.TempDir(), "copy.parquet"))
	check(t, err)
	err = copier.Copy(t.Context(), f, target)
	if !fits {
		unfit, _ := errors.AsType[*plain.UnfitError](err)
		want := &plain.UnfitError{Path: f.Path, Column: "v", Value: "18446744073709551615", Declared: "long"}
		if !cmp.Equal(unfit, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		return
	}
	check(t, err)
	copied, _, err := storage.ReadAll(t.Context(), storage.Local{}, target)
	check(t, err)
	if diff := cmp.Diff(sparkRows(t, answerPath), fileRows(t, open(t, copied), nil)); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
	if problem, err := copier.CheckCopy(t.Context(), f, target); problem != "" || err != nil {
		t.Errorf("a new copy has the problem %q, %v", problem, err)
	}
}

func TestAVariantAnnotationIsWorthACopy(t *testing.T) {
	url, err := storage.ParseURL(filepath.Join("..", "..", "..", "testdata", "variant"))
	check(t, err)
	snapshot, err := deltalog.New(storage.Local{}, url).Snapshot(t.Context(), deltalog.Latest, deltalog.Files)
	check(t, err)
	target, err := storage.ParseURL(filepath.Join(t.TempDir(), "copy.parquet"))
	check(t, err)
	for name, reader := range readers {
		f := snapshot.Partitions[0].Files[0]
		copier := plain.NewFor(reader, storage.Local{}, url, snapshot.Head, snapshot.Schema)
		copier.JudgeVariants()
		verdict, err := copier.JudgeFooter(t.Context(), f)
		if err != nil || verdict == nil || verdict.Cause != plain.Variant {
			t.Errorf("%s: got %+v, %v", name, verdict, err)
		}
		check(t, copier.Copy(t.Context(), f, target))
		verdict, err = copier.JudgeFooter(t.Context(), deltalog.File{Path: target})
		if err != nil || verdict != nil {
			t.Errorf("%s: the copy gets %+v, %v", name, verdict, err)
		}
	}
}
