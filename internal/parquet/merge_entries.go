package parquet

import (
	"encoding/binary"
	"slices"
)

// entryList is the values of a dictionary, which are asked for by their index.
type entryList struct {
	entries values
	// ends holds where each entry ends in entries.data. Entries of a fixed width are found without it.
	ends []uint32
}

// reset takes the given values, and returns the bytes of the longest.
func (l *entryList) reset(v values) (longest int) {
	l.entries, l.ends = v, l.ends[:0]
	for end := 0; v.width == 0 && end < len(v.data); {
		length := int(binary.LittleEndian.Uint32(v.data[end:]))
		end += lengthBytes + length
		l.ends, longest = append(l.ends, uint32(end)), max(longest, length)
	}
	return max(longest, v.width)
}

func (l *entryList) entry(index int32) []byte {
	if width := l.entries.width; width > 0 {
		return l.entries.data[int(index)*width:][:width]
	}
	start := uint32(lengthBytes)
	if index > 0 {
		start += l.ends[index-1]
	}
	return l.entries.data[start:l.ends[index]]
}

// appendTo adds the entries with these indices to some values.
func (l *entryList) appendTo(v *values, indices []int32) {
	const word = 8
	if v.width != word {
		for _, index := range indices {
			v.add(l.entry(index))
		}
		return
	}
	// The usual width is worth a loop that makes no call for each value.
	start, entries := len(v.data), l.entries.data
	v.data = slices.Grow(v.data, word*len(indices))[:start+word*len(indices)]
	for i, index := range indices {
		*(*[word]byte)(v.data[start+word*i:]) = [word]byte(entries[word*int(index):])
	}
}
