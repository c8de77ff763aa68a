package plain

import (
	"fmt"
	"path"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// Shape is all that a merged copy, and the verdicts on its sources, take from the schema.
type Shape struct {
	// Places has a hash for each column and all that it holds, sorted.
	Places []string `json:"places"`
	// MaxID is the highest column id that the table had given out.
	MaxID int32 `json:"maxId,omitempty"`
	// Undeclared stands for the fields that the sources store and the copy lacks.
	// MoreUndeclared says that they may store any other too.
	Undeclared     []Label `json:"undeclared,omitempty"`
	MoreUndeclared bool    `json:"moreUndeclared,omitempty"`
}

// Shape returns that of a merged copy with no source yet.
func (c *Copier) Shape() Shape {
	s := Shape{MaxID: c.maxColumnID}
	for _, p := range c.hashedPlaces() {
		s.Places = append(s.Places, p.hash)
	}
	slices.Sort(s.Places)
	return s
}

// Drop notes a field that a source stores and the copy lacks.
func (s *Shape) Drop(n *parquet.Node) { s.Include(Shape{Undeclared: labels(n.ID, n.Name)}) }

// Include takes over what the sources of another copy store.
func (s *Shape) Include(other Shape) {
	s.MoreUndeclared = s.MoreUndeclared || other.MoreUndeclared
	for _, label := range other.Undeclared {
		if at, found := slices.BinarySearch(s.Undeclared, label); !found {
			s.Undeclared = slices.Insert(s.Undeclared, at, label)
		}
	}
}

// Fits reports whether a merged copy is right for this schema. It still is after
// fields were added, at any depth, that none of its sources can hold.
func (c *Copier) Fits(s Shape) bool {
	kept := 0
	for _, p := range c.hashedPlaces() {
		if _, found := slices.BinarySearch(s.Places, p.hash); found {
			kept++
		} else if c.mapped() && p.field.ID <= s.MaxID || s.mayHold(p.field) {
			return false
		}
	}
	return kept == len(s.Places)
}

func (s *Shape) mayHold(added deltalog.Field) bool {
	isStored := func(label Label) bool { return slices.Contains(s.Undeclared, label) }
	return s.MoreUndeclared || slices.ContainsFunc(labels(added.ID, added.Name, added.PhysicalName), isStored)
}

type hashedPlace struct {
	field deltalog.Field
	hash  string
}

func (c *Copier) hashPlaces() (hashed []hashedPlace) {
	const digits = 16
	for p := range places(c.schema.Data) {
		facts := fmt.Sprintf("%d %d %q %s %s %d %q",
			copyFormat, Rules, c.tableID, c.schema.Mapping, typeTag(p.typ), p.field.ID, p.field.PhysicalName)
		hashed = append(hashed, hashedPlace{p.field, digest(digits, append([]string{facts}, p.path...)...)})
	}
	return hashed
}

// IsRetyped reports whether a copy was made for a verdict that Retypes.
func (c *Copier) IsRetyped(copyPath string) bool {
	_, current := c.For(&Misread{Retypes: true}).ParseName(path.Base(copyPath))
	return current
}

// HidesUndeclared reports whether a copy may lack fields of its source that a later schema declares.
func (c *Copier) HidesUndeclared(copyPath string) bool { return !c.mapped() && c.IsRetyped(copyPath) }

// AsServed returns a schema as a reader of manifests sees it, and so as every file that they list has
// it: under logical names, with variants as text, and without the types that no format shows.
func AsServed(schema deltalog.Schema) deltalog.Schema {
	served := deltalog.Schema{Data: servedFields(schema.Data), Partition: schema.Partition}
	served.Columns, served.Mapping = slices.Concat(served.Data, served.Partition), deltalog.MappingNone
	return served
}

func servedFields(fields []deltalog.Field) (served []deltalog.Field) {
	for _, f := range fields {
		if t, ok := servedType(f.Type); ok {
			served = append(served, deltalog.Field{Name: f.Name, PhysicalName: f.Name, Type: t, Nullable: true})
		}
	}
	return served
}

func servedType(t deltalog.Type) (_ deltalog.Type, ok bool) {
	served := deltalog.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
	switch t.Kind {
	case deltalog.Variant:
		served.Kind = deltalog.String
	case deltalog.Struct:
		served.Fields = servedFields(t.Fields)
		return served, len(served.Fields) > 0
	case deltalog.Array:
		element, ok := servedType(*t.Element)
		served.Element = &element
		return served, ok
	case deltalog.Map:
		key, keyOK := servedType(*t.Key)
		value, valueOK := servedType(*t.Value)
		served.Key, served.Value = &key, &value
		return served, keyOK && valueOK
	}
	return served, isServed(t)
}
