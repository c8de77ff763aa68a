// Package column reads a Parquet column chunk as batches of levels and values,
// and writes such batches as a new chunk. Its memory follows the size of a
// page, never that of a chunk or a count that the file claims.
package column

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// ErrDamaged means that the bytes are not valid Parquet.
var ErrDamaged = errors.New("damaged Parquet")

// Damaged returns an ErrDamaged with a reason.
func Damaged(reason string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(reason, args...))
}

// Unsupported returns an error that matches errors.ErrUnsupported, for valid
// Parquet that cannot be copied.
func Unsupported(reason string, args ...any) error {
	return unsupportedError(fmt.Sprintf(reason, args...))
}

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

// Metadata is format.ColumnMetaData, less what a copy leaves out. That type
// writes an unknown count of nulls as zero, which makes engines skip rows.
type Metadata struct {
	Type                  format.Type                            `thrift:"1,required"`
	Encodings             thrift.Slice[format.Encoding]          `thrift:"2,required"`
	Path                  thrift.Slice[string]                   `thrift:"3,required"`
	Codec                 format.CompressionCodec                `thrift:"4,required"`
	NumValues             int64                                  `thrift:"5,required"`
	TotalUncompressedSize int64                                  `thrift:"6,required"`
	TotalCompressedSize   int64                                  `thrift:"7,required"`
	DataPageOffset        int64                                  `thrift:"9,required"`
	DictionaryPageOffset  int64                                  `thrift:"11,optional"`
	Statistics            *Statistics                            `thrift:"12,optional"`
	EncodingStats         thrift.Slice[format.PageEncodingStats] `thrift:"13,optional"`
}

// Start is the offset of the chunk's first page.
func (m *Metadata) Start() int64 {
	if m.DictionaryPageOffset > 0 && m.DictionaryPageOffset < m.DataPageOffset {
		return m.DictionaryPageOffset
	}
	return m.DataPageOffset
}

// Statistics is format.Statistics with every field optional.
type Statistics struct {
	LegacyMax  thrift.Null[[]byte] `thrift:"1,optional"`
	LegacyMin  thrift.Null[[]byte] `thrift:"2,optional"`
	NullCount  thrift.Null[int64]  `thrift:"3,optional"`
	Max        thrift.Null[[]byte] `thrift:"5,optional"`
	Min        thrift.Null[[]byte] `thrift:"6,optional"`
	MaxIsExact thrift.Null[bool]   `thrift:"7,optional"`
	MinIsExact thrift.Null[bool]   `thrift:"8,optional"`
}

// pageHeader is format.PageHeader without statistics, for the same reason.
type pageHeader struct {
	Type             format.PageType                          `thrift:"1,required"`
	UncompressedSize int32                                    `thrift:"2,required"`
	CompressedSize   int32                                    `thrift:"3,required"`
	CRC              thrift.Null[int32]                       `thrift:"4,optional"`
	V1               thrift.Null[dataPageHeader]              `thrift:"5,optional"`
	Dictionary       thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
	V2               thrift.Null[format.DataPageHeaderV2]     `thrift:"8,optional"`
}

type dataPageHeader struct {
	NumValues          int32           `thrift:"1,required"`
	Encoding           format.Encoding `thrift:"2,required"`
	DefinitionEncoding format.Encoding `thrift:"3,required"`
	RepetitionEncoding format.Encoding `thrift:"4,required"`
}
