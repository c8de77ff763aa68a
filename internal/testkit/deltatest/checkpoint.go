package deltatest

import (
	"bytes"
	"fmt"

	"github.com/parquet-go/parquet-go"
)

// Layout is a kind of checkpoint.
type Layout string

// MultiPart has three parts, and the V2 layouts have two sidecars each.
const (
	Classic   Layout = "classic"
	MultiPart Layout = "multi-part"
	V2JSON    Layout = "V2 JSON"
	V2Parquet Layout = "V2 Parquet"
	V2Classic Layout = "classic-named V2"
)

// Layouts lists every layout.
var Layouts = []Layout{Classic, MultiPart, V2JSON, V2Parquet, V2Classic}

// Checkpoint writes a checkpoint of the newest version, and _last_checkpoint.
// It returns the URLs of the checkpoint's files, sidecars last.
func (t *Table) Checkpoint(layout Layout, options ...parquet.WriterOption) []string {
	t.t.Helper()
	version := t.Version()
	head := t.states[version].definition.rows()
	var files []row
	for _, f := range t.Live(version) {
		files = append(files, f.addRow())
	}
	for _, f := range t.Removed(version) {
		files = append(files, f.removeRow())
	}

	var urls []string
	prefix := t.URL(fmt.Sprintf("%020d.checkpoint", version))
	switch layout {
	case Classic:
		urls = []string{prefix + ".parquet"}
		t.putParquet(urls[0], append(head, files...), options)
	case MultiPart:
		for i, rows := range deal(append(head, files...), 3) {
			urls = append(urls, fmt.Sprintf("%s.%010d.%010d.parquet", prefix, i+1, 3))
			t.putParquet(urls[i], rows, options)
		}
	default:
		urls = t.putV2(layout, prefix, head, files, options)
	}
	t.Put(t.URL("_last_checkpoint"), fmt.Appendf(nil, `{"version":%d,"size":%d}`, version, len(head)+len(files)))
	return urls
}

func (t *Table) putV2(layout Layout, prefix string, head, files []row, options []parquet.WriterOption) []string {
	t.t.Helper()
	const uuid = ".00000000-0000-4000-8000-00000000000"
	suffix := map[Layout]string{V2JSON: uuid + "1.json", V2Parquet: uuid + "2.parquet", V2Classic: ".parquet"}[layout]
	urls := []string{prefix + suffix}
	top := []row{{Checkpoint: &checkpointRow{t.Version()}}}
	for i, rows := range deal(files, 2) {
		name := fmt.Sprintf("%d%s.%d.parquet", t.Version(), suffix, i)
		urls = append(urls, t.URL("_sidecars/"+name))
		top = append(top, row{Sidecar: &sidecarRow{name, t.putParquet(urls[i+1], rows, options)}})
	}
	if top = append(top, head...); layout == V2JSON {
		t.putLines(urls[0], encode(top))
	} else {
		t.putParquet(urls[0], top, options)
	}
	return urls
}

func deal(rows []row, hands int) [][]row {
	dealt := make([][]row, hands)
	for i, r := range rows {
		dealt[i%hands] = append(dealt[i%hands], r)
	}
	return dealt
}

func (t *Table) putParquet(url string, rows []row, options []parquet.WriterOption) (size int64) {
	t.t.Helper()
	var file bytes.Buffer
	options = append([]parquet.WriterOption{parquet.Compression(&parquet.Snappy)}, options...)
	t.check(parquet.Write(&file, rows, options...))
	t.Put(url, file.Bytes())
	return int64(file.Len())
}
