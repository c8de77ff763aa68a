package materialize

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// vouched is what the entry lists, if all of that was judged under the same schema and options. It makes
// a full run cost a request for each partition, where it would otherwise cost one for each file.
type vouched struct {
	mu sync.Mutex
	// readable holds paths, and copied the keys of copies.
	readable, copied map[string]bool
}

func (m *Mapper) readVouched(ctx context.Context, listed Listed) (*vouched, error) {
	v := &vouched{readable: map[string]bool{}, copied: map[string]bool{}}
	folder := m.copies.folder
	if listed == nil || folder.JudgesAll || !folder.State.Footers.All || !m.asPublished() {
		return v, nil
	}
	return v, listed(ctx, func(paths []string) {
		v.mu.Lock()
		defer v.mu.Unlock()
		for _, path := range paths {
			if !strings.HasPrefix(path, m.copies.prefix) {
				v.readable[path] = true
			} else if key, current := m.KeyOfCopy(path); current {
				v.copied[key] = true
			}
		}
	})
}

// asPublished reports whether the table, its schema and the use of copies are those of the published version.
func (m *Mapper) asPublished() bool {
	s := m.copies.folder.State
	if s.Published == nil || s.Materialized != m.copies.folder.Allowed {
		return false
	}
	before, now := s.Published.Metadata, m.head.Metadata
	return before.ID == now.ID && before.SchemaString == now.SchemaString
}

// retyped reports whether a column has changed its type or name since the published version.
func (m *Mapper) retyped() bool {
	published := m.copies.folder.State.Published
	if published == nil || published.Metadata.ID != m.head.Metadata.ID {
		return false
	}
	before, err := deltalog.ParseSchema(*published)
	return err != nil || plain.Outgrows(before, m.schema) || fieldsDiffer(before.Columns, m.schema.Columns)
}

// fieldsDiffer reports whether a field that both lists have differs in its type, at any depth.
func fieldsDiffer(before, after []deltalog.Field) bool {
	types := map[string]deltalog.Type{}
	for _, field := range before {
		types[strings.ToLower(field.Name)] = field.Type
	}
	return slices.ContainsFunc(after, func(field deltalog.Field) bool {
		old, existed := types[strings.ToLower(field.Name)]
		return existed && typesDiffer(old, field.Type)
	})
}

func typesDiffer(a, b deltalog.Type) bool {
	switch {
	case a.Kind != b.Kind || a.Precision != b.Precision || a.Scale != b.Scale:
		return true
	case a.Kind == deltalog.Array:
		return typesDiffer(*a.Element, *b.Element)
	case a.Kind == deltalog.Map:
		return typesDiffer(*a.Key, *b.Key) || typesDiffer(*a.Value, *b.Value)
	}
	return losesField(a, b) || fieldsDiffer(a.Fields, b.Fields)
}

// losesField reports whether a struct lacks a field that it had, which may be the only one that a file holds.
func losesField(before, after deltalog.Type) bool {
	kept := map[string]bool{}
	for _, field := range after.Fields {
		kept[strings.ToLower(field.Name)] = true
	}
	return slices.ContainsFunc(before.Fields, func(f deltalog.Field) bool { return !kept[strings.ToLower(f.Name)] })
}
