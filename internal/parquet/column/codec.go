package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errLength = errors.New("not of the stated length")

// codecs calls the compression libraries directly, because parquet-go's wrappers
// let the input decide how much is allocated. It makes their state on first use.
type codecs struct {
	gzipReader   gzip.Reader
	gzipWriter   *gzip.Writer
	brotliWriter *brotli.Writer
	zstdDecoder  *zstd.Decoder
	zstdEncoder  *zstd.Encoder
}

// decompress fills dst exactly.
func (c *codecs) decompress(codec format.CompressionCodec, dst, src []byte) (err error) {
	switch codec {
	case format.Snappy:
		err = decodeSnappy(dst, src)
	case format.Gzip:
		if err = c.gzipReader.Reset(bytes.NewReader(src)); err == nil {
			err = readExactly(dst, &c.gzipReader)
		}
	case format.Brotli:
		err = readExactly(dst, brotli.NewReader(bytes.NewReader(src)))
	case format.Zstd:
		err = c.decodeZstd(dst, src)
	case format.Lz4Raw:
		err = decodeLZ4(dst, src)
	case format.Lz4: // Writers disagreed on whether this has Hadoop's framing.
		if decodeHadoopLZ4(dst, src) != nil {
			err = decodeLZ4(dst, src)
		}
	default:
		return Unsupported("its codec, %s, is not supported", codec)
	}
	if err != nil {
		return Damaged("a page is not valid %s (%v)", codec, err)
	}
	return nil
}

func decodeSnappy(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errLength
	}
	_, err := s2.Decode(dst, src)
	return err
}

// readExactly reads on to the end, where the checksum is.
func readExactly(dst []byte, r io.Reader) error {
	if _, err := io.ReadFull(r, dst); err != nil {
		return err
	}
	_, err := io.ReadFull(r, make([]byte, 1))
	switch err {
	case io.EOF:
		return nil
	case nil:
		return errLength
	}
	return err
}

func (c *codecs) decodeZstd(dst, src []byte) (err error) {
	if c.zstdDecoder == nil {
		c.zstdDecoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	out, err := c.zstdDecoder.DecodeAll(src, dst[:0])
	if err == nil && len(out) != len(dst) {
		return errLength
	}
	if len(out) > 0 && len(dst) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return err
}

func decodeLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errLength
	}
	return err
}

// decodeHadoopLZ4 reads frames: a decoded length, then blocks with their encoded lengths.
func decodeHadoopLZ4(dst, src []byte) error {
	for owed := 0; len(src) > 0; {
		if len(src) < 4 {
			return errLength
		}
		length := int64(binary.BigEndian.Uint32(src))
		src = src[4:]
		switch {
		case owed == 0 && length <= int64(len(dst)):
			owed = int(length)
		case owed > 0 && length <= int64(len(src)):
			n, err := lz4.UncompressBlock(src[:length], dst[:owed])
			if err != nil {
				return err
			}
			dst, src, owed = dst[n:], src[length:], owed-n
		default:
			return errLength
		}
	}
	if len(dst) > 0 {
		return errLength
	}
	return nil
}

// compress takes a codec that decompress knows, and reuses dst.
func (c *codecs) compress(codec format.CompressionCodec, dst, src []byte) ([]byte, error) {
	switch codec {
	case format.Snappy:
		return s2.EncodeSnappy(resize(dst, s2.MaxEncodedLen(len(src))), src), nil
	case format.Gzip:
		if c.gzipWriter == nil {
			c.gzipWriter = gzip.NewWriter(nil)
		}
		return encodeStream(c.gzipWriter, dst, src)
	case format.Brotli:
		if c.brotliWriter == nil {
			c.brotliWriter = brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 4, LGWin: 20})
		}
		return encodeStream(c.brotliWriter, dst, src)
	case format.Zstd:
		return c.encodeZstd(dst, src)
	case format.Lz4Raw:
		return appendLZ4(dst[:0], src)
	case format.Lz4:
		return encodeHadoopLZ4(dst, src)
	}
	return append(dst[:0], src...), nil
}

type streamWriter interface {
	io.WriteCloser
	Reset(io.Writer)
}

func encodeStream(w streamWriter, dst, src []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst[:0])
	w.Reset(out)
	_, err := w.Write(src)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func (c *codecs) encodeZstd(dst, src []byte) (_ []byte, err error) {
	if c.zstdEncoder == nil {
		c.zstdEncoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(pageBytes),
			zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	return c.zstdEncoder.EncodeAll(src, dst[:0]), nil
}

func appendLZ4(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, dst[len(dst):cap(dst)], nil)
	return dst[:len(dst)+n], err
}

// encodeHadoopLZ4 writes frames of one block, which fit the buffer of Hadoop's reader.
func encodeHadoopLZ4(dst, src []byte) (_ []byte, err error) {
	dst = dst[:0]
	for block := range slices.Chunk(src, 128<<10) {
		dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(block))), 0, 0, 0, 0)
		start := len(dst)
		if dst, err = appendLZ4(dst, block); err != nil {
			return nil, err
		}
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, nil
}

// resize returns a slice of length n with any content, reusing s if it can.
func resize[T byte | int32 | int64](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+min(n/4, pageBytes))
	}
	return s[:n]
}
