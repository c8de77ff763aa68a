package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These tests spell out pages that parquet-go does not write.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plain(values ...uint32) (data []byte) {
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, v)
	}
	return data
}

func run(n uint64, value byte) []byte { return append(binary.AppendUvarint(nil, n<<1), value) }

func levels(runs ...[]byte) []byte {
	data := slices.Concat(runs...)
	return append(plain(uint32(len(data))), data...)
}

func encodePage(t *testing.T, h pageHeader, body []byte) []byte {
	h.CompressedSize, h.UncompressedSize = int32(len(body)), max(h.UncompressedSize, int32(len(body)))
	header, err := encodeThrift(&h)
	check(t, err)
	return append(header, body...)
}

func dataPage(t *testing.T, entries int32, encoding format.Encoding, body ...[]byte) []byte {
	return encodePage(t, pageHeader{V1: thrift.New(dataPageHeader{entries, encoding, format.RLE, format.RLE})}, slices.Concat(body...))
}

func dictionaryPage(t *testing.T, entries ...uint32) []byte {
	h := pageHeader{Type: format.DictionaryPage, Dictionary: thrift.New(format.DictionaryPageHeader{NumValues: int32(len(entries))})}
	return encodePage(t, h, plain(entries...))
}

func newChunk(at Levels, rows, entries int64, pages ...[]byte) *chunkRewrite {
	data, c := slices.Concat(pages...), columnType{Type: format.Int32, Order: signedOrder, Levels: at}
	m := &Metadata{NumValues: entries, TotalCompressedSize: int64(len(data)), Encodings: []format.Encoding{format.RLEDictionary}}
	return &chunkRewrite{Source: bytes.NewReader(data), Metadata: m, Rows: rows, From: c, To: c, Deleted: roaring.New()}
}

// rewrite returns the values and repetition levels that are left.
func rewrite(t *testing.T, c *chunkRewrite, deleted ...uint32) (values []byte, repetition []int32) {
	var out bytes.Buffer
	c.Deleted.AddMany(deleted)
	m, err := new(rewriter).Rewrite(t.Context(), &out, c)
	check(t, err)
	m.DataPageOffset = 0
	var r reader
	r.reset(bytes.NewReader(out.Bytes()), &m, c.To)
	for {
		more, err := r.more(t.Context())
		check(t, err)
		if !more {
			return values, repetition
		}
		b, err := r.next()
		check(t, err)
		check(t, b.expand(r.dictionary))
		values, repetition = append(values, b.values.data...), append(repetition, b.repetition...)
	}
}

func TestRowsMaySpanPages(t *testing.T) {
	// The rows are [1 2 3], [4 5] and [6].
	values, repetition := rewrite(t, newChunk(Levels{1, 1}, 3, 6,
		dataPage(t, 2, format.Plain, levels(run(1, 0), run(1, 1)), levels(run(2, 1)), plain(1, 2)),
		dataPage(t, 2, format.Plain, levels(run(1, 1), run(1, 0)), levels(run(2, 1)), plain(3, 4)),
		dataPage(t, 2, format.Plain, levels(run(1, 1), run(1, 0)), levels(run(2, 1)), plain(5, 6)),
	), 1)
	if !bytes.Equal(values, plain(1, 2, 3, 6)) || !slices.Equal(repetition, []int32{0, 1, 1, 0}) {
		t.Errorf("got %v at levels %v", values, repetition)
	}
}

func TestDictionaryMayReturnAfterPlainPages(t *testing.T) {
	values, _ := rewrite(t, newChunk(Levels{}, 5, 5, dictionaryPage(t, 10, 11, 12),
		dataPage(t, 2, format.RLEDictionary, []byte{2}, run(1, 0), run(1, 1)),
		dataPage(t, 1, format.Plain, plain(7)),
		dataPage(t, 2, format.RLEDictionary, []byte{2}, run(1, 2), run(1, 1)),
	), 0)
	if !bytes.Equal(values, plain(11, 7, 12, 11)) {
		t.Errorf("got %v", values)
	}
}

func TestMemoryDoesNotFollowClaims(t *testing.T) {
	const n = 20_000_000
	huge := newChunk(Levels{}, 1, 1, encodePage(t, pageHeader{UncompressedSize: 200 << 20}, []byte{0}))
	huge.Metadata.Codec = format.Zstd
	for name, c := range map[string]struct {
		chunk *chunkRewrite
		want  error
	}{
		"one long run":          {newChunk(Levels{}, n, n, dictionaryPage(t, 5), dataPage(t, n, format.RLEDictionary, []byte{1}, run(n, 0))), nil},
		"values that are not":   {newChunk(Levels{}, n, n, dataPage(t, n, format.Plain, plain(1))), ErrDamaged},
		"an index too high":     {newChunk(Levels{}, 1, 1, dictionaryPage(t, 5), dataPage(t, 1, format.RLEDictionary, []byte{1}, run(1, 1))), ErrDamaged},
		"deltas that are not":   {newChunk(Levels{}, 1, 1, dataPage(t, 1, format.DeltaBinaryPacked, []byte{128, 1, 4, 255, 255, 255, 127, 0})), ErrDamaged},
		"a page past its chunk": {huge, ErrDamaged},
		"too few rows":          {newChunk(Levels{1, 1}, 2, 2, dataPage(t, 2, format.Plain, levels(run(1, 0), run(1, 1)), levels(run(2, 1)), plain(1, 2))), ErrDamaged},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := new(rewriter).Rewrite(t.Context(), io.Discard, c.chunk)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, c.want) || used > 8<<20 {
			t.Errorf("%s: got %v after allocating %d bytes", name, err, used)
		}
	}
}

func TestLargePagesGiveBackTheirTurn(t *testing.T) {
	const n = largePageBytes / 4
	data := dataPage(t, n, format.Plain, make([]byte, 4*n))
	for _, rows := range []int64{n, n - 1} {
		_, err := new(rewriter).Rewrite(t.Context(), io.Discard, newChunk(Levels{}, rows, n, data))
		if (err == nil) != (rows == n) || len(largePageSlot) > 0 {
			t.Errorf("%d rows: got %v, with %d turns taken", rows, err, len(largePageSlot))
		}
	}
}

func TestOldLZ4IsReadWithOrWithoutFrames(t *testing.T) {
	var c compressor
	text := bytes.Repeat([]byte("0123456789"), 30_000)
	framed, err := c.compress(format.Lz4, nil, text)
	check(t, err)
	for name, page := range map[string]struct{ stored, want []byte }{
		"raw":                   {[]byte("\x30abc"), []byte("abc")},
		"a frame of two blocks": {[]byte("\x00\x00\x00\x03\x00\x00\x00\x03\x20ab\x00\x00\x00\x02\x10c"), []byte("abc")},
		"our own frames":        {framed, text},
	} {
		got := make([]byte, len(page.want))
		if err := decompress(format.Lz4, got, page.stored); err != nil || !bytes.Equal(got, page.want) {
			t.Errorf("%s: got %.20q, %v", name, got, err)
		}
	}
}

func TestStatisticsKeepAbsentApartFromEmpty(t *testing.T) {
	encoded, err := encodeThrift(&Statistics{Min: thrift.New([]byte{})})
	check(t, err)
	var got Statistics
	if _, err := decodeThrift(encoded, &got); err != nil || got.NullCount.Valid || got.Max.Valid || !got.Min.Valid {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzRewrite reaches the decoders, which a page's checksum shields in a real file.
func FuzzRewrite(f *testing.F) {
	deltas := []byte{128, 1, 4, 3, 2, 0, 1, 0, 0, 0, 2, 0, 0, 0} // 1, 1, 2
	for encoding := range byte(10) {
		for _, physical := range []format.Type{format.Boolean, format.Int32, format.Int64, format.ByteArray, format.FixedLenByteArray} {
			f.Add(byte(physical), encoding, byte(3), slices.Concat(levels(run(3, 1)), deltas, deltas, make([]byte, 20)))
		}
	}
	f.Fuzz(func(t *testing.T, physical, encoding, entries byte, body []byte) {
		n := int64(entries) + 2
		pages := dataPage(t, int32(n), format.Encoding(encoding), body)
		if format.Type(physical%8) == format.Int32 {
			pages = append(dictionaryPage(t, 4, 5, 6), pages...)
		}
		c := newChunk(Levels{Definition: 1}, n, n, pages)
		c.From = columnType{Type: format.Type(physical % 8), Length: 2, Order: unsignedOrder, Levels: c.From.Levels}
		c.To = c.From
		c.Deleted.Add(1)
		m, err := new(rewriter).Rewrite(t.Context(), io.Discard, c)
		if err == nil && m.NumValues != n-1 || err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, errors.ErrUnsupported) {
			t.Fatalf("got %d of %d entries, and %v", m.NumValues, n, err)
		}
	})
}
