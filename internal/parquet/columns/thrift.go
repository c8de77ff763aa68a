package columns

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These are the parts of parquet.thrift that we use. Leaving out the rest
// spares decoding the statistics of every column and page.

type footer struct {
	Schema    []schemaElement `thrift:"2,required"`
	Rows      int64           `thrift:"3,required"`
	RowGroups []rowGroup      `thrift:"4,required"`
}

type schemaElement struct {
	Type       thrift.Null[int32]         `thrift:"1,optional"`
	Repetition format.FieldRepetitionType `thrift:"3,optional"`
	Name       string                     `thrift:"4,required"`
	Children   int32                      `thrift:"5,optional"`
}

type rowGroup struct {
	Chunks []columnChunk `thrift:"1,required"`
	Rows   int64         `thrift:"3,required"`
}

type columnChunk struct {
	Meta chunkMeta `thrift:"3,required"`
}

type chunkMeta struct {
	Type             format.Type             `thrift:"1,required"`
	Path             []string                `thrift:"3,required"`
	Codec            format.CompressionCodec `thrift:"4,required"`
	Values           int64                   `thrift:"5,required"`
	PlainBytes       int64                   `thrift:"6,required"`
	Bytes            int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
}

func (m *chunkMeta) start() int64 {
	if m.DictionaryOffset > 0 && m.DictionaryOffset < m.DataOffset {
		return m.DictionaryOffset
	}
	return m.DataOffset
}

type pageHeader struct {
	Type       format.PageType    `thrift:"1,required"`
	PlainBytes int32              `thrift:"2,required"`
	Bytes      int32              `thrift:"3,required"`
	CRC        thrift.Null[int32] `thrift:"4,optional"`
	V1         pageV1             `thrift:"5,optional"`
	Dictionary pageDictionary     `thrift:"7,optional"`
	V2         pageV2             `thrift:"8,optional"`
}

type pageV1 struct {
	Values             int32           `thrift:"1,required"`
	Encoding           format.Encoding `thrift:"2,required"`
	DefinitionEncoding format.Encoding `thrift:"3,required"`
	RepetitionEncoding format.Encoding `thrift:"4,required"`
}

type pageDictionary struct {
	Values int32 `thrift:"1,required"`
}

type pageV2 struct {
	Values          int32             `thrift:"1,required"`
	Encoding        format.Encoding   `thrift:"4,required"`
	DefinitionBytes int32             `thrift:"5,required"`
	RepetitionBytes int32             `thrift:"6,required"`
	Compressed      thrift.Null[bool] `thrift:"7,optional"`
}

// unmarshal decodes the struct at the start of data and returns its length. It
// gives io.ErrUnexpectedEOF if the struct goes on past the data.
func unmarshal[T footer | pageHeader](data []byte, into *T) (int, error) {
	// The library recurses without limit, and a stack overflow ends the process.
	m := measure{data: data}
	m.value(thrift.STRUCT, 0)
	if m.err != nil {
		return 0, m.err
	}
	n := len(data) - len(m.data)
	return n, thrift.Unmarshal(new(thrift.CompactProtocol), data[:n], into)
}

// measure walks over a value in Thrift's compact protocol.
type measure struct {
	data []byte
	err  error
}

func (m *measure) value(kind thrift.Type, depth int) {
	if depth > 16 {
		m.fail(errors.New("nested too deeply"))
		return
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		m.skip(1)
	case thrift.I16, thrift.I32, thrift.I64:
		m.varint()
	case thrift.DOUBLE:
		m.skip(8)
	case thrift.BINARY:
		m.skip(m.varint())
	case thrift.LIST, thrift.SET:
		count, item := m.nibbles()
		if count == 15 {
			count = m.varint()
		}
		for ; count > 0 && m.err == nil; count-- {
			m.value(item, depth+1)
		}
	case thrift.STRUCT:
		m.fields(depth)
	default:
		m.fail(errors.New("a field of unknown type"))
	}
}

func (m *measure) fields(depth int) {
	for m.err == nil {
		step, kind := m.nibbles()
		if kind == thrift.STOP {
			return
		}
		if step == 0 {
			m.varint()
		}
		if kind != thrift.TRUE && kind != thrift.FALSE {
			m.value(kind, depth+1)
		}
	}
}

func (m *measure) nibbles() (uint64, thrift.Type) {
	before := m.data
	if m.skip(1); m.err != nil {
		return 0, thrift.STOP
	}
	return uint64(before[0] >> 4), thrift.Type(before[0] & 15)
}

func (m *measure) varint() uint64 {
	value, n := binary.Uvarint(m.data)
	if n <= 0 {
		m.fail(io.ErrUnexpectedEOF)
		return 0
	}
	m.data = m.data[n:]
	return value
}

func (m *measure) skip(n uint64) {
	if n > uint64(len(m.data)) {
		m.fail(io.ErrUnexpectedEOF)
		return
	}
	m.data = m.data[n:]
}

func (m *measure) fail(err error) {
	if m.err == nil {
		m.err = err
	}
}
