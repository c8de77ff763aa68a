package deltatest

// row is one action, as a line of JSON or a row of a checkpoint.
type row struct {
	Add        *addRow        `json:"add,omitempty" parquet:"add,optional"`
	Remove     *removeRow     `json:"remove,omitempty" parquet:"remove,optional"`
	Metadata   *metadataRow   `json:"metaData,omitempty" parquet:"metaData,optional"`
	Protocol   *protocolRow   `json:"protocol,omitempty" parquet:"protocol,optional"`
	Checkpoint *checkpointRow `json:"checkpointMetadata,omitempty" parquet:"checkpointMetadata,optional"`
	Sidecar    *sidecarRow    `json:"sidecar,omitempty" parquet:"sidecar,optional"`
}

type addRow struct {
	Path       string             `json:"path" parquet:"path"`
	Values     map[string]*string `json:"partitionValues" parquet:"partitionValues"`
	Size       int64              `json:"size" parquet:"size"`
	Modified   int64              `json:"modificationTime" parquet:"modificationTime"`
	DataChange bool               `json:"dataChange" parquet:"dataChange"`
	Stats      string             `json:"stats" parquet:"stats,optional"`
	Vector     *vectorRow         `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
}

type removeRow struct {
	Path       string             `json:"path" parquet:"path"`
	Deleted    int64              `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	DataChange bool               `json:"dataChange" parquet:"dataChange"`
	Values     map[string]*string `json:"partitionValues,omitzero" parquet:"partitionValues"`
	Size       int64              `json:"size,omitempty" parquet:"size,optional"`
	Vector     *vectorRow         `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
}

type vectorRow struct {
	StorageType    string `json:"storageType" parquet:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty" parquet:"offset,optional"`
	SizeInBytes    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality" parquet:"cardinality"`
}

type metadataRow struct {
	ID               string            `json:"id" parquet:"id"`
	Description      string            `json:"description,omitempty" parquet:"description,optional"`
	Format           formatRow         `json:"format" parquet:"format"`
	SchemaString     string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration" parquet:"configuration"`
}

type formatRow struct {
	Provider string            `json:"provider" parquet:"provider"`
	Options  map[string]string `json:"options" parquet:"options"`
}

type protocolRow struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitempty" parquet:"readerFeatures,optional,list"`
	WriterFeatures   []string `json:"writerFeatures,omitempty" parquet:"writerFeatures,optional,list"`
}

type checkpointRow struct {
	Version int64 `json:"version" parquet:"version"`
}

type sidecarRow struct {
	Path string `json:"path" parquet:"path"`
	Size int64  `json:"sizeInBytes" parquet:"sizeInBytes"`
}
