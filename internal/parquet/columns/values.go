package columns

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// oldDictionary is PLAIN_DICTIONARY, which is deprecated but is what Spark writes.
const oldDictionary format.Encoding = 2

// values decodes the values of a page, one at a time.
type values struct {
	// The current value is one of these, by the column's type.
	bytes   []byte
	integer int64

	encoding format.Encoding
	// width is the size of an integer, and zero for strings.
	width int
	data  []byte

	indexes           runs
	lengths, prefixes deltas
	position          int
	joined            []byte

	// offsets says where each value of the dictionary starts.
	dictionary []byte
	offsets    []uint32
}

func (v *values) setKind(kind format.Type) bool {
	switch kind {
	case format.ByteArray:
		v.width = 0
	case format.Int32:
		v.width = 4
	case format.Int64:
		v.width = 8
	default:
		return false
	}
	return true
}

func (v *values) setDictionary(kind format.Type, data []byte, count int) error {
	if count < 0 || count > len(data)/4 || count > 0 && !v.setKind(kind) {
		return damaged("its dictionary is corrupt")
	}
	v.dictionary, v.offsets = data, slices.Grow(v.offsets[:0], count)
	for rest := data; len(v.offsets) < count; {
		var ok bool
		v.offsets = append(v.offsets, uint32(len(data)-len(rest)))
		if rest, ok = v.plain(rest); !ok {
			return damaged("its dictionary is cut short")
		}
	}
	return nil
}

func (v *values) reset(kind format.Type, encoding format.Encoding, data []byte) error {
	v.encoding, v.data, v.position, v.joined = encoding, data, 0, v.joined[:0]
	ok := v.setKind(kind)
	switch {
	case len(data) == 0 || !ok:
		// A page of nulls needs neither a known type nor an encoding's header.
		v.encoding, v.data = format.Plain, nil
		return nil
	case encoding == format.Plain:
	case encoding == oldDictionary || encoding == format.RLEDictionary:
		v.encoding, v.indexes = format.RLEDictionary, runs{data: data[1:], width: uint(data[0])}
		ok = data[0] <= 32 || len(v.offsets) == 0 && len(data) == 1
	case encoding == format.DeltaBinaryPacked && v.width > 0:
		ok = v.lengths.reset(data)
	case encoding == format.ByteStreamSplit && v.width > 0:
		ok = len(data)%v.width == 0
	case encoding == format.DeltaLengthByteArray && v.width == 0:
		v.data, ok = v.lengths.cut(data)
	case encoding == format.DeltaByteArray && v.width == 0:
		if data, ok = v.prefixes.cut(data); ok {
			v.data, ok = v.lengths.cut(data)
		}
	default:
		return damaged("a page has the unsupported encoding %d", encoding)
	}
	if !ok {
		return damaged("its values are corrupt")
	}
	return nil
}

func (v *values) next() (ok bool) {
	switch v.encoding {
	case format.Plain:
		v.data, ok = v.plain(v.data)
	case format.RLEDictionary:
		if index := v.indexes.next(); int64(index) < int64(len(v.offsets)) {
			_, ok = v.plain(v.dictionary[v.offsets[index]:])
		}
	case format.DeltaBinaryPacked:
		if v.integer, ok = v.lengths.next(); v.width == 4 {
			v.integer = int64(int32(v.integer))
		}
	case format.ByteStreamSplit:
		ok = v.gather()
	case format.DeltaLengthByteArray:
		ok = v.suffix()
	case format.DeltaByteArray:
		shared, more := v.prefixes.next()
		if ok = more && uint64(uint32(shared)) <= uint64(len(v.joined)) && v.suffix(); ok {
			v.joined = append(v.joined[:uint32(shared)], v.bytes...)
			v.bytes = v.joined
		}
	}
	return ok
}

// plain decodes the value at the start of data, and returns the rest.
func (v *values) plain(data []byte) (rest []byte, ok bool) {
	switch {
	case v.width == 0:
		v.bytes, rest, ok = cutPrefixed(data)
		return rest, ok
	case len(data) < v.width:
		return nil, false
	case v.width == 4:
		v.integer = int64(int32(binary.LittleEndian.Uint32(data)))
	default:
		v.integer = int64(binary.LittleEndian.Uint64(data))
	}
	return data[v.width:], true
}

func (v *values) suffix() bool {
	length, ok := v.lengths.next()
	if !ok || uint64(uint32(length)) > uint64(len(v.data)) {
		return false
	}
	v.bytes, v.data = v.data[:uint32(length)], v.data[uint32(length):]
	return true
}

func (v *values) gather() bool {
	count := len(v.data) / v.width
	if v.position == count {
		return false
	}
	v.joined = v.joined[:0]
	for i := range v.width {
		v.joined = append(v.joined, v.data[i*count+v.position])
	}
	v.position++
	_, ok := v.plain(v.joined)
	return ok
}

// leftOver reports whether the page has values that no row has taken, which
// means that damage has turned rows into nulls. Padding is no value.
func (v *values) leftOver() bool {
	switch v.encoding {
	case format.Plain:
		return slices.ContainsFunc(v.data, func(b byte) bool { return b != 0 })
	case format.RLEDictionary:
		return false
	case format.ByteStreamSplit:
		return v.position*v.width < len(v.data)
	}
	return v.lengths.left > 0
}
