// Package manifest reads and writes symlink manifests, in the layout of Spark's
// GENERATE symlink_format_manifest: one file per partition, named "manifest",
// that lists the partition's data files.
package manifest

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/deltasync/deltasync/internal/layout"
)

// Folder is the name of the folder that holds a table's manifests.
const Folder = layout.Manifests

const fileName = "manifest"

// PartitionName returns the folder of a partition, such as "day=2024-01-02/city=a%2Fb".
// An empty value is null. An unpartitioned table's one partition has no name.
func PartitionName(columns, values []string) string {
	var name strings.Builder
	for i := range min(len(columns), len(values)) {
		if i > 0 {
			name.WriteByte('/')
		}
		escape(&name, columns[i])
		name.WriteByte('=')
		escape(&name, cmp.Or(values[i], layout.NullValue))
	}
	return name.String()
}

// Path returns where in the manifest folder the named partition's manifest lies.
func Path(partitionName string) string {
	if partitionName == "" {
		return fileName
	}
	return partitionName + "/" + fileName
}

// IsPath reports whether a path in the manifest folder could be a manifest's.
func IsPath(p string) bool { return path.Base(p) == fileName }

// escape is Hive's escaping of a path segment, which leaves spaces, "+" and
// everything beyond ASCII as they are.
func escape(to *strings.Builder, text string) {
	for _, c := range []byte(text) {
		if c < ' ' || c == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			fmt.Fprintf(to, "%%%02X", c)
		} else {
			to.WriteByte(c)
		}
	}
}
