// Package vectortest writes deletion vectors for tests.
package vectortest

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/deltasync/deltasync/deltalog"
)

// Portable returns the positions in the form that Spark writes.
func Portable(positions ...uint64) []byte {
	bitmap := roaring64.BitmapOf(positions...)
	bitmap.RunOptimize()
	data, err := bitmap.ToBytes()
	if err != nil {
		panic(err)
	}
	return append(binary.LittleEndian.AppendUint32(nil, 1681511377), data...)
}

// File returns a file that holds one vector, at offset 1.
func File(data []byte) []byte {
	file := append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(data))), data...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(data))
}

// Inline returns the descriptor of an inline vector, or nil for no positions.
func Inline(positions ...uint64) *deltalog.DeletionVector {
	if len(positions) == 0 {
		return nil
	}
	return InlineBytes(Portable(positions...), len(positions))
}

// InlineBytes returns a descriptor for any bytes.
func InlineBytes(data []byte, cardinality int) *deltalog.DeletionVector {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
	var text []byte
	for i := 0; i < len(data); i += 4 {
		var word [4]byte
		copy(word[:], data[i:])
		for power := uint32(85 * 85 * 85 * 85); power > 0; power /= 85 {
			text = append(text, digits[binary.BigEndian.Uint32(word[:])/power%85])
		}
	}
	return &deltalog.DeletionVector{
		StorageType: "i", PathOrInlineDv: string(text), SizeInBytes: int32(len(data)), Cardinality: int64(cardinality),
	}
}
