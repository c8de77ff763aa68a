package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// lazily keeps the parsing of a schema out of the start of every process.
func lazily(schema string) func() *avro.Schema {
	return sync.OnceValue(func() *avro.Schema { return avro.MustParse(schema) })
}

// field spells a field of an Avro record. Readers find it by its id.
func field(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

// byColumn spells a map from field ids to values, which Avro can hold only as an array.
func byColumn(keyID, valueID int32, valueType string) string {
	name := fmt.Sprintf("k%d_v%d", keyID, valueID)
	pair := record(name, field(keyID, "key", `"int"`), field(valueID, "value", valueType))
	return `{"type":"array","logicalType":"map","items":` + pair + `}`
}

// blockBytes is small, since a thousand files may be open at once, each with a block.
const blockBytes = 16 << 10

// container is an Avro file that is being written in memory.
type container struct {
	*ocf.Writer
	content pieces
}

// pieces keeps what is written to it. A buffer that doubles would waste a third of a first sync's memory.
type pieces struct {
	all   [][]byte
	bytes int
}

func (p *pieces) Write(piece []byte) (int, error) {
	p.all = append(p.all, bytes.Clone(piece))
	p.bytes += len(piece)
	return len(piece), nil
}

func newContainer(schema *avro.Schema, header map[string][]byte) (*container, error) {
	c := &container{}
	w, err := ocf.NewWriter(&c.content, schema,
		ocf.WithCodec(codec), ocf.WithMetadata(header), ocf.WithBlockBytes(blockBytes))
	c.Writer = w
	return c, err
}

func (c *container) finish() ([]byte, error) {
	err := c.Close()
	return bytes.Join(c.content.all, nil), err
}

// fastDeflate shares its compressors among all open files. Each takes more memory than a whole manifest.
type fastDeflate struct{ ocf.Codec }

var codec = fastDeflate{ocf.DeflateCodec(flate.BestSpeed)}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, 2)
	return w
}}

func (fastDeflate) Compress(block []byte) ([]byte, error) {
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	out := bytes.NewBuffer(make([]byte, 0, len(block)/2))
	w.Reset(out)
	_, err := w.Write(block)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

var decompressors = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// DecompressBounded implements ocf.BoundedDecompressor. It shares decompressors for the same reason.
func (fastDeflate) DecompressBounded(block []byte, limit int64) ([]byte, error) {
	r := decompressors.Get().(io.Reader)
	defer decompressors.Put(r)
	if err := r.(flate.Resetter).Reset(bytes.NewReader(block), nil); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(make([]byte, 0, blockBytes+4*bytes.MinRead))
	n, err := out.ReadFrom(io.LimitReader(r, limit+1))
	if n > limit {
		return nil, errors.New("a block is too large")
	}
	return out.Bytes(), err
}

// readContainer calls visit for each record of an Avro file, and returns the file's header.
// The record is valid only during the call.
func readContainer[T any](content []byte, visit func(*T) error) (map[string][]byte, error) {
	r, err := ocf.NewReader(bytes.NewReader(content), ocf.WithCodec(codec), ocf.WithDecodeOpts(avro.SkipUnknown()))
	if err != nil {
		return nil, damaged(err)
	}
	defer func() { _ = r.Close() }()
	var value T
	for {
		err := r.Decode(&value)
		if err == io.EOF {
			return r.Metadata(), nil
		}
		if err == nil {
			err = visit(&value)
		}
		if err != nil {
			return nil, damaged(err)
		}
	}
}

// MaxHeaderBytes is the most that is read back under one key of an Avro file's header.
const MaxHeaderBytes = 1 << 20

// noteKey names a part of the note that a file's writer may keep in its header. Engines ignore it.
func noteKey(part int) string { return "deltasync." + strconv.Itoa(part) }

// addNote cuts the note between characters, since pyiceberg decodes every value of a header as text.
func addNote(header map[string][]byte, note []byte) map[string][]byte {
	for part := 0; len(note) > 0; part++ {
		end := min(len(note), MaxHeaderBytes)
		for end < len(note) && !utf8.RuneStart(note[end]) {
			end--
		}
		header[noteKey(part)], note = note[:end], note[end:]
	}
	return header
}

func noteOf(header map[string][]byte) (note []byte) {
	for part := 0; header[noteKey(part)] != nil; part++ {
		note = append(note, header[noteKey(part)]...)
	}
	return note
}
