package deltalog_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

func seed(f *testing.F, pattern string) {
	names, err := filepath.Glob(pattern)
	if err != nil || len(names) == 0 {
		f.Fatalf("nothing matches %s: %v", pattern, err)
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
}

// FuzzCommit holds the log's scanner against encoding/json.
func FuzzCommit(f *testing.F) {
	seed(f, "../testdata/*/_delta_log/00000000000000000000.json")
	f.Add([]byte(`{"add":{"path":"s3a://b/../%41","partitionValues":{"p":"2024-01-02T03:04:05.6+01:00"},"stats":"{\"numRecords\":1}"}}`))
	f.Add([]byte(`[-0.5e+3,true,null,"\u00e9\n",{}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		table := create(t, partitioned("timestamp"))
		table.Put(table.CommitURL(1), data)
		if _, err := table.Snapshot(t.Context(), 1, everything); err == nil {
			for line := range bytes.Lines(data) {
				if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\xef\xbb\xbf"))); len(line) > 0 && !json.Valid(line) {
					t.Fatalf("accepted the line %q", line)
				}
			}
		}
		if json.Valid(data) && len(data) < 1000 {
			value := bytes.ReplaceAll(data, []byte("\n"), []byte(" "))
			table.Put(table.CommitURL(1), []byte(`{"unknown":`+string(value)+`}`))
			table.snapshot(1, everything)
		}
	})
}

func FuzzSchema(f *testing.F) {
	f.Add(oneColumn(`"decimal(9,2)"`, `"delta.typeChanges":[{"fromType":"byte","toType":"decimal(9,2)"}]`), "1.5e1", false)
	f.Add(oneColumn(`"double"`, `"delta.columnMapping.id":1,"delta.columnMapping.physicalName":"c"`), "1e-5", true)
	f.Add(oneColumn(`"timestamp"`, `"comment":"x"`), "2024-01-02T03:04:05.6Z", false)
	f.Add(oneColumn(`{"type":"map","keyType":{"type":"udt","sqlType":"char(1)"},"valueType":`+nested(2)+`}`, ""), "", false)
	f.Fuzz(func(t *testing.T, text, value string, mapped bool) {
		head := headOf(text)
		if mapped {
			head.Protocol.MinReaderVersion, head.Metadata.Configuration = 2, map[string]string{"delta.columnMapping.mode": "name"}
		}
		schema, err := deltalog.ParseSchema(head)
		if err != nil {
			return
		}
		if !json.Valid([]byte(text)) {
			t.Fatal("accepted what is not JSON")
		}
		for _, column := range schema.Columns {
			// A canonical value is its own canonical value.
			table := create(t, partitioned(column.Type.String()), add("a", value))
			if s, err := table.Snapshot(t.Context(), 0, deltalog.Files); err == nil && column.Type.Kind != deltalog.Binary {
				table.Commit(add("b", s.Partitions[0].Values[0]))
				equal(t, "partitions", len(table.snapshot(1, deltalog.Files).Partitions), 1)
			}
		}
	})
}

// FuzzCheckpoint wants a table or an error: no panic, hang or huge allocation.
func FuzzCheckpoint(f *testing.F) {
	seed(f, "../testdata/*/_delta_log/*.checkpoint.parquet")
	for _, version := range []int{1, 2} {
		table, urls := checkpointed(f, deltatest.Classic, parquet.DataPageVersion(version), parquet.Compression(&parquet.Uncompressed))
		f.Add(table.Get(urls[0]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table := create(t, partitioned("string"), add("a", "x"))
		table.Put(table.URL("00000000000000000000.checkpoint.parquet"), data)
		if s, err := table.Snapshot(t.Context(), 0, everything); err == nil && s.Checkpoint < 0 {
			equal(t, "number of warnings", len(s.Warnings), 1)
			equal(t, "files after falling back", describe(s), table.model(0))
		}
	})
}
