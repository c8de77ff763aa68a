package spec

import "github.com/twmb/avro"

// Metrics is what a manifest says of a file's columns. Readers skip the file on the strength of it.
type Metrics struct {
	Nulls []Count `avro:"null_value_counts"`
	Lower []Bound `avro:"lower_bounds"`
	Upper []Bound `avro:"upper_bounds"`
}

// Count is the number of nulls in the field with this id.
type Count struct {
	ID    int32 `avro:"key"`
	Count int64 `avro:"value"`
}

// Bound is a value that none in the field with this id lies beyond.
type Bound struct {
	ID    int32 `avro:"key"`
	Value Value `avro:"value"`
}

// PackedMetrics is Metrics as a manifest's entry ends in them, which takes a fraction of the memory.
type PackedMetrics []byte

var (
	metricsFields = []string{
		optional(110, "null_value_counts", byColumn(121, 122, `"long"`)),
		optional(125, "lower_bounds", byColumn(126, 127, `"bytes"`)),
		optional(128, "upper_bounds", byColumn(129, 130, `"bytes"`)),
	}
	metricsSchema = avro.MustParse(record("metrics", metricsFields...))
)

// Pack encodes the metrics.
func (m *Metrics) Pack() (PackedMetrics, error) {
	const usualBytes = 14 // For each bound and its share of the rest.
	return metricsSchema.AppendEncode(make([]byte, 0, 8+usualBytes*2*len(m.Lower)), m)
}

// Unpack is the inverse of Pack.
func (p PackedMetrics) Unpack() (m Metrics, err error) {
	_, err = metricsSchema.Decode(p, &m)
	return m, err
}
