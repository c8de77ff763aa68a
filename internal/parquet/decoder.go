package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

var errBadDeltas = Damaged("a page of deltas is corrupt")

// decoder hands out the values of a page that does not use the dictionary.
type decoder struct {
	encoding format.Encoding
	column   columnType
	// err is reported only if the page turns out to have values.
	err error

	// rest holds the unread values in the form of values.data or, if there are
	// lengths, the bytes that those measure.
	rest              []byte
	prefixes, lengths []int64
	previous, buffer  []byte
	// runs and wide serve booleans in RLE.
	runs hybrid
	wide []int32
}

// reset starts on a page that has at most the given number of values.
func (d *decoder) reset(c columnType, encoding format.Encoding, body []byte, entries int) {
	*d = decoder{encoding: encoding, column: c, buffer: d.buffer, wide: d.wide}
	width := c.width()
	isArray := c.Type == format.ByteArray || c.Type == format.FixedLenByteArray
	switch {
	case encoding == format.Plain && c.Type != format.Boolean:
		d.rest = body
	case entries > maxPageBytes/8:
		d.err = errLargePage
	case encoding == format.Plain:
		d.unpackBooleans(body, entries)
	case encoding == format.RLE && c.Type == format.Boolean:
		_, d.err = cutLevels(&d.runs, body, 1, format.RLE)
	case encoding == format.ByteStreamSplit && c.Type != format.Boolean && width > 0:
		d.joinStreams(body, width)
	case encoding == format.DeltaBinaryPacked && (c.Type == format.Int32 || c.Type == format.Int64):
		d.sumDeltas(body, entries, width)
	case encoding == format.DeltaLengthByteArray && c.Type == format.ByteArray:
		d.lengths, d.rest, d.err = cutDeltas(body, entries)
		d.prefixes = make([]int64, len(d.lengths))
	case encoding == format.DeltaByteArray && isArray:
		d.prefixes, body, d.err = cutDeltas(body, entries)
		if d.err == nil {
			d.lengths, d.rest, d.err = cutDeltas(body, entries)
		}
	default:
		d.err = Unsupported("its encoding of %s, %s, is not supported", c.Type, encoding)
	}
}

// next returns n values, as values.data. The caller may change them.
func (d *decoder) next(n int) (data []byte, err error) {
	switch {
	case d.err != nil:
		return nil, d.err
	case d.encoding == format.RLE:
		return d.nextBooleans(n)
	case d.encoding == format.DeltaLengthByteArray || d.encoding == format.DeltaByteArray:
		return d.nextArrays(n)
	}
	data, d.rest, err = cutPlain(d.rest, n, d.column.width())
	return data, err
}

// leftOver reports whether the page has values that no entry has taken, which
// means that damage has turned them into nulls. Padding is no value.
func (d *decoder) leftOver() bool {
	switch {
	case d.column.Type == format.Boolean:
		return false
	case d.encoding == format.Plain:
		return slices.ContainsFunc(d.rest, func(b byte) bool { return b != 0 })
	case d.encoding == format.DeltaLengthByteArray || d.encoding == format.DeltaByteArray:
		return len(d.lengths) > 0
	}
	return len(d.rest) > 0
}

func (d *decoder) unpackBooleans(body []byte, entries int) {
	d.buffer = resize(d.buffer, min(entries, 8*len(body)))
	d.rest = d.buffer
	for i := range d.rest {
		d.rest[i] = body[i>>3] >> (i & 7) & 1
	}
}

func (d *decoder) nextBooleans(n int) ([]byte, error) {
	d.wide, d.buffer = resize(d.wide, n), resize(d.buffer, n)
	err := d.runs.read(d.wide)
	for i, v := range d.wide {
		d.buffer[i] = byte(min(v, 1))
	}
	return d.buffer, err
}

func (d *decoder) joinStreams(body []byte, width int) {
	joined, err := new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(d.buffer, body, width)
	if err != nil {
		d.err = errShortPage
		return
	}
	d.buffer, d.rest = joined, joined
}

func (d *decoder) sumDeltas(body []byte, entries, width int) {
	var integers []int64
	integers, _, d.err = cutDeltas(body, entries)
	d.buffer = resize(d.buffer, len(integers)*width+8)
	for i, v := range integers {
		binary.LittleEndian.PutUint64(d.buffer[i*width:], uint64(v))
	}
	d.rest = d.buffer[:len(integers)*width]
}

// nextArrays joins each value from a prefix of the one before and bytes of its
// own. It goes a batch at a time, since a page may be far longer in full.
func (d *decoder) nextArrays(n int) ([]byte, error) {
	if n > min(len(d.prefixes), len(d.lengths)) {
		return nil, errShortPage
	}
	out := values{d.buffer[:0], d.column.width()}
	for i := range n {
		prefix, length := uint64(d.prefixes[i]), uint64(d.lengths[i])
		wrongWidth := out.width > 0 && prefix+length != uint64(out.width)
		if prefix > uint64(len(d.previous)) || length > uint64(len(d.rest)) || wrongWidth {
			return nil, Damaged("a value has an impossible length")
		}
		d.previous, d.rest = append(d.previous[:prefix], d.rest[:length]...), d.rest[length:]
		out.add(d.previous)
		if len(out.data) > maxPageBytes {
			return nil, errLargePage
		}
	}
	d.buffer, d.prefixes, d.lengths = out.data, d.prefixes[n:], d.lengths[n:]
	return out.data, nil
}

// cutDeltas decodes the DELTA_BINARY_PACKED integers at the start of src.
func cutDeltas(src []byte, limit int) (integers []int64, rest []byte, err error) {
	rest, ok := skipDeltas(src, uint64(limit))
	if !ok {
		return nil, nil, errBadDeltas
	}
	integers, err = new(delta.BinaryPackedEncoding).DecodeInt64(nil, src)
	if err != nil {
		return nil, nil, errBadDeltas
	}
	return integers, rest, nil
}

// skipDeltas finds where the integers end. It also checks the count and the bit
// widths, which parquet-go takes on trust.
func skipDeltas(src []byte, limit uint64) (rest []byte, ok bool) {
	var header [4]uint64 // the sizes of a block, the count and the first value
	for i := range header {
		value, n := binary.Uvarint(src)
		if n <= 0 {
			return nil, false
		}
		header[i], src = value, src[n:]
	}
	block, miniblocks, count := header[0], header[1], header[2]
	if count > limit || block > 1<<20 || miniblocks == 0 || miniblocks > block {
		return nil, false
	}
	size := int(block / miniblocks)
	for left := int(count) - 1; left > 0; {
		_, n := binary.Varint(src)
		if n <= 0 || len(src)-n < int(miniblocks) {
			return nil, false
		}
		widths := src[n:][:miniblocks]
		src = src[n:][miniblocks:]
		for ; len(widths) > 0 && left > 0; widths, left = widths[1:], left-size {
			width := int(widths[0])
			if width > 64 || bitpack.ByteCount(uint(min(left, size)*width)) > len(src) {
				return nil, false
			}
			src = src[min(len(src), size*width/8):]
		}
	}
	return src, true
}
