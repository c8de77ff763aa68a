package ddl_test

import (
	"fmt"
	"log"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
)

func Example() {
	id := deltalog.Field{Name: "OrderID", Type: deltalog.Type{Kind: deltalog.Long}}
	day := deltalog.Field{Name: "day", Type: deltalog.Type{Kind: deltalog.Date}}
	schema := deltalog.Schema{
		Columns:   []deltalog.Field{id, day},
		Data:      []deltalog.Field{id},
		Partition: []deltalog.Field{day},
	}

	table, _, err := ddl.Define(schema, "")
	if err != nil {
		log.Fatal(err)
	}
	table.Name = ddl.Name{Database: "lake", Table: "orders"}
	table.Location = "s3://lake/orders/_symlink_format_manifest/"
	fmt.Println(ddl.CreateTable(table))
	// Output:
	// CREATE EXTERNAL TABLE `lake`.`orders` (
	//   `orderid` bigint
	// )
	// PARTITIONED BY (
	//   `day` date
	// )
	// ROW FORMAT SERDE 'org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe'
	// STORED AS INPUTFORMAT 'org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat'
	// OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
	// LOCATION 's3://lake/orders/_symlink_format_manifest/'
}
