package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/batch"
)

const (
	maxWriteBatch  = 100
	maxDeleteBatch = 25
	// maxBatchBytes keeps requests modest where each partition repeats thousands of
	// columns. Glue states no limit, but refuses large ones.
	maxBatchBytes = 2 << 20
)

// permanentCodes are the failures of an entry that a retry cannot mend. Glue does
// not list the codes that it uses, so any other gets another try.
var permanentCodes = []string{
	codeInvalidInput, codeNotFound, "ValidationException", "AccessDeniedException",
	"ResourceNumberLimitExceededException", "GlueEncryptionException",
}

// batchCall is one of Glue's batch calls, which fail entry by entry inside a 200.
type batchCall struct {
	verb, action string
	// harmless is the code of the entries' failures that need no retry and no report.
	harmless string
	send     func(context.Context, []ddl.Partition) ([]types.PartitionError, error)
}

// write sends partitions, and again those that failed.
func (w partitionWriter) write(ctx context.Context, partitions []ddl.Partition, call batchCall) error {
	return batch.Send(ctx, w.attempts, partitions, func(sent []ddl.Partition) (again []ddl.Partition, cause error) {
		failures, err := call.send(ctx, sent)
		if err != nil {
			return nil, w.explain(call.verb+" partitions of Glue table", call.action, w.table.Name, err)
		}
		for _, failure := range failures {
			values, err := failure.PartitionValues, entryError(failure.ErrorDetail)
			if awserr.Code(err) == call.harmless {
				continue
			}
			verb := fmt.Sprintf("%s partition %q of Glue table", call.verb, values)
			cause = w.explain(verb, call.action, w.table.Name, err)
			i := slices.IndexFunc(sent, func(p ddl.Partition) bool { return slices.Equal(p.Values, values) })
			if i < 0 || slices.Contains(permanentCodes, awserr.Code(err)) {
				return nil, cause
			}
			again = append(again, sent[i])
		}
		return again, cause
	})
}

func entryError(detail *types.ErrorDetail) error {
	return awserr.Entry(orZero(detail).ErrorCode, orZero(detail).ErrorMessage)
}

// writeBatches splits partitions by count, and by the bytes that they take as JSON.
func writeBatches(table ddl.Table, partitions []ddl.Partition) [][]ddl.Partition {
	shared := 512 // field names and class names
	for _, column := range table.Columns {
		shared += len(`{"Name":"","Type":""},`) + len(column.Name) + len(column.Type)
	}
	var batches [][]ddl.Partition
	start, bytes := 0, 0
	for i, partition := range partitions {
		size := shared + 2*len(partition.Location) // The values are in the location too.
		if i > start && (i-start == maxWriteBatch || bytes+size > maxBatchBytes) {
			batches = append(batches, partitions[start:i])
			start, bytes = i, 0
		}
		bytes += size
	}
	if start < len(partitions) {
		batches = append(batches, partitions[start:])
	}
	return batches
}

// partitionWriter writes partitions of one table.
type partitionWriter struct {
	*Glue
	table   ddl.Table
	columns []types.Column
}

func (g *Glue) writer(table ddl.Table) partitionWriter {
	columns := mergeColumns(nil, table.Columns)
	for i := range columns {
		columns[i].Comment = nil // They would be stored once for every partition.
	}
	return partitionWriter{g, table, columns}
}

// input lays a partition over what is stored of it.
func (w partitionWriter) input(stored types.Partition, partition ddl.Partition) *types.PartitionInput {
	return &types.PartitionInput{
		Values:            partition.Values,
		StorageDescriptor: describe(orZero(stored.StorageDescriptor), w.table.Format, partition.Location, w.columns),
		Parameters:        stored.Parameters,
		LastAccessTime:    stored.LastAccessTime,
		LastAnalyzedTime:  stored.LastAnalyzedTime,
	}
}

// AddPartitions implements Catalog.
func (g *Glue) AddPartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	if err := checkValues(table, partitions); err != nil {
		return err
	}
	return eachBatch(ctx, writeBatches(table, partitions), g.writer(table).add)
}

func (w partitionWriter) add(ctx context.Context, partitions []ddl.Partition) error {
	return w.write(ctx, partitions, batchCall{"add", "glue:BatchCreatePartition", codeAlreadyExists, w.sendCreate})
}

func (w partitionWriter) sendCreate(ctx context.Context, partitions []ddl.Partition) ([]types.PartitionError, error) {
	input := &glue.BatchCreatePartitionInput{
		CatalogId: w.catalogID, DatabaseName: &w.table.Name.Database, TableName: &w.table.Name.Table,
	}
	for _, partition := range partitions {
		input.PartitionInputList = append(input.PartitionInputList, *w.input(types.Partition{}, partition))
	}
	output, err := w.client.BatchCreatePartition(ctx, input, retryContention)
	return orZero(output).Errors, err
}

// UpdatePartitions implements Catalog. It reads each partition first, to keep its
// parameters and whatever else others have set on it.
func (g *Glue) UpdatePartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	if err := checkValues(table, partitions); err != nil {
		return err
	}
	return eachBatch(ctx, writeBatches(table, partitions), g.writer(table).update)
}

func (w partitionWriter) update(ctx context.Context, partitions []ddl.Partition) error {
	name := w.table.Name
	stored := map[string]types.Partition{}
	err := w.getBatch(ctx, name, distinct(valuesOf(partitions)), func(p types.Partition) {
		stored[keyOf(p.Values)] = p
	})
	if err != nil {
		return err
	}
	gone := map[string]bool{}
	send := func(ctx context.Context, partitions []ddl.Partition) (failures []types.PartitionError, _ error) {
		input := &glue.BatchUpdatePartitionInput{
			CatalogId: w.catalogID, DatabaseName: &name.Database, TableName: &name.Table,
		}
		for _, p := range partitions {
			input.Entries = append(input.Entries, types.BatchUpdatePartitionRequestEntry{
				PartitionValueList: p.Values, PartitionInput: w.input(stored[keyOf(p.Values)], p),
			})
		}
		output, err := w.client.BatchUpdatePartition(ctx, input, retryContention)
		for _, failure := range orZero(output).Errors {
			values := failure.PartitionValueList
			gone[keyOf(values)] = awserr.Code(entryError(failure.ErrorDetail)) == codeNotFound
			failures = append(failures, types.PartitionError{PartitionValues: values, ErrorDetail: failure.ErrorDetail})
		}
		return failures, err
	}
	err = w.write(ctx, partitions, batchCall{"update", "glue:BatchUpdatePartition", codeNotFound, send})
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(partitions), func(p ddl.Partition) bool { return !gone[keyOf(p.Values)] })
	return w.add(ctx, missing)
}

func keyOf(values []string) string { return fmt.Sprintf("%q", values) }

// DropPartitions implements Catalog.
func (g *Glue) DropPartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	batches := slices.Collect(slices.Chunk(partitions, maxDeleteBatch))
	return unlessNotFound(eachBatch(ctx, batches, g.writer(table).drop))
}

func (w partitionWriter) drop(ctx context.Context, partitions []ddl.Partition) error {
	return w.write(ctx, partitions, batchCall{"drop", "glue:BatchDeletePartition", codeNotFound, w.sendDelete})
}

func (w partitionWriter) sendDelete(ctx context.Context, partitions []ddl.Partition) ([]types.PartitionError, error) {
	output, err := w.client.BatchDeletePartition(ctx, &glue.BatchDeletePartitionInput{
		CatalogId: w.catalogID, DatabaseName: &w.table.Name.Database, TableName: &w.table.Name.Table,
		PartitionsToDelete: valueLists(valuesOf(partitions)),
	}, retryContention)
	return orZero(output).Errors, err
}

func valuesOf(partitions []ddl.Partition) [][]string {
	values := make([][]string, len(partitions))
	for i, partition := range partitions {
		values[i] = partition.Values
	}
	return values
}
