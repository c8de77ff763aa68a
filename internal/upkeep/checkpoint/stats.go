package checkpoint

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/deltasync/deltasync/deltalog"
)

// Before these, Spark's calendars differ, and it fails on a bound whose file does not say which it uses.
var firstSure = map[deltalog.Kind]string{deltalog.Date: "1583", deltalog.Timestamp: "1901"}

// statsReader turns a file's statistics from JSON into the values of stats_parsed.
type statsReader struct {
	root  *statistic
	found []statValue
	// lostBound says that the file has a bound which its column cannot hold.
	lostBound bool
}

type statValue struct {
	*statistic
	cell cell
}

// read returns values that are valid until the next call. It gives all of a file's bounds or none: where other
// columns have bounds, delta-rs's PyArrow reader finds no row by a column that has none.
func (r *statsReader) read(stats string) []statValue {
	if !gjson.Valid(stats) {
		return nil // A bound may have been cut short.
	}
	r.found, r.lostBound = r.found[:0], false
	r.walk(r.root, gjson.Parse(stats))
	if r.lostBound {
		return slices.DeleteFunc(r.found, func(v statValue) bool { return v.isBound })
	}
	return r.found
}

func (r *statsReader) walk(s *statistic, json gjson.Result) {
	switch isObject := s.byName != nil; {
	case isObject && json.IsObject():
		json.ForEach(func(key, inner gjson.Result) bool {
			if field := s.byName[key.Str]; field != nil {
				r.walk(field, inner)
			}
			return true
		})
	case !isObject && json.Type != gjson.Null:
		r.take(s, json)
	}
}

func (r *statsReader) take(s *statistic, json gjson.Result) {
	text, fits := s.text(json)
	value, parses := s.typed.parse(text)
	if fits && parses {
		r.found = append(r.found, statValue{s, value})
	} else if s.isBound {
		r.lostBound = true
	}
}

// text leaves out a value of the wrong kind, such as "NaN": a wrong bound hides rows, and a missing one does not.
func (s *statistic) text(json gjson.Result) (string, bool) {
	switch s.kind {
	case deltalog.String:
		// A bound that was cut within a character decodes to another, which may be lower.
		cut := strings.ContainsRune(json.Str, utf8.RuneError) && !strings.Contains(json.Raw, string(utf8.RuneError))
		return json.Str, json.Type == gjson.String && !cut
	case deltalog.Date, deltalog.Timestamp, deltalog.TimestampNTZ:
		// With a space it is spelled like a partition value, which has no zone.
		return json.Str, json.Type == gjson.String && json.Str >= firstSure[s.kind] && !strings.Contains(json.Str, " ")
	case deltalog.Boolean:
		return json.Raw, json.IsBool()
	}
	return json.Raw, json.Type == gjson.Number
}
