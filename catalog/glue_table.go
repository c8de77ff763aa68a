package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/deltasync/deltasync/ddl"
)

const (
	// commentParameter is where DDL keeps a table's description.
	commentParameter = "comment"
	// typeParameter names the format of a table that is not Hive's.
	typeParameter = "table_type"
	// pathParameter is the SerDe parameter from which Athena reads a native table.
	pathParameter = "path"
	// byPositionParameter may be the table's or its SerDe's.
	byPositionParameter = "parquet.column.index.access"
	// sparkPlaceholder ends the location that Spark gives its own tables.
	sparkPlaceholder = "-__PLACEHOLDER__"
	ownPrefix        = "deltasync."
)

// hiveMaintained are the parameters that Hive sets of its own accord.
var hiveMaintained = map[string]bool{
	"EXTERNAL": true, "transient_lastDdlTime": true, "last_modified_by": true, "last_modified_time": true,
	"numFiles": true, "totalSize": true, "COLUMN_STATS_ACCURATE": true,
}

// readTable gives the same result for a table whether the API or DDL made it.
func readTable(name ddl.Name, stored *types.Table) *Table {
	descriptor := orZero(stored.StorageDescriptor)
	table := &Table{Version: aws.ToString(stored.VersionId), stored: stored, Table: ddl.Table{
		Name:          ddl.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)},
		Format:        tableFormat(stored),
		Location:      aws.ToString(descriptor.Location),
		Description:   aws.ToString(stored.Description),
		Columns:       readColumns(descriptor.Columns),
		PartitionKeys: readColumns(stored.PartitionKeys),
		Parameters:    maps.Clone(stored.Parameters),
	}}
	table.AdditionalLocations = slices.Clone(descriptor.AdditionalLocations)
	if stored.CreateTime != nil {
		table.Identity = aws.ToString(stored.CatalogId) + "@" + stored.CreateTime.UTC().Format(time.RFC3339Nano)
	}
	table.ByPosition = strings.EqualFold(stored.Parameters[byPositionParameter], "true") ||
		strings.EqualFold(orZero(descriptor.SerdeInfo).Parameters[byPositionParameter], "true")
	// DDL cannot remove a parameter, so one of ours is emptied instead.
	maps.DeleteFunc(table.Parameters, func(key, value string) bool {
		return hiveMaintained[key] || value == "" && strings.HasPrefix(key, ownPrefix)
	})
	if commentDescribes(stored) {
		table.Description = stored.Parameters[commentParameter]
		delete(table.Parameters, commentParameter)
	}
	switch path := orZero(descriptor.SerdeInfo).Parameters[pathParameter]; {
	case table.Format == ddl.Symlink:
		table.Location = asFolder(table.Location)
	case table.Format != ddl.Native:
	case table.Location == "" || strings.HasSuffix(asFolder(table.Location), sparkPlaceholder+"/"):
		table.Location = cmp.Or(path, table.Location)
	default:
		table.Stale = asFolder(path) != asFolder(table.Location)
	}
	return table
}

// commentDescribes reports whether the comment parameter is the table's description.
func commentDescribes(stored *types.Table) bool {
	comment, ok := stored.Parameters[commentParameter]
	description := aws.ToString(stored.Description)
	return ok && (description == "" || description == comment)
}

func tableFormat(stored *types.Table) ddl.Format {
	if stored.TargetTable != nil || strings.HasSuffix(aws.ToString(stored.TableType), "_VIEW") {
		return ""
	}
	if saysIceberg(stored.Parameters) {
		return ddl.Iceberg
	}
	if strings.EqualFold(stored.Parameters["spark.sql.sources.provider"], "delta") ||
		strings.EqualFold(stored.Parameters[typeParameter], "delta") {
		return ddl.Native
	}
	return descriptorFormat(orZero(stored.StorageDescriptor))
}

func saysIceberg(parameters map[string]string) bool {
	return strings.EqualFold(parameters[typeParameter], "iceberg")
}

func descriptorFormat(descriptor types.StorageDescriptor) ddl.Format {
	serde := aws.ToString(orZero(descriptor.SerdeInfo).SerializationLibrary)
	if aws.ToString(descriptor.InputFormat) == ddl.InputFormat && serde == ddl.SerDe {
		return ddl.Symlink
	}
	return ""
}

// asFolder puts back the trailing slash that Hive takes off a location.
func asFolder(location string) string {
	if location == "" || strings.HasSuffix(location, "/") {
		return location
	}
	return location + "/"
}

func readColumns(stored []types.Column) []ddl.Column {
	columns := make([]ddl.Column, len(stored))
	for i, column := range stored {
		columns[i] = ddl.Column{
			Name: aws.ToString(column.Name), Type: aws.ToString(column.Type), Comment: aws.ToString(column.Comment),
		}
	}
	return columns
}

func readPartition(stored types.Partition) (Partition, []ddl.Column) {
	descriptor := orZero(stored.StorageDescriptor)
	columns := readColumns(descriptor.Columns)
	return Partition{
		Partition: ddl.Partition{Values: stored.Values, Location: asFolder(aws.ToString(descriptor.Location))},
		Layout:    Layout(descriptorFormat(descriptor), columns),
	}, columns
}

// tableInput lays want over what is stored, since Glue drops whatever an update omits.
func tableInput(stored *types.Table, want ddl.Table) *types.TableInput {
	descriptor := orZero(stored.StorageDescriptor)
	location := aws.ToString(descriptor.Location)
	descriptor.AdditionalLocations = locationsAfter(location, descriptor.AdditionalLocations, want)
	columns := mergeColumns(descriptor.Columns, want.Columns)
	input := &types.TableInput{
		Name:              &want.Name.Table,
		TableType:         new("EXTERNAL_TABLE"),
		Description:       optional(want.Description),
		StorageDescriptor: describe(descriptor, want.Format, want.Location, columns),
		PartitionKeys:     mergeColumns(stored.PartitionKeys, want.PartitionKeys),
		Parameters:        map[string]string{},
		Owner:             optional(aws.ToString(stored.Owner)), // Glue returns an empty one, but does not take it.
		Retention:         stored.Retention,
		LastAccessTime:    stored.LastAccessTime,
		LastAnalyzedTime:  stored.LastAnalyzedTime,
	}
	for key, value := range stored.Parameters {
		if hiveMaintained[key] {
			input.Parameters[key] = value
		}
	}
	maps.Copy(input.Parameters, want.Parameters)
	input.Parameters["EXTERNAL"] = "TRUE" // Without it, DROP TABLE in Hive or Spark deletes the location.
	switch marked := saysIceberg(input.Parameters); {
	case want.Format == ddl.Iceberg && !marked:
		input.Parameters[typeParameter] = "ICEBERG"
	case want.Format != ddl.Iceberg && marked:
		delete(input.Parameters, typeParameter)
		delete(input.Parameters, ddl.MetadataLocation)
	}
	if commentDescribes(stored) && want.Description != "" {
		input.Parameters[commentParameter] = want.Description
		if aws.ToString(stored.Description) == "" {
			input.Description = nil
		}
	}
	return input
}

// mergeColumns keeps the parameters of columns that stay. It never returns nil:
// Athena needs an empty list of partition keys, not an absent one.
func mergeColumns(stored []types.Column, want []ddl.Column) []types.Column {
	parameters := map[string]map[string]string{}
	for _, column := range stored {
		parameters[strings.ToLower(aws.ToString(column.Name))] = column.Parameters
	}
	columns := make([]types.Column, len(want))
	for i, column := range want {
		columns[i] = types.Column{
			Name: &column.Name, Type: &column.Type, Comment: optional(column.Comment),
			Parameters: parameters[strings.ToLower(column.Name)],
		}
	}
	return columns
}

// describe returns a copy of a table's or partition's descriptor that reads the
// given location in the given way.
func describe(
	descriptor types.StorageDescriptor, format ddl.Format, location string, columns []types.Column,
) *types.StorageDescriptor {
	descriptor.Location, descriptor.Columns = &location, columns
	descriptor.SchemaReference = nil // Glue takes either columns or a registry's schema.
	if format == ddl.Iceberg {
		descriptor.SerdeInfo, descriptor.InputFormat, descriptor.OutputFormat = nil, nil, nil
		return &descriptor
	}
	serde := orZero(descriptor.SerdeInfo)
	serde.Name = optional(aws.ToString(serde.Name))
	serde.Parameters = maps.Clone(serde.Parameters)
	if serde.Parameters == nil {
		serde.Parameters = map[string]string{"serialization.format": "1"}
	}
	if format == ddl.Native {
		serde.Parameters[pathParameter] = location
		if aws.ToString(serde.SerializationLibrary) == "" || descriptorFormat(descriptor) == ddl.Symlink {
			// Spark's stand-ins, with which a Hive reader fails instead of reading every file.
			serde.SerializationLibrary = new("org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe")
			descriptor.InputFormat = new("org.apache.hadoop.mapred.SequenceFileInputFormat")
			descriptor.OutputFormat = new("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat")
		}
	} else {
		serde.SerializationLibrary = new(ddl.SerDe)
		descriptor.InputFormat, descriptor.OutputFormat = new(ddl.InputFormat), new(ddl.OutputFormat)
	}
	descriptor.SerdeInfo = &serde
	return &descriptor
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
