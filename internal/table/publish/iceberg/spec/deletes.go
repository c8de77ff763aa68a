package spec

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The ids that the specification reserves for the two columns of position deletes.
const (
	pathID     = 2147483546
	positionID = 2147483545
)

// DeleteMetrics returns the metrics of position deletes for the data file at url.
// Without them, readers would open the deletes for every file of its partition.
func DeleteMetrics(url string) PackedMetrics {
	path := []Bound{{pathID, Value(url)}}
	return (&Metrics{Nulls: []Count{{ID: pathID}, {ID: positionID}}, Lower: path, Upper: path}).Pack()
}

// DeletesFrom returns the URL of the data file that an entry of position deletes is for.
func (e Entry) DeletesFrom() (string, error) {
	m, err := e.Metrics.Unpack()
	if err != nil || len(m.Lower) != 1 {
		return "", damaged(errors.New("position deletes do not name their data file"))
	}
	return string(m.Lower[0].Value), nil
}

// WriteDeletes returns a Parquet file that deletes rows of the data file at url. The
// URL has to be spelled exactly as in that file's entry, or the rows come back.
//
// Two required columns in one row group take these few lines. parquet-go's writer would add megabytes to the binary.
func WriteDeletes(url string, positions *roaring.Bitmap) ([]byte, error) {
	const pageRows = 1 << 16
	rows := int64(positions.GetCardinality())
	w := &deletesWriter{rows: rows}
	w.out.WriteString("PAR1")

	w.startColumn("file_path", format.ByteArray)
	w.dictionaryPage(url)
	for left := rows; left > 0; left -= pageRows {
		n := int(min(left, pageRows))
		const bitWidth, index = 1, 0
		run := append(binary.AppendUvarint([]byte{bitWidth}, uint64(n)<<1), index)
		w.dataPage(n, dictionary, run)
	}

	w.startColumn("pos", format.Int64)
	batch := make([]uint32, min(rows, pageRows))
	next := positions.ManyIterator()
	for n := next.NextMany(batch); n > 0; n = next.NextMany(batch) {
		values := make([]byte, 0, 8*n)
		for _, position := range batch[:n] {
			values = binary.LittleEndian.AppendUint64(values, uint64(position))
		}
		w.dataPage(n, format.Plain, values)
	}
	return w.finish()
}

//nolint:staticcheck // It is what Spark writes, so every reader knows it.
const dictionary = format.PlainDictionary

var pageCodec = gzip.Codec{Level: gzip.BestSpeed}

// deletesWriter keeps its first error for finish.
type deletesWriter struct {
	out    bytes.Buffer
	rows   int64
	chunks []format.ColumnChunk
	err    error
}

func (w *deletesWriter) startColumn(name string, t format.Type) {
	start := int64(w.out.Len())
	w.chunks = append(w.chunks, format.ColumnChunk{FileOffset: start, MetaData: format.ColumnMetaData{
		Type: t, Encoding: []format.Encoding{format.Plain}, PathInSchema: []string{name}, Codec: format.Gzip,
		NumValues: w.rows, DataPageOffset: start,
	}})
}

func (w *deletesWriter) column() *format.ColumnMetaData { return &w.chunks[len(w.chunks)-1].MetaData }

func (w *deletesWriter) dictionaryPage(onlyValue string) {
	header := format.DictionaryPageHeader{NumValues: 1, Encoding: dictionary}
	body := append(binary.LittleEndian.AppendUint32(nil, uint32(len(onlyValue))), onlyValue...)
	w.page(format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(header)}, body)
	c := w.column()
	c.Encoding = []format.Encoding{dictionary}
	c.DictionaryPageOffset, c.DataPageOffset = c.DataPageOffset, int64(w.out.Len())
}

func (w *deletesWriter) dataPage(rows int, encoding format.Encoding, body []byte) {
	header := format.DataPageHeader{
		NumValues: int32(rows), Encoding: encoding,
		DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
	}
	w.page(format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)}, body)
}

func (w *deletesWriter) page(header format.PageHeader, body []byte) {
	compressed, compressErr := pageCodec.Encode(nil, body)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(compressed))
	encoded, headerErr := thrift.Marshal(new(thrift.CompactProtocol), &header)
	w.err = errors.Join(w.err, compressErr, headerErr)
	w.out.Write(encoded)
	w.out.Write(compressed)
	w.column().TotalUncompressedSize += int64(len(encoded) + len(body))
	w.column().TotalCompressedSize += int64(len(encoded) + len(compressed))
}

func (w *deletesWriter) finish() ([]byte, error) {
	required := thrift.New(format.Required)
	group := format.RowGroup{Columns: w.chunks, NumRows: w.rows}
	for _, chunk := range w.chunks {
		group.TotalByteSize += chunk.MetaData.TotalUncompressedSize
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{
		Version: 1,
		Schema: []format.SchemaElement{
			{Name: "table", NumChildren: thrift.New[int32](2)},
			{
				Name: "file_path", FieldID: pathID, RepetitionType: required,
				Type: thrift.New(format.ByteArray), ConvertedType: thrift.New(deprecated.UTF8),
			},
			{Name: "pos", FieldID: positionID, RepetitionType: required, Type: thrift.New(format.Int64)},
		},
		NumRows:   w.rows,
		RowGroups: []format.RowGroup{group},
		CreatedBy: "deltasync version 1",
	})
	w.out.Write(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))))
	w.out.WriteString("PAR1")
	return w.out.Bytes(), errors.Join(w.err, err)
}
