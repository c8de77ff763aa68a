// Package ddl turns a Delta schema into a Hive table definition, and
// definitions into the SQL that Athena takes. It does no I/O.
package ddl

import (
	"strings"

	"github.com/deltasync/deltasync/internal/layout"
)

// NullValue is the value of the partition that holds nulls.
const NullValue = layout.NullValue

// The Hadoop classes that make a table a symlink table over Parquet.
const (
	SerDe        = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
	InputFormat  = "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat"
	OutputFormat = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"
)

// Format says how an engine reads a table.
type Format string

const (
	// Symlink is a Hive table that reads the files that manifests list.
	Symlink Format = "symlink"
	// Native is an entry for Athena's own Delta reader. It has no partitions.
	Native Format = "native"
	// Iceberg is an entry that points to Iceberg metadata. It has no partitions and no
	// SerDe, and engines know it by the parameter table_type=ICEBERG.
	Iceberg Format = "iceberg"
)

// MetadataLocation is the parameter that holds the URL of an Iceberg table's current metadata.
const MetadataLocation = "metadata_location"

// Name identifies a table in a catalog.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

// String returns "database.table".
func (n Name) String() string { return n.Database + "." + n.Table }

// Table is an external table's definition, in the form that Glue stores.
type Table struct {
	Name   Name   `json:"name"`
	Format Format `json:"format"`
	// Location is the manifest folder with a trailing slash, or for Native the
	// Delta table itself.
	Location string `json:"location"`
	// AdditionalLocations are other folders that hold the table's files. Lake Formation
	// gives engines credentials only for these and for Location. SQL cannot set them.
	AdditionalLocations []string `json:"additionalLocations,omitempty"`

	Description   string            `json:"description,omitempty"`
	Columns       []Column          `json:"columns"`
	PartitionKeys []Column          `json:"partitionKeys"`
	Parameters    map[string]string `json:"parameters,omitempty"`
}

// Column is a data column or a partition key.
type Column struct {
	Name string `json:"name"`
	// Type is in Hive's notation, with struct field names unquoted.
	Type    string `json:"type"`
	Comment string `json:"comment,omitempty"`
}

// SameName reports whether two columns have one name, whatever its case.
func (c Column) SameName(other Column) bool { return strings.EqualFold(c.Name, other.Name) }

// Same reports whether two columns have one name and type, whatever their case. Comments may differ.
func (c Column) Same(other Column) bool {
	return c.SameName(other) && strings.EqualFold(c.Type, other.Type)
}

// Partition is one partition of a symlink table.
type Partition struct {
	// Values follows the table's partition keys. They are not escaped.
	Values []string `json:"values"`
	// Location is the folder of the partition's manifest, with a trailing slash.
	Location string `json:"location"`
}
