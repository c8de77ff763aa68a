package plain

import (
	"cmp"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// JudgeVariants has JudgeFooter also find files with Parquet's VARIANT annotation, which
// older engines cannot open. That failure is loud and not every engine's, so it is
// worth a copy but no refusal. Call it before any other method.
func (c *Copier) JudgeVariants() {
	for p := range places(c.schema.Data) {
		c.judgesVariants = c.judgesVariants || c.renamed == nil && p.typ.Kind == deltalog.Variant
	}
}

// unmarkVariants leaves each variant the bare group that earlier writers made of
// it, and returns the verdict on a file that had any.
func unmarkVariants(n *parquet.Node) (verdict *Misread) {
	if _, marked := n.Type.LogicalType.Value.(*format.VariantType); marked {
		n.Type.LogicalType = format.LogicalType{}
		verdict = &Misread{Cause: Variant, Column: n.Name, Mendable: true}
		verdict.Detail = fmt.Sprintf("field %q is annotated as a variant", n.Name)
	}
	for _, child := range n.Children {
		verdict = cmp.Or(verdict, unmarkVariants(child))
	}
	return verdict
}
