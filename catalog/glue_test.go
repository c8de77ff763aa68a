package catalog_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func (f fixture) wantRequests(server *awstest.Server, want int, operations ...string) {
	f.Helper()
	if got := server.Requests(operations...); len(got) != want {
		f.Errorf("got requests %v, want %d", got, want)
	}
}

// useAll makes every kind of call, and returns the first error.
func (f fixture) useAll() error {
	ctx, some := f.Context(), manyPartitions(2)
	var current *catalog.Table
	for _, step := range []func() error{
		func() error { return f.catalog.CreateTable(ctx, f.table) },
		func() (err error) { current, err = f.catalog.Table(ctx, f.table.Name); return err },
		func() error { return f.catalog.UpdateTable(ctx, current, f.table) },
		func() error { return f.catalog.AddPartitions(ctx, f.table, some) },
		func() error { _, err := f.catalog.Partitions(ctx, f.table); return err },
		func() error { _, err := f.catalog.FindPartitions(ctx, f.table, valuesOf(some...)); return err },
		func() error { return f.catalog.UpdatePartitions(ctx, f.table, some) },
		func() error { return f.catalog.DropPartitions(ctx, f.table, some) },
		func() error { return f.catalog.DropTable(ctx, f.table.Name) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

var glueOperations = []string{
	"CreateDatabase", "CreateTable", "GetTable", "UpdateTable", "DeleteTable", "GetPartitions",
	"BatchGetPartition", "BatchCreatePartition", "BatchUpdatePartition", "BatchDeletePartition",
}

func TestGlueNamesTheMissingPermission(t *testing.T) {
	for _, operation := range glueOperations {
		f, server := onGlue(t)
		server.Intercept(awstest.Always(awstest.Fault{Code: "AccessDeniedException"}, operation))
		f.wantFailure(f.useAll(), "allow glue:"+operation+" on arn:aws:glue:us-east-1:*:", "sales")
	}
}

func TestGlueRetriesPassingFaults(t *testing.T) {
	for _, fault := range []awstest.Fault{
		{Code: "ThrottlingException"}, {Code: "OperationTimeoutException"}, {Code: "InternalServiceException"},
		{Drop: true},
	} {
		for _, operation := range glueOperations {
			f, server := onGlue(t)
			server.Intercept(awstest.First(2, fault, operation))
			check(t, f.useAll())
		}
	}
	for _, fault := range []awstest.Fault{
		{Code: "ConcurrentModificationException"}, {Drop: true, After: true}, {CutAfter: 5},
	} {
		for _, operation := range glueOperations[4:] {
			if fault.Code != "" && (operation == "GetPartitions" || operation == "BatchGetPartition") {
				continue
			}
			f, server := onGlue(t)
			server.Intercept(awstest.First(1, fault, operation))
			check(t, f.useAll())
		}
	}
}

func TestGlueInAnotherAccount(t *testing.T) {
	f, server := onGlue(t)
	f.catalog = catalog.NewGlue(server.Config(), catalog.GlueOptions{CatalogID: "999999999999"})
	check(t, f.useAll())
	for _, request := range server.Requests() {
		if request.CatalogID != "999999999999" {
			t.Errorf("%v went to catalog %q", request, request.CatalogID)
		}
	}
}

func TestGlueCreatesWhatAthenaNeeds(t *testing.T) {
	f, server := onGlue(t)
	server.Glue.CreateDatabase("sales")
	f.table.PartitionKeys = nil
	f.create()
	f.wantRequests(server, 1)
	got, _ := server.Glue.Table("sales", "orders")
	if got.TableType != "EXTERNAL_TABLE" || got.Parameters["EXTERNAL"] != "TRUE" || got.PartitionKeys == nil ||
		got.StorageDescriptor.OutputFormat != ddl.OutputFormat {
		t.Errorf("stored %+v", got)
	}
}

func TestGlueKeepsWhatOthersSet(t *testing.T) {
	f, server := onGlue(t)
	f.create(partition("a", "1"))
	theirs := map[string]string{"their": "own"}
	table, _ := server.Glue.Table("sales", "orders")
	table.Owner, table.Retention, table.Parameters["transient_lastDdlTime"] = "ops", 7, "1"
	table.PartitionKeys[0].Parameters = theirs
	descriptor := table.StorageDescriptor
	descriptor.Parameters, descriptor.SerdeInfo.Parameters, descriptor.Columns[0].Parameters = theirs, theirs, theirs
	descriptor.AdditionalLocations = []string{"s3://lake/orders"}
	server.Glue.PutTable("sales", table)
	held := server.Glue.Partitions("sales", "orders")[0]
	held.Parameters, held.StorageDescriptor.Parameters = theirs, theirs
	server.Glue.PutPartitions("sales", "orders", held)

	f.table.Columns = append(f.table.Columns, ddl.Column{Name: "new", Type: "int", Comment: "only on the table"})
	check(t, f.catalog.UpdateTable(t.Context(), f.read(), f.table))
	check(t, f.catalog.UpdatePartitions(t.Context(), f.table, []ddl.Partition{partition("a", "1")}))

	table.VersionID = "2"
	descriptor.Columns = append(descriptor.Columns,
		awstest.Column{Name: "new", Type: "int", Comment: "only on the table"})
	held.StorageDescriptor.Columns = append(held.StorageDescriptor.Columns, awstest.Column{Name: "new", Type: "int"})
	got, _ := server.Glue.Table("sales", "orders")
	if diff := cmp.Diff(table, got) + cmp.Diff(held, server.Glue.Partitions("sales", "orders")[0]); diff != "" {
		t.Error(diff)
	}
	if n := server.Glue.Archived("sales", "orders"); n != 0 {
		t.Errorf("%d versions were archived", n)
	}
}

func TestGlueReadsOtherToolsTables(t *testing.T) {
	symlink := &awstest.StorageDescriptor{
		Location:    "s3://lake/m",
		InputFormat: ddl.InputFormat,
		SerdeInfo:   awstest.SerdeInfo{SerializationLibrary: ddl.SerDe},
	}
	native := func(location, path string) *awstest.StorageDescriptor {
		return &awstest.StorageDescriptor{
			Location:  location,
			SerdeInfo: awstest.SerdeInfo{Parameters: map[string]string{"path": path}},
		}
	}
	spark := map[string]string{"spark.sql.sources.provider": "DELTA"}
	for name, test := range map[string]struct {
		stored   awstest.Table
		format   ddl.Format
		location string
		stale    bool
	}{
		"by hand": {awstest.Table{StorageDescriptor: symlink}, ddl.Symlink, "s3://lake/m/", false},
		"S3 inventory": {
			awstest.Table{StorageDescriptor: &awstest.StorageDescriptor{InputFormat: ddl.InputFormat}}, "", "", false,
		},
		"view": {
			awstest.Table{TableType: "VIRTUAL_VIEW", StorageDescriptor: symlink}, "", "s3://lake/m", false,
		},
		"resource link": {
			awstest.Table{TargetTable: map[string]string{"Name": "t"}, StorageDescriptor: symlink}, "", "s3://lake/m",
			false,
		},
		"bare": {awstest.Table{}, "", "", false},
		"Spark": {
			awstest.Table{Parameters: spark, StorageDescriptor: native("s3://w/t-__PLACEHOLDER__", "s3://lake/t")},
			ddl.Native, "s3://lake/t", false,
		},
		"Athena": {
			awstest.Table{
				Parameters:        map[string]string{"table_type": "delta"},
				StorageDescriptor: native("s3://lake/t", "s3://lake/t/"),
			},
			ddl.Native, "s3://lake/t", false,
		},
		"path has moved": {
			awstest.Table{Parameters: spark, StorageDescriptor: native("s3://lake/t", "s3://lake/u")}, ddl.Native,
			"s3://lake/t", true,
		},
	} {
		f, server := onGlue(t)
		test.stored.Name = "orders"
		server.Glue.PutTable("sales", test.stored)
		if got := f.read(); got.Format != test.format || got.Location != test.location || got.Stale != test.stale {
			t.Errorf("%s: read as %q at %q, stale %v", name, got.Format, got.Location, got.Stale)
		}
	}
}

func TestGlueNativeEntry(t *testing.T) {
	f, server := onGlue(t)
	f.table.Format, f.table.Location, f.table.Parameters = ddl.Native, "s3://lake/orders", map[string]string{
		"spark.sql.sources.provider": "delta",
	}
	f.create()
	f.wantTable(f.table)
	f.table.Location = "s3://lake/moved"
	check(t, f.catalog.UpdateTable(t.Context(), f.read(), f.table))
	f.wantTable(f.table)
	got, _ := server.Glue.Table("sales", "orders")
	if got.StorageDescriptor.SerdeInfo.Parameters["path"] != "s3://lake/moved" {
		t.Errorf("stored %+v", got.StorageDescriptor)
	}
}

func TestGlueForeseesWhatAPartitionIndexForbids(t *testing.T) {
	a, b := ddl.Column{Name: "a", Type: "int"}, ddl.Column{Name: "b", Type: "int"}
	for name, test := range map[string]struct {
		keys    []ddl.Column
		allowed bool
	}{
		"same":                {[]ddl.Column{a, b}, true},
		"one more":            {[]ddl.Column{a, b, {Name: "c", Type: "int"}}, true},
		"other key widened":   {[]ddl.Column{a, {Name: "b", Type: "bigint"}}, true},
		"indexed key widened": {[]ddl.Column{{Name: "a", Type: "bigint"}, b}, false},
		"other key renamed":   {[]ddl.Column{a, {Name: "c", Type: "int"}}, false},
		"reordered":           {[]ddl.Column{b, a}, false},
		"one fewer":           {[]ddl.Column{a}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f, server := onGlue(t)
			f.table.PartitionKeys = []ddl.Column{a, b}
			f.create()
			server.Glue.SetIndex("sales", "orders", "a")
			f.table.PartitionKeys = test.keys
			foreseen := f.catalog.(*catalog.Glue).CheckUpdate(t.Context(), f.read(), f.table)
			met := f.catalog.UpdateTable(t.Context(), f.read(), f.table)
			if (foreseen == nil) != test.allowed || (met == nil) != test.allowed {
				t.Errorf("the check gives %v, and the update %v", foreseen, met)
			}
		})
	}
}

func TestGlueRetriesFailedEntries(t *testing.T) {
	f, server := onGlue(t)
	// Half of each batch fails, which takes more rounds than a request has attempts.
	server.Intercept(
		awstest.Always(
			awstest.Fault{Entry: func(i int) string { return []string{"", "InternalServiceException"}[i%2] }},
		),
	)
	all := manyPartitions(101)
	f.create(all...)
	f.table.Columns = f.table.Columns[:1]
	check(t, f.catalog.UpdatePartitions(t.Context(), f.table, all))
	check(t, f.catalog.DropPartitions(t.Context(), f.table, all[:26]))
	found, err := f.catalog.FindPartitions(t.Context(), f.table, valuesOf(all...))
	check(t, err)
	f.compare(found, all[26:])
}

func TestGlueReportsEntriesThatKeepFailing(t *testing.T) {
	for code, requests := range map[string]int{
		"InternalServiceException": awstest.Attempts, "InvalidInputException": 1,
	} {
		f, server := onGlue(t)
		some := manyPartitions(1)
		f.create()
		server.Intercept(awstest.Always(awstest.Fault{Entry: func(int) string { return code }}))
		f.wantFailure(f.catalog.AddPartitions(t.Context(), f.table, some), code, `["shop" "0"]`)
		f.wantRequests(server, requests, "BatchCreatePartition")
		f.wantFailure(f.catalog.DropPartitions(t.Context(), f.table, some), code)
		_, err := f.catalog.FindPartitions(t.Context(), f.table, valuesOf(some...))
		f.wantFailure(err, "unanswered")
	}
}

func TestGlueWideTable(t *testing.T) {
	f, _ := onGlue(t)
	f.table.Columns = nil
	for i := range 4000 {
		f.table.Columns = append(
			f.table.Columns,
			ddl.Column{
				Name: fmt.Sprintf("a_rather_long_name_for_measurement_number_%d_of_the_sensor_array", i),
				Type: "double",
			},
		)
	}
	some := manyPartitions(14) // more bytes than one request may have
	f.create(some...)
	f.wantPartitions(some...)
}

func TestGluePaging(t *testing.T) {
	f, server := onGlue(t)
	all := manyPartitions(200)
	f.create(all...)
	f.wantPartitions(all...)
	f.wantRequests(server, 1, "GetPartitions")
	server.Glue.SetPageSize(7)
	f.wantPartitions(all...)
	found, err := f.catalog.FindPartitions(t.Context(), f.table, valuesOf(all...))
	check(t, err)
	f.compare(found, all)
}

func TestGlueBoundsConcurrency(t *testing.T) {
	f, server := onGlue(t)
	f.create()
	var active atomic.Int32
	seen := make([]int32, 40)
	server.ResetRequests()
	server.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		seen[r.N] = active.Add(1)
		time.Sleep(20 * time.Millisecond)
		active.Add(-1)
		return awstest.Fault{}
	})
	check(t, f.catalog.DropPartitions(t.Context(), f.table, manyPartitions(1000)))
	f.wantRequests(server, 40)
	if most := slices.Max(seen); most < 2 || most > 8 {
		t.Errorf("%d requests at once", most)
	}
}

func TestGlueThatIgnoresSegments(t *testing.T) {
	f, server := onGlue(t)
	dropSegment := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		if input, ok := in.Parameters.(*glue.GetPartitionsInput); ok {
			input.Segment = nil
		}
		return next.HandleInitialize(ctx, in)
	}
	cfg := server.Config()
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("dropSegment", dropSegment), middleware.Before)
	})
	f.catalog = catalog.NewGlue(cfg, catalog.GlueOptions{})
	server.Glue.SetPageSize(7)
	all := manyPartitions(20)
	f.create(all...)
	f.wantPartitions(all...)
}
