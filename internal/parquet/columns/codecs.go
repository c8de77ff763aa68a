package columns

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errSize = errors.New("its size is not the stated one")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress fills plain exactly, and allocates nothing by what data claims.
func decompress(codec format.CompressionCodec, plain, data []byte) error {
	switch codec {
	case format.Uncompressed:
		copy(plain, data)
		return checkSize(plain, len(data), nil)
	case format.Snappy:
		if n, err := snappy.DecodedLen(data); err != nil || n != len(plain) {
			return checkSize(plain, n, err)
		}
		_, err := snappy.Decode(plain, data)
		return err
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return err
		}
		out, err := decoder.DecodeAll(data, plain[:0])
		return checkSize(plain, len(out), err)
	case format.Gzip:
		stream, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return err
		}
		return readExactly(plain, stream)
	case format.Brotli:
		return readExactly(plain, brotli.NewReader(bytes.NewReader(data)))
	case format.Lz4, format.Lz4Raw:
		// Under the older name, Hadoop frames the blocks and other writers do not.
		if codec == format.Lz4 && hadoopLZ4(plain, data) {
			return nil
		}
		n, err := lz4.UncompressBlock(data, plain)
		return checkSize(plain, n, err)
	}
	return fmt.Errorf("codec %d is not supported", codec)
}

func checkSize(plain []byte, n int, err error) error {
	if err == nil && n != len(plain) {
		return errSize
	}
	return err
}

func readExactly(plain []byte, stream io.Reader) error {
	if _, err := io.ReadFull(stream, plain); err != nil {
		return err
	}
	// Reading on to the end verifies the stream's checksum.
	extra, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	return checkSize(plain, len(plain)+int(extra), err)
}

// hadoopLZ4 reads frames: a plain size, then blocks that each follow their size.
func hadoopLZ4(plain, data []byte) bool {
	var inFrame int64
	for len(data) >= 4 {
		size := int64(binary.BigEndian.Uint32(data))
		data = data[4:]
		if inFrame == 0 {
			inFrame = size
			continue
		}
		if size > int64(len(data)) || inFrame > int64(len(plain)) {
			return false
		}
		n, err := lz4.UncompressBlock(data[:size], plain[:inFrame])
		if err != nil {
			return false
		}
		plain, data, inFrame = plain[n:], data[size:], inFrame-int64(n)
	}
	return len(plain) == 0 && len(data) == 0
}
