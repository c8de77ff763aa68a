package optimize

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/manifest"
	"github.com/deltasync/deltasync/storage"
)

// maxFolderBytes is the longest name that file systems take.
const maxFolderBytes = 255

// extensions has what a compression adds to a file's name.
var extensions = map[format.CompressionCodec]string{format.Zstd: ".zstd", format.Snappy: ".snappy", format.Gzip: ".gz"}

// newPath lies in the folder of a file's partition, or else in the table's own. Any other folder
// may be another table's, such as the source of a clone, whose vacuum would delete the new file.
func (o *ownFiles) newPath(_ *bin, of *deltalog.Add) string {
	name := fmt.Sprintf("part-00000-%s-c000%s.parquet", uuid.NewString(), extensions[o.codec])
	columns := o.State.Schema.Partition
	beside, _ := path.Split(of.Path)
	isAbsolute := deltalog.IsURL(of.URI) || path.IsAbs(of.URI)
	if !isAbsolute && isPartitionFolder(beside, columns) {
		return beside + name
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.PhysicalName
	}
	folder := manifest.PartitionName(names, of.Partition)
	levels := strings.Split(folder, "/")
	isTooLong := len(storage.Key(o.Root))+len("//")+len(folder)+len(name) > storage.MaxKeyBytes ||
		slices.ContainsFunc(levels, func(level string) bool { return len(level) > maxFolderBytes })
	// A file that is there, and yet not in the partition's folder, shows that this may be another table's too.
	if isTooLong || strings.HasPrefix(of.Path, levels[0]+"/") {
		return name
	}
	return path.Join(folder, name)
}

// isPartitionFolder takes a relative path that is empty or ends in a slash.
func isPartitionFolder(folder string, columns []deltalog.Field) bool {
	levels := strings.Split(folder, "/")
	return slices.EqualFunc(levels[:len(levels)-1], columns, func(level string, column deltalog.Field) bool {
		return strings.HasPrefix(level, column.PhysicalName+"=")
	})
}
