package plain

import (
	"fmt"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
)

// Alias is the name in an Iceberg copy of a field whose physical name is a sibling's logical
// one. Under that name it would have filters on the sibling lose rows. A name mapping must have it.
func Alias(field deltalog.Field) string { return fmt.Sprintf("_field_%d", field.ID) }

// aliasedFields returns the ids of the fields, at any depth, that need an Alias.
func aliasedFields(schema deltalog.Schema) map[int32]bool {
	aliased := map[int32]bool{}
	note := func(siblings []deltalog.Field) {
		byName := map[string]int32{}
		for _, field := range siblings {
			byName[strings.ToLower(field.Name)] = field.ID
		}
		for _, field := range siblings {
			other, taken := byName[strings.ToLower(field.PhysicalName)]
			if taken && other != field.ID {
				aliased[field.ID] = true
			}
		}
	}
	note(schema.Columns)
	for p := range places(schema.Data) {
		note(p.typ.Fields)
	}
	return aliased
}
