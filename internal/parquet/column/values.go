package column

import (
	"encoding/binary"
	"iter"

	"github.com/parquet-go/parquet-go/format"
)

// lengthBytes is the size of the prefix of a byte array, and of version 1 levels.
const lengthBytes = 4

// values holds non-null values as PLAIN encodes them, except that a boolean takes
// a whole byte. Decoders have checked that every length is in bounds.
type values struct {
	data []byte
	// width is zero for byte arrays, each of which follows its length.
	width int
}

func (v values) all() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for data := v.data; len(data) > 0; {
			start, end := 0, v.width
			if v.width == 0 {
				start, end = lengthBytes, lengthBytes+int(binary.LittleEndian.Uint32(data))
			}
			if !yield(data[start:end]) {
				return
			}
			data = data[end:]
		}
	}
}

func (v *values) add(value []byte) {
	if v.width == 0 {
		v.data = binary.LittleEndian.AppendUint32(v.data, uint32(len(value)))
	}
	v.data = append(v.data, value...)
}

// skip returns the offset of the nth value after the one at offset.
func (v values) skip(offset, n int) int {
	if v.width > 0 {
		return offset + n*v.width
	}
	for range n {
		offset += lengthBytes + int(binary.LittleEndian.Uint32(v.data[offset:]))
	}
	return offset
}

// remove takes out the values at ascending positions, in place.
func (v *values) remove(positions []int32) {
	from, to, next := 0, 0, 0
	for _, position := range positions {
		end := v.skip(from, int(position)-next)
		to += copy(v.data[to:], v.data[from:end])
		from, next = v.skip(end, 1), int(position)+1
	}
	if from > 0 {
		v.data = v.data[:to+copy(v.data[to:], v.data[from:])]
	}
}

// cutPlain splits the first n values off a PLAIN page.
func cutPlain(src []byte, n, width int) (head, rest []byte, err error) {
	end := int64(n) * int64(width)
	for i := 0; width == 0 && i < n; i++ {
		if end+lengthBytes > int64(len(src)) {
			return nil, nil, errShortPage
		}
		end += lengthBytes + int64(binary.LittleEndian.Uint32(src[end:]))
	}
	if end > int64(len(src)) {
		return nil, nil, errShortPage
	}
	return src[:end:end], src[end:], nil
}

// decoder returns the next n values of a page, as values.data. The caller may
// change them, until the next call.
type decoder func(n int) ([]byte, error)

func newDecoder(c Column, encoding format.Encoding, src []byte) (decoder, error) {
	width := c.width()
	switch {
	case encoding == format.Plain && c.Type == format.Boolean:
		return plainBooleans(src), nil
	case encoding == format.Plain:
		return func(n int) (head []byte, err error) {
			head, src, err = cutPlain(src, n, width)
			return head, err
		}, nil
	case encoding == format.RLE && c.Type == format.Boolean:
		return hybridBooleans(src)
	case encoding == format.DeltaBinaryPacked && (c.Type == format.Int32 || c.Type == format.Int64):
		return deltaIntegers(src, width)
	case encoding == format.DeltaLengthByteArray && c.Type == format.ByteArray:
		return deltaArrays(nil, src, width)
	case encoding == format.DeltaByteArray && (c.Type == format.ByteArray || c.Type == format.FixedLenByteArray):
		return prefixedArrays(src, width)
	case encoding == format.ByteStreamSplit && c.Type != format.Boolean && width > 0:
		return splitStreams(src, width), nil
	}
	return nil, Unsupported("its encoding of %s, %s, is not supported", c.Type, encoding)
}

func plainBooleans(src []byte) decoder {
	var out []byte
	bit := 0
	return func(n int) ([]byte, error) {
		if bit+n > 8*len(src) {
			return nil, errShortPage
		}
		out = resize(out, n)
		for i := range out {
			out[i] = src[bit>>3] >> (bit & 7) & 1
			bit++
		}
		return out, nil
	}
}

func hybridBooleans(src []byte) (decoder, error) {
	src, _, err := cutPlain(src, 1, 0)
	if err != nil {
		return nil, err
	}
	runs := hybrid{src: src[lengthBytes:], width: 1}
	var wide []int32
	var out []byte
	return func(n int) ([]byte, error) {
		wide, out = resize(wide, n), resize(out, n)
		err := runs.read(wide)
		for i, v := range wide {
			out[i] = byte(min(v, 1))
		}
		return out, err
	}, nil
}

func deltaIntegers(src []byte, width int) (decoder, error) {
	integers, err := newDeltas(src)
	var out []byte
	return func(n int) ([]byte, error) {
		out = resize(out, n*width+8)
		for i := range n {
			v, err := integers.next()
			if err != nil {
				return nil, err
			}
			binary.LittleEndian.PutUint64(out[i*width:], uint64(v))
		}
		return out[:n*width], nil
	}, err
}

func prefixedArrays(src []byte, width int) (decoder, error) {
	prefixes, err := newDeltas(src)
	if err != nil {
		return nil, err
	}
	if src, err = prefixes.rest(); err != nil {
		return nil, err
	}
	return deltaArrays(prefixes, src, width)
}

// deltaArrays decodes lengths followed by bytes. With prefixes, each value also
// starts with that much of the one before it.
func deltaArrays(prefixes *deltas, src []byte, width int) (decoder, error) {
	lengths, err := newDeltas(src)
	if err != nil {
		return nil, err
	}
	src, err = lengths.rest()
	var value []byte
	out := values{width: width}
	return func(n int) (_ []byte, err error) {
		out.data = out.data[:0]
		for range n {
			var prefix, length int64
			if prefixes != nil {
				if prefix, err = prefixes.next(); err != nil {
					return nil, err
				}
			}
			if length, err = lengths.next(); err != nil {
				return nil, err
			}
			if uint64(prefix) > uint64(len(value)) || uint64(length) > uint64(len(src)) || width > 0 && prefix+length != int64(width) {
				return nil, Damaged("a value has an impossible length")
			}
			value, src = append(value[:prefix], src[:length]...), src[length:]
			if out.add(value); len(out.data) > maxPageBytes {
				return nil, errLargePage
			}
		}
		return out.data, nil
	}, err
}

func splitStreams(src []byte, width int) decoder {
	count, done := len(src)/width, 0
	var out []byte
	return func(n int) ([]byte, error) {
		if len(src)%width != 0 || done+n > count {
			return nil, errShortPage
		}
		out = resize(out, n*width)
		for stream := range width {
			for i, b := range src[stream*count+done:][:n] {
				out[i*width+stream] = b
			}
		}
		done += n
		return out, nil
	}
}
