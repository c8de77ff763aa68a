package deltalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/deltasync/deltasync/internal/parquet"
)

// A rowsReader reads one kind of action, from columns that it has added to a scan.
type rowsReader func(into *actions) error

func (c *checkpointReader) run(
	ctx context.Context, p part, scan *parquet.Scan, into *actions, readers ...rowsReader,
) error {
	return scan.Run(ctx, c.budget, func() error {
		for _, read := range readers {
			if err := read(into); err != nil {
				return &damageError{p.name, err}
			}
		}
		return nil
	})
}

func (c *checkpointReader) scanHead(ctx context.Context, p part, group int, into *actions) error {
	scan := p.Scan(group)
	return c.run(ctx, p, scan, into, protocolRows(scan), metadataRows(scan), sidecarRows(scan))
}

func (c *checkpointReader) scanFiles(ctx context.Context, p part, group int, into *actions) error {
	if err := p.checkAddColumns(len(c.metadata.PartitionColumns) > 0); err != nil {
		return err
	}
	scan := p.Scan(group)
	readers := []rowsReader{c.addRows(scan, c.sink(p, group))}
	if c.detail&Tombstones != 0 {
		readers = append(readers, c.removeRows(scan))
	}
	return c.run(ctx, p, scan, into, readers...)
}

// checkAddColumns keeps an absent column from being read as nulls.
func (p part) checkAddColumns(partitioned bool) error {
	required := []string{"path"}
	if partitioned {
		required = append(required, "partitionValues")
	}
	if p.Columns("add", "deletionVector") > 1 && p.Columns("add", "deletionVector", "storageType") == 0 {
		return &damageError{p.name, errors.New("its deletion vectors have no storageType")}
	}
	for _, name := range required {
		if p.Columns("add") > 0 && p.Columns("add", name) == 0 {
			return &damageError{p.name, fmt.Errorf("it has no column add.%s", name)}
		}
	}
	return nil
}

func protocolRows(scan *parquet.Scan) rowsReader {
	reader, writer := scan.Column("protocol", "minReaderVersion"), scan.Column("protocol", "minWriterVersion")
	readerFeatures := scan.Column("protocol", "readerFeatures")
	writerFeatures := scan.Column("protocol", "writerFeatures")
	return func(into *actions) error {
		for row, more := reader.Next(); more; row, more = reader.Next() {
			if readerVersion, _ := reader.Int(row); readerVersion > 0 {
				writerVersion, _ := writer.Int(row)
				into.protocol = &Protocol{
					MinReaderVersion: int(readerVersion), ReaderFeatures: listAt(readerFeatures, row),
					MinWriterVersion: int(writerVersion), WriterFeatures: listAt(writerFeatures, row),
				}
			}
		}
		return nil
	}
}

func metadataRows(scan *parquet.Scan) rowsReader {
	column := func(name string) *parquet.Column { return scan.Column("metaData", name) }
	id, name, description := column("id"), column("name"), column("description")
	schema, partitionColumns := column("schemaString"), column("partitionColumns")
	provider := scan.Column("metaData", "format", "provider")
	keys, values := scan.Map("metaData", "configuration")
	return func(into *actions) error {
		for row, more := id.Next(); more; row, more = id.Next() {
			m := Metadata{
				ID: id.String(row), Name: name.String(row), Description: description.String(row),
				SchemaString: schema.String(row), PartitionColumns: listAt(partitionColumns, row),
			}
			if m.ID == "" && m.SchemaString == "" {
				continue
			}
			properties, settings := listAt(keys, row), listAt(values, row)
			if len(properties) != len(settings) {
				return errors.New("the keys and values of its configuration do not pair up")
			}
			if len(properties) > 0 {
				m.Configuration = map[string]string{}
			}
			for i, key := range properties {
				m.Configuration[key] = settings[i]
			}
			into.metadata = &metadataAction{m, provider.String(row)}
		}
		return nil
	}
}

func sidecarRows(scan *parquet.Scan) rowsReader {
	path, size := scan.Column("sidecar", "path"), scan.Column("sidecar", "sizeInBytes")
	version := scan.Column("checkpointMetadata", "version")
	return func(into *actions) error {
		for row, more := path.Next(); more; row, more = path.Next() {
			file := sidecar{path: path.String(row)}
			file.size, _ = size.Int(row)
			if file != (sidecar{}) {
				into.sidecars = append(into.sidecars, file)
			}
		}
		for row, more := version.Next(); more; row, more = version.Next() {
			if n, ok := version.Int(row); ok {
				into.checkpointVersion = &n
			}
		}
		return nil
	}
}

func (c *checkpointReader) addRows(scan *parquet.Scan, sink func(*block)) rowsReader {
	path, vectors := scan.Column("add", "path"), vectorColumnsOf(scan, "add")
	keys, values := scan.Map("add", "partitionValues")
	var size, modified, stats, parsedRows *parquet.Column
	if c.detail&Ages != 0 {
		modified = scan.Column("add", "modificationTime")
	}
	if c.detail&Sizes != 0 {
		size = scan.Column("add", "size")
	}
	if c.detail&RowCounts != 0 {
		stats, parsedRows = scan.Column("add", "stats"), scan.Column("add", "stats_parsed", "numRecords")
	}
	return func(into *actions) error {
		list := c.newList(c.detail &^ Tombstones)
		list.sink = sink
		var file fileAction
		for row, more := path.Next(); more; row, more = path.Next() {
			uri, ok := path.Bytes(row)
			// Some writers give every row an add, with nothing in it.
			if !ok && !keys.Defined(row) {
				continue
			}
			names, texts := keys.List(row), values.List(row)
			if len(names) != len(texts) {
				return errors.New("the keys and values of its partition values do not pair up")
			}
			file.uri, file.values = uri, file.values[:0]
			for i, name := range names {
				file.values = appendPair(file.values, name, texts[i])
			}
			file.size, _ = size.Int(row)
			file.time, _ = modified.Int(row)
			file.rows, file.vector = rowCountAt(parsedRows, stats, row), vectors.at(row)
			if err := list.add(&file); err != nil {
				return err
			}
		}
		into.adds = list.finish()
		return nil
	}
}

func rowCountAt(parsed, stats *parquet.Column, row int64) int64 {
	if n, ok := parsed.Int(row); ok {
		return n
	}
	if text, ok := stats.Bytes(row); ok {
		return rowCount(text)
	}
	return -1
}

func (c *checkpointReader) removeRows(scan *parquet.Scan) rowsReader {
	path, deleted := scan.Column("remove", "path"), scan.Column("remove", "deletionTimestamp")
	vectors := vectorColumnsOf(scan, "remove")
	return func(into *actions) error {
		list := c.newList(Tombstones)
		var err error
		for row, more := path.Next(); more; row, more = path.Next() {
			if uri, ok := path.Bytes(row); ok {
				at, _ := deleted.Int(row)
				err = cmp.Or(err, list.add(&fileAction{uri: uri, time: at, vector: vectors.at(row)}))
			}
		}
		into.removes = list.finish()
		return err
	}
}

type vectorColumns struct {
	storageType, location, offset, size, cardinality *parquet.Column
}

func vectorColumnsOf(scan *parquet.Scan, action string) *vectorColumns {
	column := func(name string) *parquet.Column { return scan.Column(action, "deletionVector", name) }
	return &vectorColumns{
		column("storageType"), column("pathOrInlineDv"), column("offset"), column("sizeInBytes"), column("cardinality"),
	}
}

// at looks at two columns, so that damage to one cannot hide a vector.
func (v *vectorColumns) at(row int64) *DeletionVector {
	storageType, _ := v.storageType.Bytes(row)
	location, _ := v.location.Bytes(row)
	if len(storageType) == 0 && len(location) == 0 {
		return nil
	}
	d := &DeletionVector{StorageType: string(storageType), PathOrInlineDv: string(location), Cardinality: -1}
	if offset, ok := v.offset.Int(row); ok {
		d.Offset = new(int32(offset))
	}
	size, _ := v.size.Int(row)
	d.SizeInBytes = int32(size)
	if cardinality, ok := v.cardinality.Int(row); ok {
		d.Cardinality = cardinality
	}
	return d
}

func listAt(column *parquet.Column, row int64) []string {
	var list []string
	for _, item := range column.List(row) {
		list = append(list, string(item))
	}
	return list
}
