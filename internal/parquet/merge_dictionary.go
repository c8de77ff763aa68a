package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"
)

// maxDictionaryBytes is what other writers allow, and so what readers expect.
const maxDictionaryBytes = 1 << 20

var (
	dictionarySeed = maphash.MakeSeed()
	integerSeed    = maphash.String(dictionarySeed, "integers")
)

// dictionary numbers distinct values in the order that they come. It probes a table
// of its own, since a Go map would copy each key and take twice as long.
type dictionary struct {
	entryList
	// slots is a power of two long, and at most half full.
	slots []dictionarySlot
	// longBytes is the length of the long values that indices stand for, repeats included.
	longBytes int
}

type dictionarySlot struct {
	hash uint32
	// number is the entry's index plus one.
	number int32
}

func (d *dictionary) size() int { return len(d.ends) }

func (d *dictionary) indexWidth() int { return bits.Len(uint(max(1, d.size()-1))) }

// fullness is zero until the dictionary is full.
func (d *dictionary) fullness() int {
	if d.paysWell() {
		return len(d.entries.data) / (2 * longDictionaryBytes)
	}
	return len(d.entries.data) / maxDictionaryBytes
}

// count notes a use of a value.
func (d *dictionary) count(value []byte) {
	if len(value) >= longValueBytes {
		d.longBytes += len(value)
	}
}

// paysWell reports whether long values would take several times the room without the dictionary.
func (d *dictionary) paysWell() bool { return d.longBytes > 4*len(d.entries.data) }

func (d *dictionary) heldBytes() int { return cap(d.entries.data) + 4*cap(d.ends) + 8*len(d.slots) }

// freeze frees what only indexOf needs.
func (d *dictionary) freeze() { d.slots = nil }

// lookups is the buffers with which values are looked up in a dictionary.
type lookups struct {
	values  [][]byte
	hashes  []uint32
	indices []int32
	// touched keeps the compiler from dropping loads whose only use is to fill the cache.
	touched byte
}

// lookupStep is how many values are sought together. Their slots and entries fit the nearest cache.
const lookupStep = 128

// lookUp sets the indices of the values, and adds those that are new.
func (d *dictionary) lookUp(l *lookups) {
	l.indices = l.indices[:0]
	for step := range slices.Chunk(l.values, lookupStep) {
		for 2*(d.size()+len(step)) >= len(d.slots) {
			d.grow()
		}
		l.hashes = l.hashes[:0]
		for _, value := range step {
			l.hashes = append(l.hashes, hashOf(value))
		}
		l.touched += d.touch(l.hashes)
		for i, value := range step {
			l.indices = append(l.indices, d.indexOf(value, l.hashes[i]))
		}
	}
}

func hashOf(value []byte) uint32 {
	if len(value) != 8 {
		return uint32(maphash.Bytes(dictionarySeed, value))
	}
	const odd = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(binary.LittleEndian.Uint64(value)^integerSeed, odd)
	return uint32(high ^ low>>32)
}

// touch loads the slots and entries that the hashes lead to. In loops of their own, these misses of the cache overlap.
func (d *dictionary) touch(hashes []uint32) (sum byte) {
	if len(d.entries.data) < 32<<10 {
		return 0
	}
	var places [lookupStep]uint32
	for i, hash := range hashes {
		places[i] = uint32(d.slots[hash&uint32(len(d.slots)-1)].number)
	}
	for i, number := range places[:len(hashes)] {
		places[i] = number * uint32(d.entries.width)
		if d.entries.width == 0 {
			places[i] = d.ends[max(number, 1)-1]
		}
	}
	for _, end := range places[:len(hashes)] {
		sum += d.entries.data[max(end, 1)-1] + d.entries.data[max(end, 32)-32]
	}
	return sum
}

// indexOf needs a free slot.
func (d *dictionary) indexOf(value []byte, hash uint32) int32 {
	mask := uint32(len(d.slots) - 1)
	at := hash & mask
	for ; d.slots[at].number != 0; at = (at + 1) & mask {
		if slot := d.slots[at]; slot.hash == hash && bytes.Equal(d.entry(slot.number-1), value) {
			return slot.number - 1
		}
	}
	d.entries.data = withRoom(d.entries.data, lengthBytes+len(value))
	d.entries.add(value)
	d.ends = append(withRoom(d.ends, 1), uint32(len(d.entries.data)))
	d.slots[at] = dictionarySlot{hash, int32(d.size())}
	return int32(d.size() - 1)
}

func (d *dictionary) grow() {
	old := d.slots
	d.slots = make([]dictionarySlot, max(64, 2*len(old)))
	mask := uint32(len(d.slots) - 1)
	for _, slot := range old {
		if slot.number == 0 {
			continue
		}
		at := slot.hash & mask
		for d.slots[at].number != 0 {
			at = (at + 1) & mask
		}
		d.slots[at] = slot
	}
}

// hardlyRepeats reports whether a sample of values is so varied that there must be some
// 100,000 distinct ones, which no dictionary holds. Indexing those takes a third of a merge's time.
func (d *dictionary) hardlyRepeats(values int) bool {
	const sample = 4000
	return values >= sample && d.size() > values-values/50
}

// shortens reports whether the dictionary and the indices are shorter than the values.
func (d *dictionary) shortens(indices []int32) bool {
	plain := 0
	for _, index := range indices {
		plain += len(d.entry(index))
	}
	if d.entries.width == 0 {
		plain += lengthBytes * len(indices)
	}
	return len(d.entries.data)+len(indices)*d.indexWidth()/8 < plain
}
