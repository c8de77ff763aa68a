package deltalog

import (
	"errors"

	"github.com/deltasync/deltasync/internal/parquet"
)

// A wholeReader reads one kind of whole action, from columns that it has added to a scan.
type wholeReader func(into *batcher) error

// actionColumns adds the columns of one kind of action to a scan.
type actionColumns struct {
	scan   *parquet.Scan
	action string
}

func (c actionColumns) column(path ...string) *parquet.Column {
	return c.scan.Column(append([]string{c.action}, path...)...)
}

type mapColumns struct{ keys, values *parquet.Column }

func (c actionColumns) mapColumns(path ...string) mapColumns {
	keys, values := c.scan.Map(append([]string{c.action}, path...)...)
	return mapColumns{keys, values}
}

// at keeps the first fault in err.
func (c mapColumns) at(row int64, err *error) rawMap {
	var m rawMap
	m.keys, m.present = c.keys.Items(row)
	m.values, _ = c.values.Items(row)
	if len(m.keys) != len(m.values) {
		*err = errors.New("the keys and values of a map do not pair up")
		return rawMap{}
	}
	return m
}

func integerAt(c *parquet.Column, row int64) int64 {
	n, _ := c.Int(row)
	return n
}

func optionalAt(c *parquet.Column, row int64) *int64 {
	if n, ok := c.Int(row); ok {
		return new(n)
	}
	return nil
}

func wholeAddRows(p part, group int, scan *parquet.Scan, schema Schema, withStats bool) wholeReader {
	c := actionColumns{scan, "add"}
	path, size, modified := c.column("path"), c.column("size"), c.column("modificationTime")
	dataChange, provider := c.column("dataChange"), c.column("clusteringProvider")
	baseRowID, rowVersion := c.column("baseRowId"), c.column("defaultRowCommitVersion")
	values, tags, vectors := c.mapColumns("partitionValues"), c.mapColumns("tags"), vectorColumnsOf(scan, "add")
	var stats *parquet.Column
	var parsed *parsedStats
	if withStats {
		stats = c.column("stats")
		if !p.SameNulls(group, []string{"add", "path"}, []string{"add", "stats"}) {
			parsed = parsedStatsOf(p, scan, schema)
		}
	}
	return func(into *batcher) (err error) {
		for row, more := path.Next(); more && err == nil; row, more = path.Next() {
			uri, ok := path.Bytes(row)
			// Some writers give every row an add, with nothing in it.
			if !ok && !values.keys.Defined(row) {
				continue
			}
			text, _ := stats.Bytes(row)
			if len(text) == 0 {
				text = parsed.at(row)
			}
			a := Add{
				File: File{
					Size:           integerAt(size, row),
					Rows:           rowCount(text),
					DeletionVector: vectors.at(row),
				},
				PartitionValues:  into.share(values.at(row, &err)),
				ModificationTime: integerAt(modified, row), DataChange: dataChange.Bool(row),
				Stats: string(text), Tags: tags.at(row, &err).pairs(), ClusteringProvider: provider.String(row),
				BaseRowID: optionalAt(baseRowID, row), DefaultRowCommitVersion: optionalAt(rowVersion, row),
			}
			if err == nil {
				err = into.add(uri, &a)
			}
		}
		return err
	}
}

func wholeRemoveRows(scan *parquet.Scan) wholeReader {
	c := actionColumns{scan, "remove"}
	path, size, deleted := c.column("path"), c.column("size"), c.column("deletionTimestamp")
	dataChange, extended := c.column("dataChange"), c.column("extendedFileMetadata")
	baseRowID, rowVersion := c.column("baseRowId"), c.column("defaultRowCommitVersion")
	values, tags, vectors := c.mapColumns("partitionValues"), c.mapColumns("tags"), vectorColumnsOf(scan, "remove")
	return func(into *batcher) (err error) {
		for row, more := path.Next(); more && err == nil; row, more = path.Next() {
			uri, ok := path.Bytes(row)
			if !ok {
				continue
			}
			r := Remove{
				File:              File{Size: integerAt(size, row), Rows: -1, DeletionVector: vectors.at(row)},
				DeletionTimestamp: integerAt(deleted, row),
				DataChange:        dataChange.Bool(row), ExtendedFileMetadata: extended.Bool(row),
				PartitionValues: into.share(values.at(row, &err)), Tags: tags.at(row, &err).pairs(),
				BaseRowID: optionalAt(baseRowID, row), DefaultRowCommitVersion: optionalAt(rowVersion, row),
			}
			if err == nil {
				err = into.remove(uri, &r)
			}
		}
		return err
	}
}

func wholeMetadataRows(scan *parquet.Scan) wholeReader {
	c := actionColumns{scan, "metaData"}
	id, name, description := c.column("id"), c.column("name"), c.column("description")
	schema, partitionColumns := c.column("schemaString"), c.column("partitionColumns")
	provider, created := c.column("format", "provider"), c.column("createdTime")
	options, configuration := c.mapColumns("format", "options"), c.mapColumns("configuration")
	return func(into *batcher) (err error) {
		for row, more := id.Next(); more; row, more = id.Next() {
			m := Metadata{
				ID: id.String(row), Name: name.String(row), Description: description.String(row),
				SchemaString: schema.String(row), PartitionColumns: listAt(partitionColumns, row),
				Configuration: properties(configuration.at(row, &err).pairs()),
			}
			if m.ID != "" || m.SchemaString != "" {
				into.Metadata = &MetadataAction{
					m,
					provider.String(row),
					options.at(row, &err).pairs(),
					optionalAt(created, row),
				}
			}
		}
		return err
	}
}

func txnRows(scan *parquet.Scan) wholeReader {
	c := actionColumns{scan, "txn"}
	appID, version, updated := c.column("appId"), c.column("version"), c.column("lastUpdated")
	return func(into *batcher) error {
		for row, more := appID.Next(); more; row, more = appID.Next() {
			if id, ok := appID.Bytes(row); ok {
				into.Txns = append(into.Txns, Txn{string(id), integerAt(version, row), optionalAt(updated, row)})
			}
		}
		return nil
	}
}

func domainRows(scan *parquet.Scan) wholeReader {
	c := actionColumns{scan, "domainMetadata"}
	name, configuration, removed := c.column("domain"), c.column("configuration"), c.column("removed")
	return func(into *batcher) error {
		for row, more := name.Next(); more; row, more = name.Next() {
			if domain := name.String(row); domain != "" {
				into.Domains = append(into.Domains, Domain{domain, configuration.String(row), removed.Bool(row)})
			}
		}
		return nil
	}
}
