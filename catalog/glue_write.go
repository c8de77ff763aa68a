package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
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

// batchWrite is one of Glue's batch calls, which fail entry by entry inside a 200.
type batchWrite struct {
	verb, action string
	// send returns the entries that are still to do.
	send func(batch []ddl.Partition) ([]types.PartitionError, error)
}

// write sends a batch, and again what failed of it, for as long as that gets less.
func (g *Glue) write(ctx context.Context, name ddl.Name, batch []ddl.Partition, call batchWrite) error {
	for try := 1; len(batch) > 0; try++ {
		failures, err := call.send(batch)
		if err != nil || len(failures) == 0 {
			return g.explain(call.verb+" partitions of Glue table", call.action, name, err)
		}
		var again []ddl.Partition
		for _, failure := range failures {
			err = g.explain(fmt.Sprintf("%s partition %q of Glue table", call.verb, failure.PartitionValues), call.action, name, entryError(failure.ErrorDetail))
			i := slices.IndexFunc(batch, func(p ddl.Partition) bool { return slices.Equal(p.Values, failure.PartitionValues) })
			if i < 0 || slices.Contains(permanentCodes, entryCode(failure.ErrorDetail)) {
				return err
			}
			again = append(again, batch[i])
		}
		if len(again) < len(batch) {
			try = 1
		}
		if err := backoff.Retry(ctx, g.retryer, try, err); err != nil {
			return err
		}
		batch = again
	}
	return nil
}

func entryError(detail *types.ErrorDetail) error {
	return awserr.Entry(orZero(detail).ErrorCode, orZero(detail).ErrorMessage)
}

func entryCode(detail *types.ErrorDetail) string { return awserr.Code(entryError(detail)) }

// except leaves out the failures that mean that the work was already done.
func except(code string, failures []types.PartitionError) []types.PartitionError {
	return slices.DeleteFunc(failures, func(failure types.PartitionError) bool { return entryCode(failure.ErrorDetail) == code })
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
			batches, start, bytes = append(batches, partitions[start:i]), i, 0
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

func (w partitionWriter) add(ctx context.Context, batch []ddl.Partition) error {
	name := w.table.Name
	return w.write(ctx, name, batch, batchWrite{"add", "glue:BatchCreatePartition", func(batch []ddl.Partition) ([]types.PartitionError, error) {
		input := &glue.BatchCreatePartitionInput{CatalogId: w.catalogID, DatabaseName: &name.Database, TableName: &name.Table}
		for _, partition := range batch {
			input.PartitionInputList = append(input.PartitionInputList, *w.input(types.Partition{}, partition))
		}
		output, err := w.client.BatchCreatePartition(ctx, input, retryContention)
		return except(codeAlreadyExists, orZero(output).Errors), err
	}})
}

// UpdatePartitions implements Catalog. It reads each partition first, to keep its
// parameters and whatever else others have set on it.
func (g *Glue) UpdatePartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	if err := checkValues(table, partitions); err != nil {
		return err
	}
	return eachBatch(ctx, writeBatches(table, partitions), g.writer(table).update)
}

func (w partitionWriter) update(ctx context.Context, batch []ddl.Partition) error {
	name := w.table.Name
	stored := map[string]types.Partition{}
	key := func(values []string) string { return fmt.Sprintf("%q", values) }
	if err := w.getBatch(ctx, name, distinct(valuesOf(batch)), func(p types.Partition) { stored[key(p.Values)] = p }); err != nil {
		return err
	}
	gone := map[string]bool{}
	err := w.write(ctx, name, batch, batchWrite{"update", "glue:BatchUpdatePartition", func(batch []ddl.Partition) ([]types.PartitionError, error) {
		input := &glue.BatchUpdatePartitionInput{CatalogId: w.catalogID, DatabaseName: &name.Database, TableName: &name.Table}
		for _, partition := range batch {
			input.Entries = append(input.Entries, types.BatchUpdatePartitionRequestEntry{
				PartitionValueList: partition.Values, PartitionInput: w.input(stored[key(partition.Values)], partition),
			})
		}
		output, err := w.client.BatchUpdatePartition(ctx, input, retryContention)
		var failures []types.PartitionError
		for _, failure := range orZero(output).Errors {
			gone[key(failure.PartitionValueList)] = entryCode(failure.ErrorDetail) == codeNotFound
			failures = append(failures, types.PartitionError{PartitionValues: failure.PartitionValueList, ErrorDetail: failure.ErrorDetail})
		}
		return except(codeNotFound, failures), err
	}})
	if err != nil {
		return err
	}
	return w.add(ctx, slices.DeleteFunc(slices.Clone(batch), func(p ddl.Partition) bool { return !gone[key(p.Values)] }))
}

// DropPartitions implements Catalog.
func (g *Glue) DropPartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	name := table.Name
	batches := slices.Collect(slices.Chunk(partitions, maxDeleteBatch))
	return unlessNotFound(eachBatch(ctx, batches, func(ctx context.Context, batch []ddl.Partition) error {
		return g.write(ctx, name, batch, batchWrite{"drop", "glue:BatchDeletePartition", func(batch []ddl.Partition) ([]types.PartitionError, error) {
			output, err := g.client.BatchDeletePartition(ctx, &glue.BatchDeletePartitionInput{
				CatalogId: g.catalogID, DatabaseName: &name.Database, TableName: &name.Table, PartitionsToDelete: valueLists(valuesOf(batch)),
			}, retryContention)
			return except(codeNotFound, orZero(output).Errors), err
		}})
	}))
}

func valuesOf(partitions []ddl.Partition) [][]string {
	values := make([][]string, len(partitions))
	for i, partition := range partitions {
		values[i] = partition.Values
	}
	return values
}
