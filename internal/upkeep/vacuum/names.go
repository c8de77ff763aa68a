package vacuum

import (
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/layout"
)

// icebergMetadata is where Iceberg, and so UniForm, keeps its metadata.
const icebergMetadata = "metadata/"

// marksTable reports whether a subfolder shows its parent to be a table: of Delta, Iceberg or
// Hudi, or the output of a Spark stream. One that has lost its log still serves rows through its manifests.
func marksTable(name string) bool {
	switch name {
	case "_delta_log/", icebergMetadata, ".hoodie/", "_spark_metadata/", layout.Manifests + "/", layout.Own + "/":
		return true
	}
	return false
}

// names tells the names that a vacuum looks at from those that it passes over. A folder's name ends in a slash.
type names struct {
	// partitions is how the names of partition folders start.
	partitions []string
}

func namesOf(schema deltalog.Schema) (n names) {
	for _, column := range schema.Partition {
		n.partitions = append(n.partitions, column.Name+"=", column.PhysicalName+"=")
	}
	return n
}

func (n names) isHidden(name string) bool {
	if !strings.HasPrefix(name, "_") && !strings.HasPrefix(name, ".") {
		// Hadoop's older S3 clients mark a folder with an object of that suffix.
		return name == icebergMetadata || strings.HasSuffix(name, "_$folder$")
	}
	isPartition := slices.ContainsFunc(n.partitions, func(start string) bool { return strings.HasPrefix(name, start) })
	return name != "_change_data/" && !isPartition
}

// hiddenPart returns a path up to and including its first hidden name, or "" if it has none.
func (n names) hiddenPart(path string) string {
	for start := 0; start < len(path); {
		end := len(path)
		if slash := strings.IndexByte(path[start:], '/'); slash >= 0 {
			end = start + slash + 1
		}
		if n.isHidden(path[start:end]) {
			return path[:end]
		}
		start = end
	}
	return ""
}
