package columns

import (
	"encoding/binary"
	"math"
)

// deltas decodes DELTA_BINARY_PACKED integers.
type deltas struct {
	data []byte
	// left counts the values still to come. The first is in the header.
	left    uint64
	started bool
	value   int64

	miniblocks, perMiniblock uint64
	minimum                  int64
	widths                   []byte

	inMiniblock uint64
	packed      []byte
	bit, width  uint
}

func (d *deltas) reset(data []byte) bool {
	*d = deltas{}
	var header [3]uint64
	for i := range header {
		value, n := binary.Uvarint(data)
		if n <= 0 || value > math.MaxInt32 {
			return false
		}
		header[i], data = value, data[n:]
	}
	first, n := binary.Varint(data)
	perBlock, miniblocks, count := header[0], header[1], header[2]
	if n <= 0 || miniblocks == 0 || perBlock == 0 || perBlock%(miniblocks*8) != 0 {
		return false
	}
	*d = deltas{data: data[n:], left: count, value: first, miniblocks: miniblocks, perMiniblock: perBlock / miniblocks}
	return true
}

func (d *deltas) next() (int64, bool) {
	if d.left == 0 || d.started && d.inMiniblock == 0 && !d.startMiniblock() {
		return 0, false
	}
	d.left--
	if !d.started {
		d.started = true
		return d.value, true
	}
	low := min(d.width, 32)
	delta := bitsAt(d.packed, d.bit, low) | bitsAt(d.packed, d.bit+low, d.width-low)<<32
	d.bit += d.width
	d.inMiniblock--
	d.value += d.minimum + int64(delta)
	return d.value, true
}

func (d *deltas) startMiniblock() bool {
	if len(d.widths) == 0 {
		minimum, n := binary.Varint(d.data)
		if n <= 0 || d.miniblocks > uint64(len(d.data)-n) {
			return false
		}
		d.minimum, d.widths, d.data = minimum, d.data[n:][:d.miniblocks], d.data[n:][d.miniblocks:]
	}
	width := uint64(d.widths[0])
	if width > 64 || min(d.perMiniblock, d.left)*width > uint64(len(d.data))*8 {
		return false
	}
	size := min(d.perMiniblock*width/8, uint64(len(d.data)))
	d.packed, d.data, d.widths = d.data, d.data[size:], d.widths[1:]
	d.inMiniblock, d.bit, d.width = d.perMiniblock, 0, uint(width)
	return true
}

// cut is reset for integers that something follows, and returns that.
func (d *deltas) cut(data []byte) ([]byte, bool) {
	if !d.reset(data) {
		return nil, false
	}
	end := *d
	for end.left -= min(end.left, 1); end.left > 0; end.left -= min(end.left, end.perMiniblock) {
		if !end.startMiniblock() {
			return nil, false
		}
	}
	return end.data, true
}
