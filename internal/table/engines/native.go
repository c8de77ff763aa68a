// Package engines knows what query engines can read.
package engines

import (
	"slices"

	"github.com/deltasync/deltasync/deltalog"
)

// nativeFeatures are the reader features that AWS lists for Athena's Delta reader.
var nativeFeatures = []string{"columnMapping", "deletionVectors", "timestampNtz"}

// NativeGaps returns the table's reader features that Athena's own Delta reader
// lacks. Any of them fails every query.
func NativeGaps(protocol deltalog.Protocol) []string {
	return slices.DeleteFunc(slices.Clone(protocol.Features()), func(feature string) bool {
		return slices.Contains(nativeFeatures, feature)
	})
}
