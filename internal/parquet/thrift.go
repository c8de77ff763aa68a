package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

var compact thrift.CompactProtocol

// encodeThrift returns the Thrift form of a struct.
func encodeThrift[T any](v *T) ([]byte, error) { return thrift.Marshal(&compact, v) }

// decodeThrift reads the Thrift struct at the start of data, and returns its length.
// The result refers to data.
func decodeThrift[T any](data []byte, v *T) (int, error) {
	// The decoder recurses as deep as its input says, and a stack overflow cannot
	// be recovered from, so the depth is checked first.
	r := compact.NewReaderFromBytes(data)
	if err := skip(r, thrift.STRUCT, maxThriftDepth); err != nil {
		return 0, err
	}
	return r.BytesRead(), thrift.NewDecoder(compact.NewReaderFromBytes(data)).Decode(v)
}

func skip(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth == 0 {
		return errors.New("nested too deeply")
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		list, err = r.ReadList()
		for i := int32(0); i < list.Size && err == nil; i++ {
			err = skip(r, list.Type, depth-1)
		}
	case thrift.STRUCT:
		err = skipFields(r, depth-1)
	default:
		err = errors.New("a Thrift type that Parquet does not use")
	}
	return err
}

func skipFields(r thrift.Reader, depth int) error {
	for {
		field, err := r.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE {
			continue // The type is the value.
		}
		if err := skip(r, field.Type, depth); err != nil {
			return err
		}
	}
}
