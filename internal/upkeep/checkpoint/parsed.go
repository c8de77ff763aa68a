package checkpoint

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// Before these, Spark's calendars differ, and it fails on a bound whose file does not say which it uses.
var firstSure = map[deltalog.Kind]string{deltalog.Date: "1583", deltalog.Timestamp: "1901"}

// statistic is a place in a file's statistics: an object with fields, or a value.
type statistic struct {
	name   string
	fields []*statistic
	byName map[string]*statistic
	kind   deltalog.Kind
	typed  typed
	// used is set if any file has it. Only then does it get a column.
	used   bool
	column *parquet.Field
}

func object(name string, fields ...*statistic) *statistic {
	s := &statistic{name: name, fields: fields, byName: map[string]*statistic{}}
	for _, field := range fields {
		s.byName[field.name] = field
	}
	return s
}

func value(name string, t deltalog.Type) *statistic {
	stored, _ := typedOf(t)
	return &statistic{name: name, kind: t.Kind, typed: stored}
}

// perColumn mirrors the table's columns, with bounds or else with counts.
func perColumn(name string, columns []deltalog.Field, bounds bool) *statistic {
	var fields []*statistic
	for _, c := range columns {
		_, primitive := typedOf(c.Type)
		switch kind := c.Type.Kind; {
		case kind == deltalog.Struct:
			fields = append(fields, perColumn(c.PhysicalName, c.Type.Fields, bounds))
		case !bounds:
			fields = append(fields, value(c.PhysicalName, deltalog.Type{Kind: deltalog.Long}))
		case primitive && kind != deltalog.Binary && kind != deltalog.Boolean:
			fields = append(fields, value(c.PhysicalName, c.Type))
		}
	}
	return object(name, fields...)
}

// surveyStats finds out which statistics the live files have. The table's properties
// would not tell: they may have changed, and writers count columns in different ways.
func surveyStats(ctx context.Context, state *deltalog.State) (*statistic, error) {
	stats := object("stats_parsed",
		perColumn("minValues", state.Schema.Data, true),
		perColumn("maxValues", state.Schema.Data, true),
		perColumn("nullCount", state.Schema.Data, false),
		value("tightBounds", deltalog.Type{Kind: deltalog.Boolean}))
	err := state.Replay(ctx, deltalog.Visitor{Add: func(a *deltalog.Add) error {
		stats.walk(parseStats(a), func(s *statistic, _ string) { s.used = true })
		return nil
	}})
	return stats, err
}

// parseStats takes nothing from what is not JSON, where a bound may have been cut short.
func parseStats(a *deltalog.Add) gjson.Result {
	if !gjson.Valid(a.Stats) {
		return gjson.Result{}
	}
	return gjson.Parse(a.Stats)
}

// walk visits the values that have a place, with their text.
func (s *statistic) walk(json gjson.Result, visit func(s *statistic, text string)) {
	if s.byName == nil {
		if text, ok := s.text(json); ok {
			visit(s, text)
		}
		return
	}
	if !json.IsObject() {
		return
	}
	json.ForEach(func(key, inner gjson.Result) bool {
		if field := s.byName[key.Str]; field != nil {
			field.walk(inner, visit)
		}
		return true
	})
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

func (s *statistic) anyUsed() bool {
	for _, field := range s.fields {
		if field.anyUsed() {
			return true
		}
	}
	return s.used
}

func (s *statistic) addColumns(parent *parquet.Field) {
	switch {
	case s.used:
		s.column = parent.Leaf(s.name, s.typed.element)
	case s.anyUsed():
		s.column = parent.Struct(s.name)
		for _, field := range s.fields {
			field.addColumns(s.column)
		}
	}
}

// parsedColumns adds partitionValues_parsed and stats_parsed to an add, and returns a function that sets them.
func parsedColumns(ctx context.Context, t *upkeep.Table, action *parquet.Field) (func(*deltalog.Add), error) {
	setPartition, err := partitionColumns(t, action)
	if err != nil {
		return nil, err
	}
	stats, err := surveyStats(ctx, t.State)
	if err != nil {
		return nil, err
	}
	parsed := action.Struct(stats.name)
	rows := parsed.Leaf("numRecords", parquet.Int64)
	for _, field := range stats.fields {
		field.addColumns(parsed)
	}
	return func(a *deltalog.Add) {
		setPartition(a.Partition)
		if a.Rows >= 0 {
			rows.SetInt(a.Rows)
		}
		stats.walk(parseStats(a), func(s *statistic, text string) { s.typed.set(s.column, text) })
	}, nil
}

func partitionColumns(t *upkeep.Table, action *parquet.Field) (func(values []string), error) {
	columns := t.State.Schema.Partition
	if len(columns) == 0 {
		return func([]string) {}, nil
	}
	parsed := action.Struct("partitionValues_parsed")
	types, fields := make([]typed, len(columns)), make([]*parquet.Field, len(columns))
	for i, c := range columns {
		var known bool
		types[i], known = typedOf(c.Type)
		if !known {
			reason := fmt.Sprintf("its partition column %.100q is a %.100s, which a checkpoint's struct cannot hold",
				c.Name, c.Type)
			return nil, t.Refuse(refusal.Schema, reason, "set delta.checkpoint.writeStatsAsStruct to false")
		}
		fields[i] = parsed.Leaf(c.PhysicalName, types[i].element)
	}
	return func(values []string) {
		parsed.SetPresent()
		for i, text := range values {
			if text != "" {
				types[i].set(fields[i], text)
			}
		}
	}, nil
}
