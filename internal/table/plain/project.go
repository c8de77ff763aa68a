package plain

import (
	"cmp"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// project turns the schema of a file into that of its copy. Only what the schema
// tag covers may have a say here: without column mapping, the widened types alone.
func (c *Copier) project(root *parquet.Node) error {
	hasID := func(n *parquet.Node) bool { return n.ID != 0 }
	if c.schema.Mapping == deltalog.MappingID && len(root.Children) > 0 && !slices.ContainsFunc(root.Children, hasID) {
		return parquet.Damaged("it has no field ids, by which the table finds its columns")
	}
	unmarkVariants(root)
	return c.projectNode(root, row(c.schema.Data))
}

func (c *Copier) projectNode(n *parquet.Node, p place) error {
	if c.mapped() {
		n.ID = 0
	}
	switch {
	case len(p.typ.WidenedFrom) > 0:
		return widen(n, p)
	case !fits(n, p.typ):
		// What has no fields to rename, such as a variant, is kept whole.
		if c.mapped() && n.Shape != parquet.Leaf && len(p.children()) > 0 {
			return parquet.Damaged("column %q is not stored as %s", p, p.typ)
		}
		return nil
	case n.Shape == parquet.Struct:
		return c.projectFields(n, p)
	}
	children := p.children()
	for i, child := range n.Children {
		if err := c.projectNode(child, children[i]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Copier) projectFields(n *parquet.Node, p place) error {
	stored := fieldsOf(n)
	names := map[*parquet.Node]string{}
	for _, child := range p.children() {
		node := stored.holding(child.field, c.schema.Mapping)
		if node == nil {
			continue
		}
		if other, taken := names[node]; taken {
			return parquet.Unsupported("columns %q and %q are both stored as %q", other, child.field.Name, node.Name)
		}
		names[node] = child.field.Name
		if err := c.projectNode(node, child); err != nil {
			return err
		}
	}
	switch {
	case !c.mapped():
	case len(names) == 0:
		n.Blank(standIns(p))
	default:
		n.Children = slices.DeleteFunc(n.Children, func(child *parquet.Node) bool { return names[child] == "" })
		for _, child := range n.Children {
			child.Name = names[child]
		}
	}
	return nil
}

// standIns returns null fields for a struct that has none of its own left in a
// file. Engines take a struct for null unless they find a field that they ask for,
// so it gets all. For the count of rows, one column is enough.
func standIns(p place) []*parquet.Node {
	fields := nullNode("", p.typ).Children
	if len(fields) == 0 {
		return []*parquet.Node{nullNode("_", deltalog.Type{Kind: deltalog.Void})}
	}
	if len(p.path) == 0 {
		return fields[:1]
	}
	return fields
}

func nullNode(name string, t deltalog.Type) *parquet.Node {
	n := &parquet.Node{Name: name, Optional: true}
	switch {
	case t.Kind == deltalog.Array:
		n.Shape, n.Children = parquet.List, []*parquet.Node{nullNode("", *t.Element)}
	case t.Kind == deltalog.Map:
		n.Shape, n.Children = parquet.Map, []*parquet.Node{nullNode("", *t.Key), nullNode("", *t.Value)}
		n.Children[0].Optional = false
	case len(t.Fields) > 0:
		n.Shape = parquet.Struct
		byID := func(a, b deltalog.Field) int { return cmp.Compare(a.ID, b.ID) }
		for _, f := range slices.SortedFunc(slices.Values(t.Fields), byID) {
			n.Children = append(n.Children, nullNode(f.Name, f.Type))
		}
	default:
		n.Type = parquetType(t)
	}
	return n
}
