package manifests

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// Key orders a table's files: by partition, so that a query can skip whole manifests, and then by a hash of the path.
type Key struct {
	partition string
	hash      uint64
}

// PartitionKey returns the least key of a partition.
func PartitionKey(types []spec.Type, p spec.Partition) Key {
	var key []byte
	for i, v := range p {
		switch {
		case v == nil:
			key = append(key, 0)
		case types[i].Kind.IsInteger():
			key = binary.BigEndian.AppendUint64(append(key, 1), uint64(v.Integer())^1<<63)
		default:
			key = append(append(key, 1), bytes.ReplaceAll(v, []byte{0}, []byte{0, 0xFF})...)
			key = append(key, 0)
		}
	}
	return Key{partition: string(key)}
}

// Of returns the key of the file at a Delta path in the same partition. Stored keys
// depend on the hash, which is FNV-1a.
func (k Key) Of(path string) Key {
	k.hash = 14695981039346656037
	for i := range len(path) {
		k.hash = (k.hash ^ uint64(path[i])) * 1099511628211
	}
	return k
}

func (k Key) compare(other Key) int {
	if k.partition != other.partition {
		return strings.Compare(k.partition, other.partition)
	}
	return cmp.Compare(k.hash, other.hash)
}

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) {
	return hex.AppendEncode(nil, binary.BigEndian.AppendUint64([]byte(k.partition), k.hash)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	raw, err := hex.AppendDecode(nil, text)
	end := len(raw) - 8
	if err != nil || end < 0 {
		return errors.New("a manifest's key is damaged")
	}
	*k = Key{string(raw[:end]), binary.BigEndian.Uint64(raw[end:])}
	return nil
}
