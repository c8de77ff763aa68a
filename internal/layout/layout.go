// Package layout names the two folders that deltasync writes under the root of a Delta table.
package layout

const (
	// Own holds deltasync's state, lease, pins and copies.
	Own = "_deltasync"
	// Manifests holds the symlink manifests, where Delta's GENERATE command puts them too.
	Manifests = "_symlink_format_manifest"
)

// NullValue stands for null in Hive's partition values, and so in the names of their folders.
const NullValue = "__HIVE_DEFAULT_PARTITION__"
