package checkpoint

import (
	"maps"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
)

// Each function here adds the columns of one action to a checkpoint's schema, in the
// protocol's order, and returns a function that sets them. dataChange is always false, as in Spark.

func txnColumns(root *parquet.Field) func(deltalog.Txn) {
	action := root.Struct("txn")
	appID := action.Leaf("appId", parquet.Text)
	version := action.Leaf("version", parquet.Int64)
	updated := action.Leaf("lastUpdated", parquet.Int64)
	return func(txn deltalog.Txn) {
		appID.SetString(txn.AppID)
		version.SetInt(txn.Version)
		setOptional(updated, txn.LastUpdated)
	}
}

// addColumns leaves out the statistics, which depend on the table's settings.
func addColumns(action *parquet.Field) func(*deltalog.Add) {
	path := action.Leaf("path", parquet.Text)
	values := action.Map("partitionValues")
	size := action.Leaf("size", parquet.Int64)
	modified := action.Leaf("modificationTime", parquet.Int64)
	dataChange := action.Leaf("dataChange", parquet.Boolean)
	tags := action.Map("tags")
	setVector := vectorColumns(action)
	baseRowID := action.Leaf("baseRowId", parquet.Int64)
	rowVersion := action.Leaf("defaultRowCommitVersion", parquet.Int64)
	provider := action.Leaf("clusteringProvider", parquet.Text)
	return func(a *deltalog.Add) {
		path.SetString(a.URI)
		setMap(values, a.PartitionValues)
		size.SetInt(a.Size)
		modified.SetInt(a.ModificationTime)
		dataChange.SetBool(false)
		if a.Tags != nil {
			setMap(tags, a.Tags)
		}
		setVector(a.DeletionVector)
		setOptional(baseRowID, a.BaseRowID)
		setOptional(rowVersion, a.DefaultRowCommitVersion)
		setUnlessEmpty(provider, a.ClusteringProvider)
	}
}

func removeColumns(root *parquet.Field) func(*deltalog.Remove) {
	action := root.Struct("remove")
	path := action.Leaf("path", parquet.Text)
	deleted := action.Leaf("deletionTimestamp", parquet.Int64)
	dataChange := action.Leaf("dataChange", parquet.Boolean)
	extended := action.Leaf("extendedFileMetadata", parquet.Boolean)
	values := action.Map("partitionValues")
	size := action.Leaf("size", parquet.Int64)
	setVector := vectorColumns(action)
	baseRowID := action.Leaf("baseRowId", parquet.Int64)
	rowVersion := action.Leaf("defaultRowCommitVersion", parquet.Int64)
	return func(r *deltalog.Remove) {
		path.SetString(r.URI)
		deleted.SetInt(r.DeletionTimestamp)
		dataChange.SetBool(false)
		extended.SetBool(r.ExtendedFileMetadata)
		if r.PartitionValues != nil {
			setMap(values, r.PartitionValues)
		}
		if r.Size != 0 || r.ExtendedFileMetadata {
			size.SetInt(r.Size)
		}
		setVector(r.DeletionVector)
		setOptional(baseRowID, r.BaseRowID)
		setOptional(rowVersion, r.DefaultRowCommitVersion)
	}
}

func vectorColumns(action *parquet.Field) func(*deltalog.DeletionVector) {
	vector := action.Struct("deletionVector")
	storageType := vector.Leaf("storageType", parquet.Text)
	location := vector.Leaf("pathOrInlineDv", parquet.Text)
	offset := vector.Leaf("offset", parquet.Int32)
	size := vector.Leaf("sizeInBytes", parquet.Int32)
	cardinality := vector.Leaf("cardinality", parquet.Int64)
	return func(v *deltalog.DeletionVector) {
		if v == nil {
			return
		}
		storageType.SetString(v.StorageType)
		location.SetString(v.PathOrInlineDv)
		setOptional(offset, v.Offset)
		size.SetInt(int64(v.SizeInBytes))
		if v.Cardinality >= 0 {
			cardinality.SetInt(v.Cardinality)
		}
	}
}

func metadataColumns(root *parquet.Field) func(deltalog.MetadataAction) {
	action := root.Struct("metaData")
	id := action.Leaf("id", parquet.Text)
	name := action.Leaf("name", parquet.Text)
	description := action.Leaf("description", parquet.Text)
	format := action.Struct("format")
	provider := format.Leaf("provider", parquet.Text)
	options := format.Map("options")
	schema := action.Leaf("schemaString", parquet.Text)
	partitionColumns := action.List("partitionColumns")
	configuration := action.Map("configuration")
	created := action.Leaf("createdTime", parquet.Int64)
	return func(m deltalog.MetadataAction) {
		id.SetString(m.ID)
		setUnlessEmpty(name, m.Name)
		setUnlessEmpty(description, m.Description)
		provider.SetString("parquet")
		setMap(options, m.Options)
		schema.SetString(m.SchemaString)
		partitionColumns.SetList(m.PartitionColumns)
		keys := slices.Sorted(maps.Keys(m.Configuration))
		configuration.SetMap(len(keys), func(i int) (string, string, bool) {
			return keys[i], m.Configuration[keys[i]], false
		})
		setOptional(created, m.CreatedTime)
	}
}

func protocolColumns(root *parquet.Field) func(deltalog.Protocol) {
	// From these versions on a list of features is required, and before them it is forbidden.
	const listingReader, listingWriter = 3, 7
	action := root.Struct("protocol")
	reader := action.Leaf("minReaderVersion", parquet.Int32)
	writer := action.Leaf("minWriterVersion", parquet.Int32)
	readerFeatures := action.List("readerFeatures")
	writerFeatures := action.List("writerFeatures")
	return func(p deltalog.Protocol) {
		reader.SetInt(int64(p.MinReaderVersion))
		writer.SetInt(int64(p.MinWriterVersion))
		if p.MinReaderVersion >= listingReader || len(p.ReaderFeatures) > 0 {
			readerFeatures.SetList(p.ReaderFeatures)
		}
		if p.MinWriterVersion >= listingWriter || len(p.WriterFeatures) > 0 {
			writerFeatures.SetList(p.WriterFeatures)
		}
	}
}

func domainColumns(root *parquet.Field) func(deltalog.Domain) {
	action := root.Struct("domainMetadata")
	name := action.Leaf("domain", parquet.Text)
	configuration := action.Leaf("configuration", parquet.Text)
	removed := action.Leaf("removed", parquet.Boolean)
	return func(d deltalog.Domain) {
		name.SetString(d.Name)
		configuration.SetString(d.Configuration)
		removed.SetBool(false)
	}
}

// v2Columns includes those of a sidecar, which some readers expect although we write none.
func v2Columns(root *parquet.Field) func(version int64) {
	action := root.Struct("checkpointMetadata")
	version := action.Leaf("version", parquet.Int64)
	action.Map("tags")

	sidecar := root.Struct("sidecar")
	sidecar.Leaf("path", parquet.Text)
	sidecar.Leaf("sizeInBytes", parquet.Int64)
	sidecar.Leaf("modificationTime", parquet.Int64)
	sidecar.Map("tags")
	return version.SetInt
}

func setMap(f *parquet.Field, pairs deltalog.Pairs) {
	f.SetMap(len(pairs), func(i int) (string, string, bool) { return pairs[i].Key, pairs[i].Value, pairs[i].Null })
}

func setOptional[T int32 | int64](f *parquet.Field, n *T) {
	if n != nil {
		f.SetInt(int64(*n))
	}
}

func setUnlessEmpty(f *parquet.Field, s string) {
	if s != "" {
		f.SetString(s)
	}
}
