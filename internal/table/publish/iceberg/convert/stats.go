package convert

import (
	"strings"

	"github.com/parquet-go/jsonlite"
)

// The statistics that the log has for a column.
const (
	minimum = iota
	maximum
	nullCount
)

// logged is a column's statistics, each as its JSON or empty.
type logged struct {
	column *column
	values [3]string
}

// statsReader reads the statistics of one file after another. It goes through their
// tokens, since building a tree for each of a million files would double a first sync's time.
type statsReader struct {
	tokens jsonlite.Tokenizer
	// columns has those that the file has statistics for. positions has each one's place there plus one, by its index.
	columns   []logged
	positions []int
	// loose says that tightBounds is false, and damaged that the text is no JSON object.
	loose, damaged bool
}

func (r *statsReader) read(stats string, measured columns) {
	for _, l := range r.columns {
		r.positions[l.column.index] = 0
	}
	r.tokens, r.columns, r.loose = *jsonlite.Tokenize(stats), r.columns[:0], false
	r.damaged = r.next() != "{"
	for name, value, more := r.member(); more; name, value, more = r.member() {
		switch name {
		case "minValues":
			r.readColumns(value, measured, minimum)
		case "maxValues":
			r.readColumns(value, measured, maximum)
		case "nullCount":
			r.readColumns(value, measured, nullCount)
		default:
			r.loose = r.loose || name == "tightBounds" && value != "true"
			r.skip(value)
		}
	}
}

func (r *statsReader) next() string {
	token, ok := r.tokens.Next()
	r.damaged = r.damaged || !ok
	return token
}

// member returns the name of an object's next member and the first token of its value, until the object ends.
func (r *statsReader) member() (name, value string, more bool) {
	name = r.next()
	if name == "," {
		name = r.next()
	}
	if name == "}" || r.damaged {
		return "", "", false
	}
	name, err := jsonlite.Unquote(name)
	colon, value := r.next(), r.next()
	r.damaged = r.damaged || err != nil || colon != ":" || strings.IndexByte("}],:", value[0]) >= 0
	return name, value, !r.damaged
}

// skip passes the rest of the value that starts with a token.
func (r *statsReader) skip(token string) {
	for depth := 0; !r.damaged; token = r.next() {
		switch token {
		case "{", "[":
			depth++
		case "}", "]":
			depth--
		}
		if depth == 0 {
			return
		}
	}
}

func (r *statsReader) readColumns(first string, cs columns, statistic int) {
	if first != "{" {
		r.skip(first)
		return
	}
	for name, value, more := r.member(); more; name, value, more = r.member() {
		switch c := cs[name]; {
		case c != nil && c.fields != nil:
			r.readColumns(value, c.fields, statistic)
		case c == nil || value == "{" || value == "[":
			r.skip(value)
		default:
			r.of(c).values[statistic] = value
		}
	}
}

func (r *statsReader) of(c *column) *logged {
	if r.positions[c.index] == 0 {
		r.columns = append(r.columns, logged{column: c})
		r.positions[c.index] = len(r.columns)
	}
	return &r.columns[r.positions[c.index]-1]
}
