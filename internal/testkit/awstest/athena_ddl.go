package awstest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltasync/deltasync/ddl"
)

// execute applies a statement of package ddl. Like Hive it takes the trailing slash
// off locations, keeps the table's comment as a parameter, adds parameters of its
// own, respells timestamps and refuses the null partition. It takes the worst that is
// reported or unknown: a drop matches no boolean key, and an update loses additional locations.
func (g *Glue) execute(statement string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	sql := tokenize(statement)
	switch {
	case sql.accept("CREATE DATABASE IF NOT EXISTS"):
		if name := sql.identifier(); sql.end() == nil {
			_ = g.createDatabase(name)
		}
	case sql.accept("CREATE EXTERNAL TABLE"):
		return g.executeCreate(sql)
	case sql.accept("DROP TABLE IF EXISTS"):
		if database, name := sql.tableName(); sql.end() == nil {
			delete(g.databases[strings.ToLower(database)], strings.ToLower(name))
		}
	case sql.accept("ALTER TABLE"):
		return g.executeAlter(sql)
	default:
		sql.fail("DDL, or a script for this statement")
	}
	return sql.end()
}

func (g *Glue) executeCreate(sql *tokens) error {
	database, name := sql.tableName()
	descriptor := &StorageDescriptor{Columns: sql.columns()}
	table := Table{
		Name: name, Owner: "hadoop", TableType: "EXTERNAL_TABLE", StorageDescriptor: descriptor,
		PartitionKeys: []Column{}, Parameters: map[string]string{},
	}
	hiveOwn := map[string]string{"EXTERNAL": "TRUE", "transient_lastDdlTime": strconv.FormatInt(time.Now().Unix(), 10)}
	if sql.accept("COMMENT") {
		hiveOwn["comment"] = sql.literal()
	}
	if sql.accept("PARTITIONED BY") {
		table.PartitionKeys = sql.columns()
	}
	sql.expect("ROW FORMAT SERDE")
	descriptor.SerdeInfo = SerdeInfo{sql.literal(), map[string]string{"serialization.format": "1"}}
	sql.expect("STORED AS INPUTFORMAT")
	descriptor.InputFormat = sql.literal()
	sql.expect("OUTPUTFORMAT")
	descriptor.OutputFormat = sql.literal()
	sql.expect("LOCATION")
	descriptor.Location = strings.TrimSuffix(sql.literal(), "/")
	if sql.accept("TBLPROPERTIES") {
		table.Parameters = sql.properties()
	}
	maps.Copy(table.Parameters, hiveOwn)
	if err := sql.end(); err != nil {
		return err
	}
	if err := g.checkGrant(database); err != nil {
		return err
	}
	if g.databases[strings.ToLower(database)] == nil {
		return fmt.Errorf("SemanticException [Error 10072]: Database does not exist: %s", database)
	}
	return g.createTable(database, table)
}

func (g *Glue) executeAlter(sql *tokens) error {
	database, name := sql.tableName()
	table, err := g.find(database, name)
	if err != nil {
		return errors.Join(sql.err,
			fmt.Errorf("SemanticException [Error 10001]: Table not found %s.%s", database, name))
	}
	switch {
	case sql.accept("SET TBLPROPERTIES"):
		in := &glueInput{TableInput: clone(table.Table)}
		in.TableInput.Parameters = map[string]string{}
		maps.Copy(in.TableInput.Parameters, table.Parameters)
		maps.Copy(in.TableInput.Parameters, sql.properties())
		in.TableInput.Parameters["last_modified_by"] = "hadoop"
		if descriptor := in.TableInput.StorageDescriptor; descriptor != nil {
			descriptor.AdditionalLocations = nil
		}
		if sql.end() == nil {
			return g.updateTable(table, in)
		}
	case sql.accept("ADD IF NOT EXISTS"):
		return table.executeAdd(sql)
	case sql.accept("DROP IF EXISTS"):
		var dropped [][]string
		for more := true; more; more = sql.accept(",") {
			dropped = append(dropped, table.readSpec(sql))
		}
		matches := !slices.ContainsFunc(table.PartitionKeys, func(key Column) bool { return key.Type == "boolean" })
		for i := 0; i < len(dropped) && matches && sql.end() == nil; i++ {
			table.drop(dropped[i])
		}
	default:
		sql.fail("SET, ADD or DROP")
	}
	return sql.end()
}

func (t *glueTable) executeAdd(sql *tokens) error {
	var added []Partition
	for more := true; more; more = len(sql.rest) > 0 {
		partition := Partition{Values: t.readSpec(sql), StorageDescriptor: *t.StorageDescriptor}
		sql.expect("LOCATION")
		partition.StorageDescriptor.Location = strings.TrimSuffix(sql.literal(), "/")
		if sql.err == nil {
			sql.err = checkValues(partition.Values)
		}
		if sql.err == nil {
			if rejection := t.checkIndexed(partition.Values); rejection != nil {
				return rejection
			}
		}
		added = append(added, partition)
	}
	for i := 0; i < len(added) && sql.err == nil; i++ {
		if !t.has(added[i].Values) {
			added[i].StorageDescriptor.Columns = slices.Clone(added[i].StorageDescriptor.Columns)
			t.put(added[i])
		}
	}
	return sql.err
}

// readSpec reads "PARTITION (key = 'value', ...)", which must name every key in order.
func (t *glueTable) readSpec(sql *tokens) (values []string) {
	sql.expect("PARTITION (")
	for i, key := range t.PartitionKeys {
		if i > 0 {
			sql.expect(",")
		}
		if !strings.EqualFold(sql.identifier(), key.Name) {
			sql.fail("partition key " + key.Name)
		}
		sql.expect("=")
		value := readValue(sql, key)
		if strings.Contains(value, ddl.NullValue) && sql.err == nil {
			sql.err, sql.rest = errors.New(
				"SemanticException [Error 10111]: Partition value contains a reserved substring",
			), nil
		}
		if at, err := time.Parse(time.DateTime, value); err == nil && key.Type == "timestamp" {
			value = at.Format(time.DateTime + ".999")
			if !strings.Contains(value, ".") {
				value += ".0"
			}
		}
		values = append(values, value)
	}
	sql.expect(")")
	return values
}

// readValue casts as Hive does: under a boolean key, every string but the empty one is true.
func readValue(sql *tokens, key Column) string {
	for _, word := range []string{"true", "false"} {
		if sql.accept(word) {
			return word
		}
	}
	value := sql.literal()
	if key.Type == "boolean" && value != ddl.NullValue {
		return strconv.FormatBool(value != "")
	}
	return value
}
