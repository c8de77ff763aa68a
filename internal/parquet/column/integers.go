package column

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

// The decoders here yield a few values at a time. parquet-go's expand a whole
// page, which ten bytes can make gigabytes long.

var errShortPage = Damaged("a page has fewer values than it claims")

// unpacker expands bit-packed integers.
type unpacker[T int32 | int64] struct {
	padded []byte
	values []T
}

// unpack returns the first n values in src, valid until the next call.
func (u *unpacker[T]) unpack(src []byte, n int, width uint) []T {
	u.values = resize(u.values, n)
	if width == 0 {
		clear(u.values)
		return u.values
	}
	// bitpack reads, but does not use, a little more than it needs.
	if need := bitpack.ByteCount(uint(n)*width) + bitpack.PaddingInt64; len(src) < need {
		u.padded = resize(u.padded, need)
		copy(u.padded, src)
		src = u.padded
	}
	bitpack.Unpack(u.values, src, width)
	return u.values
}

// hybrid decodes the mix of runs and bit-packing that holds levels, dictionary
// indices and some booleans.
type hybrid struct {
	src   []byte
	width uint

	repeats  int
	repeated int32
	packed   int // values of this run that are still in src
	pending  []int32
	unpacker[int32]
}

func (h *hybrid) reset(src []byte, width uint) {
	*h = hybrid{src: src, width: width, unpacker: h.unpacker}
}

func (h *hybrid) read(dst []int32) error {
	for len(dst) > 0 {
		switch {
		case len(h.pending) > 0:
			n := copy(dst, h.pending)
			dst, h.pending = dst[n:], h.pending[n:]
		case h.repeats > 0:
			n := min(h.repeats, len(dst))
			fill(dst[:n], h.repeated)
			dst, h.repeats = dst[n:], h.repeats-n
		case h.packed > 0:
			n := min(h.packed, batchEntries)
			h.pending, h.packed = h.unpack(h.src, n, h.width), h.packed-n
			h.src = h.src[bitpack.ByteCount(uint(n)*h.width):]
		default:
			if err := h.nextRun(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *hybrid) nextRun() error {
	header, n := binary.Uvarint(h.src)
	if n <= 0 || header >= 1<<32 {
		return errShortPage
	}
	h.src = h.src[n:]
	if header&1 == 1 {
		h.packed = int(header>>1) * 8
		if h.width > 0 { // Some writers do not pad the last group.
			h.packed = min(h.packed, len(h.src)*8/int(h.width))
		}
		return nil
	}
	var word [4]byte
	size := bitpack.ByteCount(h.width)
	if copy(word[:size], h.src) < size {
		return errShortPage
	}
	h.src, h.repeats, h.repeated = h.src[size:], int(header>>1), int32(binary.LittleEndian.Uint32(word[:]))
	return nil
}

func fill(s []int32, v int32) {
	s[0] = v
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// deltas decodes DELTA_BINARY_PACKED. For 32 bits, truncate the values.
type deltas struct {
	src              []byte
	miniblocks, size int // in a block, and values in each
	left             int // values that are still in src
	last, minDelta   int64
	widths           []byte // of the rest of this block
	pending          []int64
	unpacker[int64]
}

func newDeltas(src []byte) (*deltas, error) {
	var header [3]uint64
	for i := range header {
		var n int
		if header[i], n = binary.Uvarint(src); n <= 0 {
			return nil, errShortPage
		}
		src = src[n:]
	}
	block, miniblocks, count := header[0], header[1], header[2]
	first, n := binary.Varint(src)
	if n <= 0 || block > 1<<20 || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 || count == 0 || count >= 1<<31 {
		return nil, Damaged("a page of deltas has a bad header")
	}
	return &deltas{
		src: src[n:], miniblocks: int(miniblocks), size: int(block / miniblocks),
		left: int(count) - 1, last: first, pending: []int64{first},
	}, nil
}

func (d *deltas) next() (int64, error) {
	if len(d.pending) == 0 {
		packed, n, width, err := d.nextMiniblock()
		if err != nil {
			return 0, err
		}
		d.pending = d.unpack(packed, n, width)
		for i, delta := range d.pending {
			d.last += d.minDelta + delta
			d.pending[i] = d.last
		}
	}
	v := d.pending[0]
	d.pending = d.pending[1:]
	return v, nil
}

func (d *deltas) nextMiniblock() (packed []byte, n int, width uint, err error) {
	if len(d.widths) == 0 {
		var size int
		if d.minDelta, size = binary.Varint(d.src); size <= 0 || len(d.src)-size < d.miniblocks {
			return nil, 0, 0, errShortPage
		}
		d.widths, d.src = d.src[size:size+d.miniblocks], d.src[size+d.miniblocks:]
	}
	packed, n, width = d.src, min(d.left, d.size), uint(d.widths[0])
	if n == 0 || width > 64 || bitpack.ByteCount(uint(n)*width) > len(packed) {
		return nil, 0, 0, errShortPage
	}
	d.widths, d.left, d.src = d.widths[1:], d.left-n, d.src[min(len(d.src), d.size/8*int(width)):]
	return packed, n, width, nil
}

// rest returns the bytes that follow the values, without consuming any.
func (d *deltas) rest() ([]byte, error) {
	ahead := *d
	for ahead.left > 0 {
		if _, _, _, err := ahead.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return ahead.src, nil
}
