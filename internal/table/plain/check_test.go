package plain_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

func TestCheckCopy(t *testing.T) {
	original := writeColumn(t, parquet.Int(64), valuesOf[int64](1, 2, 3))
	good := newTable(t, original, 1).copy(t, deltalog.MappingNone)
	const trailerBytes = 8
	footerStart := len(
		good,
	) - trailerBytes - int(
		good[len(good)-trailerBytes],
	) - 256*int(
		good[len(good)-trailerBytes+1],
	)
	for name, c := range map[string]struct {
		reader     plain.Reader
		content    []byte
		loggedRows int64
		want       string
		reads      int64
	}{
		"whole":                       {plain.Hive, good, 3, "", 1},
		"no count in the log":         {plain.Hive, good, -1, "", 1},
		"a wrong count in the log":    {plain.Hive, good, 9, "", 2},
		"missing":                     {plain.Hive, nil, 3, "it is missing", 1},
		"empty":                       {plain.Hive, []byte{}, 3, "0 bytes", 1},
		"a few bytes":                 {plain.Hive, []byte("overwritten by accident"), 3, "does not end in PAR1", 1},
		"cut short":                   {plain.Hive, good[:len(good)-1], 3, "does not end in PAR1", 1},
		"another file":                {plain.Hive, original, 3, "it has 3 rows, and should have 2", 2},
		"Iceberg keeps deleted rows":  {plain.Iceberg, original, 3, "", 1},
		"Iceberg, with a row too few": {plain.Iceberg, good, 3, "it has 2 rows, and should have 3", 2},
		"a footer alone":              {plain.Hive, slices.Concat(good[:4], good[footerStart:]), 3, "into the footer", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTable(t, original, 1)
			s.file.Rows = c.loggedRows
			if c.content != nil {
				_, err := s.Put(t.Context(), copyURL, c.content, storage.PutOptions{})
				check(t, err)
			}
			problem, err := copierFor(c.reader, s, deltalog.MappingNone, 0).CheckCopy(t.Context(), s.file, copyURL)
			check(t, err)
			if !strings.Contains(problem, c.want) || (problem == "") != (c.want == "") || s.reads.Load() != c.reads {
				t.Errorf("got %q in %d reads, want %q in %d", problem, s.reads.Load(), c.want, c.reads)
			}
		})
	}
}
