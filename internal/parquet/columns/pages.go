package columns

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	maxHeaderBytes = 16 << 20
	maxPageBytes   = 1 << 30
	// A page larger than this is believed only if its chunk is as large.
	usualPageBytes = 8 << 20
)

// pages decodes the pages of a column chunk, one at a time.
type pages struct {
	source *source
	meta   *chunkMeta

	definitions, repetitions runs
	values                   values
	// plain and dictionary are the decompressed pages that values points into.
	plain, dictionary []byte
}

// next loads a page and returns its number of entries: none for a dictionary.
func (p *pages) next(leaf *Leaf) (int64, error) {
	header, err := p.readHeader()
	if err != nil {
		return 0, err
	}
	size := int64(header.PlainBytes)
	if size < 0 || size > maxPageBytes || size > max(usualPageBytes, p.meta.PlainBytes) || int64(header.Bytes) > p.meta.Bytes {
		return 0, damaged("a page claims to be larger than its column")
	}
	body, err := p.source.take(int(header.Bytes))
	if err != nil {
		return 0, err
	}
	if header.CRC.Valid && crc32.ChecksumIEEE(body) != uint32(header.CRC.V) {
		return 0, damaged("a page fails its checksum")
	}
	switch header.Type {
	case format.DataPage:
		return int64(header.V1.Values), p.loadV1(leaf, header, body)
	case format.DataPageV2:
		return int64(header.V2.Values), p.loadV2(leaf, header, body)
	case format.DictionaryPage:
		if err := p.decompress(&p.dictionary, body, int(size)); err != nil {
			return 0, err
		}
		return 0, p.values.setDictionary(leaf.kind, p.dictionary, int(header.Dictionary.Values))
	}
	return 0, damaged("a page has the unknown type %d", header.Type)
}

func (p *pages) readHeader() (*pageHeader, error) {
	if err := p.source.ctx.Err(); err != nil {
		return nil, err
	}
	for want := 1 << 10; ; want *= 4 {
		data, err := p.source.peek(want)
		if err != nil {
			return nil, err
		}
		var header pageHeader
		n, err := unmarshal(data, &header)
		if err == nil {
			_, err = p.source.take(n)
			return &header, err
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) || len(data) < want || want >= maxHeaderBytes {
			return nil, damaged("page header: %v", err)
		}
	}
}

func (p *pages) loadV1(leaf *Leaf, header *pageHeader, body []byte) error {
	if err := p.decompress(&p.plain, body, int(header.PlainBytes)); err != nil {
		return err
	}
	data, err := p.repetitions.resetPrefixed(p.plain, leaf.maxRepetition, header.V1.RepetitionEncoding)
	if err != nil {
		return err
	}
	if data, err = p.definitions.resetPrefixed(data, leaf.valueLevel, header.V1.DefinitionEncoding); err != nil {
		return err
	}
	return p.values.reset(leaf.kind, header.V1.Encoding, data)
}

// resetPrefixed starts on the levels of a version 1 page, and returns the rest.
func (r *runs) resetPrefixed(data []byte, highest uint32, encoding format.Encoding) ([]byte, error) {
	if highest == 0 {
		r.resetLevels(nil, 0)
		return data, nil
	}
	if encoding != format.RLE {
		return nil, damaged("levels have the unsupported encoding %d", encoding)
	}
	levels, rest, ok := cutPrefixed(data)
	if !ok {
		return nil, damaged("levels run past the end of their page")
	}
	r.resetLevels(levels, highest)
	return rest, nil
}

func (p *pages) loadV2(leaf *Leaf, header *pageHeader, body []byte) error {
	repetitions, definitions := int64(header.V2.RepetitionBytes), int64(header.V2.DefinitionBytes)
	levels := repetitions + definitions
	if repetitions < 0 || definitions < 0 || levels > int64(min(header.Bytes, header.PlainBytes)) {
		return damaged("levels run past the end of their page")
	}
	p.repetitions.resetLevels(body[:repetitions], leaf.maxRepetition)
	p.definitions.resetLevels(body[repetitions:levels], leaf.valueLevel)
	data := body[levels:]
	if compressed := header.V2.Compressed; compressed.V || !compressed.Valid {
		if err := p.decompress(&p.plain, data, int(header.PlainBytes)-int(levels)); err != nil {
			return err
		}
		data = p.plain
	}
	return p.values.reset(leaf.kind, header.V2.Encoding, data)
}

func (p *pages) decompress(into *[]byte, data []byte, size int) error {
	if cap(*into) < size {
		p.source.pool.put(*into)
		*into = p.source.pool.get(size)
	}
	*into = (*into)[:size]
	if size == 0 {
		return nil
	}
	if err := decompress(p.meta.Codec, *into, data); err != nil {
		return damaged("a page does not decompress: %v", err)
	}
	return nil
}

func (p *pages) release() {
	for _, buffer := range [][]byte{p.plain, p.dictionary, p.source.joined} {
		p.source.pool.put(buffer)
	}
}

// cutPrefixed splits off bytes that are preceded by their length.
func cutPrefixed(data []byte) (item, rest []byte, ok bool) {
	if len(data) < 4 {
		return nil, nil, false
	}
	end := 4 + int64(binary.LittleEndian.Uint32(data))
	if end > int64(len(data)) {
		return nil, nil, false
	}
	return data[4:end], data[end:], true
}
