package convert

import (
	"maps"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// LacksIDs reports whether the mapping lacks one of Delta's column ids up to the last that it gave out.
func (t *Table) LacksIDs(last int64) bool {
	known := int64(0)
	for id := range IDs(t.Mapping) {
		if int64(id) <= last {
			known++
		}
	}
	return known < last
}

// IDs returns the ids of a mapping's fields, at every depth.
func IDs(mapping []spec.MappedField) map[int32]bool {
	ids := map[int32]bool{}
	for _, m := range mapping {
		ids[m.ID] = true
		maps.Copy(ids, IDs(m.Fields))
	}
	return ids
}

// Remember adds to the mapping the fields of data files that it lacks. Those were dropped
// before any schema that it was made from, and pyiceberg fails on a file that has one.
func (t *Table) Remember(files []*parquet.Node) {
	taken := IDs(t.Mapping)
	for _, root := range files {
		t.Mapping = t.remember(t.Mapping, root, taken)
	}
}

func (t *Table) remember(mapping []spec.MappedField, parent *parquet.Node, taken map[int32]bool) []spec.MappedField {
	mapping = slices.Clone(mapping)
	positions := map[string]int{}
	for i, m := range mapping {
		for _, name := range m.Names {
			positions[strings.ToLower(name)] = i
		}
	}
	for i, n := range parent.Children {
		name := n.Name
		if parts := partNames[parent.Shape]; i < len(parts) {
			name = parts[i]
		}
		at, known := positions[strings.ToLower(name)]
		if !known && taken[n.ID] {
			continue // It is a known field under another name.
		}
		if !known {
			at = len(mapping)
			mapping = append(mapping, spec.MappedField{ID: t.idOf(n), Names: []string{name}})
			positions[strings.ToLower(name)], taken[mapping[at].ID] = at, true
		}
		mapping[at].Fields = t.remember(mapping[at].Fields, n, taken)
	}
	return mapping
}

var partNames = map[parquet.Shape][]string{parquet.List: {"element"}, parquet.Map: {"key", "value"}}

// idOf keeps a stored id, under which RESTORE would bring the column back.
func (t *Table) idOf(n *parquet.Node) int32 {
	id := n.ID
	if id <= 0 || id >= firstDistantID {
		id = max(t.LastID+1, firstDistantID)
	}
	t.LastID = max(t.LastID, id)
	return id
}
