package plain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/storage"
)

// Cause is the table feature that makes a plain reader misread a file.
type Cause string

// The causes, as messages spell them.
const (
	DeletionVectors Cause = "deletion vectors"
	ColumnMapping   Cause = "column mapping"
	TypeWidening    Cause = "type widening"
	Variant         Cause = "variant"
)

// Misread says why a file cannot be served as it is. It may be shared between
// files, and must not be changed.
type Misread struct {
	Cause Cause
	// Detail names the column, or the count of deleted rows.
	Detail string
}

// ReadsFooters reports whether Judge may do I/O under this schema.
func (c *Copier) ReadsFooters() bool { return c.readsFooters || c.judgesVariants }

// Judge returns nil if a plain reader reads f right. Unless ReadsFooters, that
// answer costs neither I/O nor an allocation.
func (c *Copier) Judge(ctx context.Context, f deltalog.File) (*Misread, error) {
	if hasDeletedRows(f) {
		switch n := f.DeletionVector.Cardinality; {
		case n < 0:
			return &Misread{DeletionVectors, "the log does not say how many rows are deleted"}, nil
		case n == 1:
			return &Misread{DeletionVectors, "1 deleted row"}, nil
		default:
			return &Misread{DeletionVectors, fmt.Sprintf("%d deleted rows", n)}, nil
		}
	}
	if !c.ReadsFooters() {
		return c.renamed, nil
	}
	file, err := c.openFooter(ctx, f)
	if errors.Is(err, storage.ErrNotFound) && !c.readsFooters {
		return nil, nil // As without JudgeVariants: the engine says that it is missing.
	}
	if err != nil {
		return nil, fileError(f, err)
	}
	verdict := c.judgeNode(file.Schema, row(c.schema.Data))
	if verdict == nil && c.judgesVariants {
		verdict = unmarkVariants(file.Schema)
	}
	return verdict, nil
}

// hasDeletedRows also holds for a negative count, which Copy reports as damage.
func hasDeletedRows(f deltalog.File) bool {
	return f.DeletionVector != nil && f.DeletionVector.Cardinality != 0
}

func firstRenamed(columns []deltalog.Field) *Misread {
	for p := range places(columns) {
		//nolint:staticcheck // Engines lower names; EqualFold equates more.
		if strings.ToLower(p.field.Name) != strings.ToLower(p.field.PhysicalName) {
			return storedAs(p, p.field.PhysicalName)
		}
	}
	return nil
}

func storedAs(p place, name string) *Misread {
	return &Misread{ColumnMapping, fmt.Sprintf("column %q is stored as %q", p, name)}
}

func mayHoldMisreadType(columns []deltalog.Field) bool {
	for p := range places(columns) {
		for _, from := range p.typ.WidenedFrom {
			if !engineWidens(from, p.typ, false) {
				return true
			}
		}
	}
	return false
}

// judgeNode compares what a plain reader and a Delta reader make of n.
func (c *Copier) judgeNode(n *parquet.Node, p place) *Misread {
	switch {
	case len(p.typ.WidenedFrom) > 0:
		held := typeOf(n)
		if held.Kind != deltalog.Void && !engineWidens(held, p.typ, n.Type.Type.V == format.FixedLenByteArray) {
			return &Misread{TypeWidening, fmt.Sprintf("column %q is stored as %s, and is now %s", p, held, p.typ)}
		}
		return nil
	case !fits(n, p.typ):
		return nil // Every reader fails on this alike.
	case n.Shape == parquet.Struct:
		return c.judgeFields(n, p)
	}
	children := p.children()
	for i, child := range n.Children {
		if m := c.judgeNode(child, children[i]); m != nil {
			return m
		}
	}
	return nil
}

func (c *Copier) judgeFields(n *parquet.Node, p place) *Misread {
	stored := fieldsOf(n)
	for _, child := range p.children() {
		right, read := stored.holding(child.field, c.schema.Mapping), stored.named(child.field.Name)
		switch {
		case right == nil && read == nil:
			continue
		case right == nil:
			detail := fmt.Sprintf("column %q shares its name with a stored field that lacks its id", child)
			return &Misread{ColumnMapping, detail}
		case right != read:
			return storedAs(child, right.Name)
		}
		if m := c.judgeNode(right, child); m != nil {
			return m
		}
	}
	return nil
}
