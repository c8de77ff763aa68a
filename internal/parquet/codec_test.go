package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

func TestTheFormsOfLZ4(t *testing.T) {
	half := bytes.Repeat([]byte("delta "), 50)
	size := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	compress := func(plain []byte) []byte {
		block := make([]byte, lz4.CompressBlockBound(len(plain)))
		n, err := lz4.CompressBlock(plain, block, nil)
		if err != nil {
			t.Fatal(err)
		}
		return block[:n]
	}
	want, block := slices.Concat(half, half), slices.Concat(size(len(compress(half))), compress(half))
	for name, data := range map[string][]byte{
		"bare":                    compress(want),
		"two frames":              slices.Concat(size(len(half)), block, size(len(half)), block),
		"one frame of two blocks": slices.Concat(size(len(want)), block, block),
	} {
		t.Run(name, func(t *testing.T) {
			got := make([]byte, len(want))
			if err := decompress(format.Lz4, got, data); err != nil || !bytes.Equal(got, want) {
				t.Errorf("got %q, %v", got, err)
			}
			if decompress(format.Lz4, got, data[:len(data)-1]) == nil {
				t.Error("accepted it cut short")
			}
		})
	}
}
