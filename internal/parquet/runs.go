package parquet

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack"
)

var errShortPage = Damaged("a page has fewer values than it claims")

// hybrid decodes the mix of runs and bit-packing that holds levels, dictionary
// indices and some booleans. It yields a batch at a time and can step over a
// run. parquet-go expands the whole page, which ten bytes can make gigabytes long.
type hybrid struct {
	src   []byte
	width uint

	repeats  int
	repeated int32
	packed   int // values of this run that are still in src
	pending  []int32

	unpacked []int32
	padded   []byte
}

func (h *hybrid) reset(src []byte, width uint) {
	*h = hybrid{src: src, width: width, unpacked: h.unpacked, padded: h.padded}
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
			h.unpack(min(h.packed, batchEntries))
		default:
			if err := h.nextRun(); err != nil {
				return err
			}
		}
	}
	return nil
}

// unpack moves n values from src to pending.
func (h *hybrid) unpack(n int) {
	src, size := h.src, bitpack.ByteCount(uint(n)*h.width)
	h.unpacked = resize(h.unpacked, n)
	h.pending, h.packed, h.src = h.unpacked, h.packed-n, src[size:]
	if h.width == 0 {
		clear(h.pending)
		return
	}
	// bitpack reads, but does not use, a little more than it needs.
	if len(src) < size+bitpack.PaddingInt64 {
		h.padded = resize(h.padded, size+bitpack.PaddingInt64)
		copy(h.padded, src)
		src = h.padded
	}
	bitpack.Unpack(h.pending, src, h.width)
}

// run returns the next value and how often it is known to repeat, which may be zero.
func (h *hybrid) run() (value int32, repeats int) {
	if len(h.pending) == 0 && h.packed == 0 && h.repeats == 0 {
		_ = h.nextRun() // The next read meets the same fault.
	}
	return h.repeated, h.repeats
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
		h.src = nil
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
