package columns

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// corrupt is what runs yields once its data is spent. No level or dictionary
// index is that high, so the caller's range check catches it.
const corrupt = math.MaxUint32

// runs decodes Parquet's hybrid of run lengths and bit packing.
type runs struct {
	data  []byte
	width uint
	// The current run has left more values: value, or else those in packed.
	left   int64
	value  uint32
	packed []byte
	bit    uint
}

func (r *runs) resetLevels(data []byte, highest uint32) {
	*r = runs{data: data, width: uint(bits.Len32(highest))}
	if highest == 0 {
		r.left = math.MaxInt64
	}
}

func (r *runs) next() uint32 {
	if r.left > 0 && r.packed == nil {
		r.left--
		return r.value
	}
	return r.unpack()
}

func (r *runs) unpack() uint32 {
	for r.left == 0 {
		if !r.startRun() {
			return corrupt
		}
	}
	r.left--
	if r.packed == nil {
		return r.value
	}
	value := bitsAt(r.packed, r.bit, r.width)
	r.bit += r.width
	return uint32(value)
}

func (r *runs) startRun() bool {
	header, n := binary.Uvarint(r.data)
	if n <= 0 || header > math.MaxUint32 {
		return false
	}
	data, count, width := r.data[n:], int64(header>>1), int64(r.width)
	r.packed, r.bit, r.value = nil, 0, 0
	switch {
	case header&1 == 0:
		size := (width + 7) / 8
		if size > int64(len(data)) {
			return false
		}
		r.left, r.value, r.data = count, uint32(bitsAt(data, 0, uint(size*8))), data[size:]
	case width == 0:
		r.left, r.data = count*8, data
	default:
		// Some writers leave out the padding of the last group.
		size := min(count*width, int64(len(data)))
		r.left, r.packed, r.data = size*8/width, data, data[size:]
	}
	return true
}

// repeats returns how many of the coming values are known to equal value.
func (r *runs) repeats(value uint32) int64 {
	if r.packed != nil || r.value != value {
		return 0
	}
	return r.left
}

// bitsAt returns up to 56 bits from a position in data.
func bitsAt(data []byte, bit, width uint) uint64 {
	data = data[bit/8:]
	if len(data) < 8 {
		var padded [8]byte
		copy(padded[:], data)
		data = padded[:]
	}
	return binary.LittleEndian.Uint64(data) >> (bit % 8) & (1<<width - 1)
}
