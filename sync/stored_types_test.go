package sync_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/sync"
)

// Each table's answer says what Trino makes of its file, and has no rows if no copy can be right.
func TestAFileThatDisagreesWithItsLogIsRefusedOrCopied(t *testing.T) {
	answers, err := filepath.Glob("../internal/table/plain/testdata/tables/*.json")
	if err != nil || len(answers) == 0 {
		t.Fatalf("no tables: %v", err)
	}
	for _, path := range answers {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var answer struct {
				Hive string
				Rows []json.RawMessage
			}
			data, err := os.ReadFile(path)
			l := emptyLake(t)
			err = errors.Join(
				err,
				json.Unmarshal(data, &answer),
				l.aws.S3.Load(root, strings.TrimSuffix(path, ".json")),
			)
			if err != nil {
				t.Fatal(err)
			}
			isMisread := answer.Hive != "right"
			if isMisread {
				l.refusedFor(".parquet")
			}
			l.options.Materialize = isMisread
			if answer.Rows == nil {
				l.refusedFor("data.parquet", `"v"`, "18446744073709551615")
				return
			}
			l.sync()
			if files := l.view("t")[""]; len(files) != 1 || strings.HasPrefix(files[0], "_deltasync/") != isMisread {
				t.Errorf("Trino gives %q, and the manifest lists %q", answer.Hive, files)
			}
			l.settled()
		})
	}
}

func (l *lake) refusedFor(mentions ...string) {
	l.Helper()
	_, err := l.try()
	if _, ok := errors.AsType[*sync.Refusal](err); !ok {
		l.Fatalf("got %v, want a refusal", err)
	}
	l.mentions(err.Error(), mentions...)
}
