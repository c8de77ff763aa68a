package deltalog

import (
	"fmt"
	"slices"
	"strings"
)

// typeChange is an entry of a field's delta.typeChanges.
type typeChange struct {
	from, to  Type
	fieldPath string
}

// widenings lists the changes of kind that the protocol allows.
var widenings = map[Kind][]Kind{
	Byte:    {Short, Integer, Long, Double, Decimal},
	Short:   {Integer, Long, Double, Decimal},
	Integer: {Long, Double, Decimal},
	Long:    {Decimal},
	Float:   {Double},
	Date:    {TimestampNTZ},
}

func (p *schemaParser) typeChanges(depth int) []typeChange {
	if p.peek() != '"' {
		return p.typeChangeList(depth)
	}
	// Writers that keep all metadata as strings quote the list.
	quoted := schemaParser{scanner{data: p.bytes()}}
	changes := quoted.typeChangeList(depth)
	if err := quoted.end(); err != nil {
		p.fail(err)
	}
	return changes
}

func (p *schemaParser) typeChangeList(depth int) (changes []typeChange) {
	p.array(func() {
		var c typeChange
		p.object(func(key []byte) {
			switch string(key) {
			case "fromType":
				c.from = p.dataType(depth+1, MappingNone)
			case "toType":
				c.to = p.dataType(depth+1, MappingNone)
			case "fieldPath":
				c.fieldPath = p.string()
			default:
				p.skip()
			}
		})
		changes = append(changes, c)
	})
	return changes
}

// record notes the change on the type that it applies to. The protocol has
// readers fail on a change that it does not list.
func (c typeChange) record(f *Field) error {
	t := &f.Type
	for step := range strings.FieldsFuncSeq(c.fieldPath, func(r rune) bool { return r == '.' }) {
		t = map[string]*Type{"element": t.Element, "key": t.Key, "value": t.Value}[step]
		if t == nil {
			return fmt.Errorf("%.100q records a type change at %.100q, which it does not have", f.Name, c.fieldPath)
		}
	}
	switch {
	case c.from.Kind == Void || sameType(c.from, c.to):
		// No file holds a void, and a change of length or collation is none to us.
	case !widens(c.from, c.to):
		return unsupported("column %.100q was changed from %.100q to %.100q, which is not a known type widening",
			f.Name, c.from, c.to)
	case !slices.ContainsFunc(t.WidenedFrom, func(known Type) bool { return sameType(known, c.from) }):
		t.WidenedFrom = append(t.WidenedFrom, c.from)
	}
	return nil
}

func widens(from, to Type) bool {
	if from.Kind == Decimal && to.Kind == Decimal {
		return to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale
	}
	return slices.Contains(widenings[from.Kind], to.Kind)
}
