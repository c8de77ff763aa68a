package column

import (
	"context"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	maxHeaderBytes = 16 << 20
	maxPageBytes   = 256 << 20
	// Writers aim at pages of 1 MiB. One that needs more than this is read by one
	// copy in the process at a time.
	largePageBytes = 24 << 20
)

var (
	errLargePage  = Unsupported("it has a page of more than %d MiB", maxPageBytes>>20)
	largePageTurn = make(chan struct{}, 1)
)

// pages reads the pages of a chunk, one at a time.
type pages struct {
	source      io.ReaderAt
	codec       format.CompressionCodec
	offset, end int64
	// plainBytes is the whole chunk's size before compression.
	plainBytes int64

	codecs        *codecs
	stored, plain []byte
	hasTurn       bool
}

// page is uncompressed, and valid until the next is read.
type page struct {
	pageHeader
	// levels is set in version 2. In version 1 they start the body.
	levels, body []byte
}

func (p *pages) next(ctx context.Context) (page, error) {
	if err := ctx.Err(); err != nil {
		return page{}, err
	}
	header, err := p.readHeader()
	if err != nil {
		return page{}, err
	}
	if err := p.admit(ctx, header); err != nil {
		return page{}, err
	}
	p.stored = resize(p.stored, int(header.CompressedSize))
	if _, err := p.source.ReadAt(p.stored, p.offset); err != nil {
		return page{}, err
	}
	p.offset += int64(len(p.stored))
	if header.CRC.Valid && uint32(header.CRC.V) != crc32.ChecksumIEEE(p.stored) {
		return page{}, Damaged("a page fails its checksum")
	}
	return p.decompress(header)
}

// readHeader tries ever longer reads, since a header does not state its length.
func (p *pages) readHeader() (pageHeader, error) {
	for size := int64(256); ; size *= 16 {
		p.stored = resize(p.stored, int(min(size, p.end-p.offset)))
		if _, err := p.source.ReadAt(p.stored, p.offset); err != nil {
			return pageHeader{}, err
		}
		var header pageHeader
		n, err := Decode(p.stored, &header)
		if err == nil {
			p.offset += int64(n)
			return header, nil
		}
		if size >= min(p.end-p.offset, maxHeaderBytes) {
			return header, Damaged("there is no page header at byte %d", p.offset)
		}
	}
}

// admit checks a page's sizes before anything is allocated for it.
func (p *pages) admit(ctx context.Context, h pageHeader) error {
	stored, plain := int64(h.CompressedSize), int64(h.UncompressedSize)
	switch {
	case stored < 0 || plain < 0 || stored > p.end-p.offset || plain > max(p.plainBytes, largePageBytes):
		return Damaged("the page at byte %d does not fit its column", p.offset)
	case max(stored, plain) > maxPageBytes:
		return errLargePage
	case stored+plain <= largePageBytes || p.hasTurn:
		return nil
	}
	select {
	case largePageTurn <- struct{}{}:
		p.hasTurn = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pages) decompress(h pageHeader) (page, error) {
	out := page{pageHeader: h, body: p.stored}
	compressed := p.codec != format.Uncompressed
	if v2 := h.V2.V; h.Type == format.DataPageV2 {
		repetition, definition := int64(v2.RepetitionLevelsByteLength), int64(v2.DefinitionLevelsByteLength)
		n := repetition + definition
		if repetition < 0 || definition < 0 || n > int64(min(h.CompressedSize, h.UncompressedSize)) {
			return out, Damaged("a page's levels are longer than the page")
		}
		out.levels, out.body = p.stored[:n], p.stored[n:]
		compressed = compressed && (v2.IsCompressed.V || !v2.IsCompressed.Valid)
	}
	size := int(h.UncompressedSize) - len(out.levels)
	if size == 0 {
		out.body = nil
	} else if compressed {
		p.plain = resize(p.plain, size)
		err := p.codecs.decompress(p.codec, p.plain, out.body)
		out.body = p.plain
		return out, err
	}
	return out, nil
}
