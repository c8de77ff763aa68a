package sync_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	stdsync "sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

type row struct {
	ID int64 `parquet:"id"`
}

const rowsInFile = 64

// dataFile is a Parquet file whose ids count from 0.
var dataFile = stdsync.OnceValue(func() []byte {
	rows := make([]row, rowsInFile)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	var body bytes.Buffer
	if err := parquet.Write(&body, rows); err != nil {
		panic(err)
	}
	return body.Bytes()
})

// written stores a data file, and returns it with its size.
func written(table *deltatest.Table, f deltatest.File) deltatest.File {
	table.Put(table.Root+"/"+f.Path, dataFile())
	f.Size, f.Rows = int64(len(dataFile())), rowsInFile
	return f
}

// deleteRows stores a vector of a file's first n rows, and returns the file with it.
func deleteRows(table *deltatest.Table, f deltatest.File, n int64) deltatest.File {
	rows := roaring64.New()
	rows.AddRange(0, uint64(n))
	bitmap, err := rows.ToBytes()
	if err != nil {
		panic(err)
	}
	const magic = 1681511377
	data := append(binary.LittleEndian.AppendUint32(nil, magic), bitmap...)
	body := append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(data))), data...)
	url := fmt.Sprintf("%s/vector-%d.bin", table.Root, n)
	table.Put(url, binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(data)))
	f.Vector = &deltalog.DeletionVector{StorageType: "p", PathOrInlineDv: url, Offset: new(int32(1)), SizeInBytes: int32(len(data)), Cardinality: n}
	return f
}
