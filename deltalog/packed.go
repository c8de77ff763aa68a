package deltalog

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// PackedPartition is a Partition in a seventh of the memory. It is safe for concurrent use.
type PackedPartition struct {
	// Values is as in Partition.
	Values []string

	// packs has one for each spelling of the values.
	packs  []*pack
	detail Detail
	// isDistinct says that no file is there twice.
	isDistinct atomic.Bool
}

// MaxLen returns the number of files, if no checkpoint has listed one twice, and else more.
func (p *PackedPartition) MaxLen() (count int) {
	for _, pack := range p.packs {
		count += pack.count
	}
	return count
}

// Unpack returns the partition's files, in a new slice and in no particular order.
func (p *PackedPartition) Unpack() []File {
	count := p.MaxLen()
	files := make([]File, 0, count)
	for _, pack := range p.packs {
		files = pack.appendFiles(files, p.detail)
	}
	if p.isDistinct.Load() {
		return files
	}
	hashes := make([]uint32, count)
	for i := range files {
		hashes[i] = uint32(maphash.String(pathSeed, files[i].Path))
	}
	files = distinct(files, hashes, make([]uint32, tableSize(count)))
	p.isDistinct.Store(len(files) == count)
	return files
}

// LiveFiles yields the files of all the partitions, whether they are packed or not.
func (s *Snapshot) LiveFiles() iter.Seq[File] {
	return func(yield func(File) bool) {
		stops := func(f File) bool { return !yield(f) }
		for _, p := range s.Partitions {
			if slices.ContainsFunc(p.Files, stops) {
				return
			}
		}
		for _, p := range s.Packed {
			if slices.ContainsFunc(p.Unpack(), stops) {
				return
			}
		}
	}
}

// packer packs live files as they are read, so that no more than a few blocks are in memory at once.
type packer struct {
	detail Detail
	// offered counts the files of all the blocks, live or not.
	offered atomic.Int64

	mutex sync.Mutex
	// packs is by id of valueSets.
	packs []*pack
	ages  ages
}

// splitPaths spares each block the memory for its split paths.
var splitPaths = sync.Pool{New: func() any { return new([blockFiles]splitPath) }}

// add packs a block's live files. Order is the block's place in the log.
func (p *packer) add(b *block, order int64) {
	paths := splitPaths.Get().(*[blockFiles]splitPath)
	defer splitPaths.Put(paths)
	likelyAt := -1
	for i := range b.entries {
		paths[i].split(b.file(i).Path, likelyAt)
		likelyAt = paths[i].at
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	for i, e := range b.entries {
		if e.values != superseded {
			p.packOf(e.values).add(b.file(i), &paths[i], p.detail)
		}
	}
	if p.detail&Ages != 0 {
		p.ages.offer(b, order)
	}
}

func (p *packer) packOf(id uint32) *pack {
	for len(p.packs) <= int(id) {
		p.packs = append(p.packs, &pack{})
	}
	return p.packs[id]
}

// partitions groups the packs by their canonical values.
func (p *packer) partitions(sets *valueSets, schema Schema, mark Mark) (partitions []*PackedPartition, _ error) {
	byValues := map[string]*PackedPartition{}
	var invalid []*ValueError
	for id, pack := range p.packs {
		if pack.count == 0 {
			continue
		}
		placed := place(sets.pairs[id], schema.Partition)
		if placed.invalid != nil {
			invalid = append(invalid, placed.errorFor(mark, slices.MinFunc(pack.appendFiles(nil, p.detail), byPath)))
			continue
		}
		key := valuesKey(placed.values)
		if byValues[key] == nil {
			byValues[key] = &PackedPartition{Values: placed.values, detail: p.detail}
			partitions = append(partitions, byValues[key])
		}
		byValues[key].packs = append(byValues[key].packs, pack)
	}
	if len(invalid) > 0 {
		// Ids are given out in the order of reading, which varies.
		return nil, slices.MinFunc(invalid, func(a, b *ValueError) int { return cmp.Compare(a.Path, b.Path) })
	}
	return partitions, nil
}

func byPath(a, b File) int { return strings.Compare(a.Path, b.Path) }
