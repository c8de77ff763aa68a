// Package spec reads and writes the files of the Iceberg table specification, version 2:
// table metadata, manifest lists, manifests and position deletes. It knows nothing of
// Delta, does no I/O, and reads only as much of the format as it writes.
package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
)

// Kind is the specification's name for a type, less its parameters.
type Kind string

// The kinds that a Delta type can become.
const (
	Boolean   Kind = "boolean"
	Int       Kind = "int"
	Long      Kind = "long"
	Float     Kind = "float"
	Double    Kind = "double"
	Decimal   Kind = "decimal"
	Date      Kind = "date"
	Timestamp Kind = "timestamp"
	String    Kind = "string"
	Binary    Kind = "binary"
	Struct    Kind = "struct"
	List      Kind = "list"
	Map       Kind = "map"
)

// Type is an Iceberg type.
type Type struct {
	Kind Kind
	// Precision and Scale are set for Decimal.
	Precision, Scale int
	// Fields holds a struct's fields, a list's element, or a map's key and value.
	Fields []Field
}

// Field is a column, or anything nested in one.
type Field struct {
	ID       int32  `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
	Doc      string `json:"doc,omitempty"`
}

// Schema is one of a table's schemas.
type Schema struct {
	// Type is always Struct.
	Type   Kind    `json:"type"`
	ID     int     `json:"schema-id"`
	Fields []Field `json:"fields"`
}

// All yields the schema's fields at every depth, parents first.
func (s Schema) All() iter.Seq[Field] {
	return func(yield func(Field) bool) { descend(s.Fields, yield) }
}

func descend(fields []Field, yield func(Field) bool) bool {
	for _, f := range fields {
		if !yield(f) || !descend(f.Type.Fields, yield) {
			return false
		}
	}
	return true
}

// SameAs reports whether two types are equal, leaving aside what they hold.
func (t Type) SameAs(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale
}

// PromotesTo reports whether the specification lets a field change from one type to another.
func (t Type) PromotesTo(other Type) bool {
	switch t.Kind {
	case Int:
		return other.Kind == Long
	case Float:
		return other.Kind == Double
	case Decimal:
		return other.Kind == Decimal && other.Scale == t.Scale && other.Precision > t.Precision
	}
	return false
}

const decimalName = "decimal(%d, %d)"

// nestedType is the JSON of a struct, a list or a map.
type nestedType struct {
	Kind            Kind    `json:"type"`
	Fields          []Field `json:"fields,omitempty"`
	ElementID       int32   `json:"element-id,omitempty"`
	Element         *Type   `json:"element,omitempty"`
	ElementRequired *bool   `json:"element-required,omitempty"`
	KeyID           int32   `json:"key-id,omitempty"`
	Key             *Type   `json:"key,omitempty"`
	ValueID         int32   `json:"value-id,omitempty"`
	Value           *Type   `json:"value,omitempty"`
	ValueRequired   *bool   `json:"value-required,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (t Type) MarshalJSON() ([]byte, error) {
	switch t.Kind {
	case Struct:
		return json.Marshal(nestedType{Kind: Struct, Fields: t.Fields})
	case List:
		element := t.Fields[0]
		return json.Marshal(nestedType{
			Kind: List, ElementID: element.ID, Element: &element.Type, ElementRequired: new(false),
		})
	case Map:
		key, value := t.Fields[0], t.Fields[1]
		return json.Marshal(nestedType{
			Kind: Map, KeyID: key.ID, Key: &key.Type, ValueID: value.ID, Value: &value.Type, ValueRequired: new(false),
		})
	case Decimal:
		return json.Marshal(fmt.Sprintf(decimalName, t.Precision, t.Scale))
	}
	return json.Marshal(t.Kind)
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Type) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		err := json.Unmarshal(data, &t.Kind)
		if n, _ := fmt.Sscanf(string(t.Kind), decimalName, &t.Precision, &t.Scale); n == 2 {
			t.Kind = Decimal
		}
		return err
	}
	var n nestedType
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	*t = Type{Kind: n.Kind, Fields: n.Fields}
	switch {
	case n.Kind == List && n.Element != nil:
		t.Fields = []Field{{ID: n.ElementID, Name: "element", Type: *n.Element}}
	case n.Kind == Map && n.Key != nil && n.Value != nil:
		t.Fields = []Field{{ID: n.KeyID, Name: "key", Type: *n.Key}, {ID: n.ValueID, Name: "value", Type: *n.Value}}
	case n.Kind != Struct:
		return errors.New("a nested type is incomplete")
	}
	return nil
}

// MappedField gives an id to the fields of data files that have one of its names and no id of their own.
type MappedField struct {
	ID     int32         `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []MappedField `json:"fields,omitempty"`
}

// PartitionSpec says how a table's files are partitioned.
type PartitionSpec struct {
	ID     int              `json:"spec-id"`
	Fields []PartitionField `json:"fields"`
}

// FirstPartitionID is the id of a table's first partition field.
const FirstPartitionID = 1000

// PartitionField is a top-level column by which files are partitioned.
type PartitionField struct {
	SourceID int32  `json:"source-id"`
	ID       int32  `json:"field-id"`
	Name     string `json:"name"`
	// Transform is always "identity".
	Transform string `json:"transform"`
}
