package catalog

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/batch"
)

const (
	maxWriteBatch  = 100
	maxDeleteBatch = 25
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
func (w *partitionWriter) write(ctx context.Context, partitions []ddl.Partition, call batchCall) error {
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
	shared := descriptorBytes(table.Columns)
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

	mu       sync.Mutex
	rejected []RejectedPartition
}

func (g *Glue) writer(table ddl.Table) *partitionWriter {
	columns := mergeColumns(nil, table.Columns)
	for i := range columns {
		columns[i].Comment = nil // They would be stored once for every partition.
	}
	return &partitionWriter{Glue: g, table: table, columns: columns}
}

// writeAll puts partitions batch by batch, and then reports those that Glue rejected.
func (w *partitionWriter) writeAll(
	ctx context.Context, partitions []ddl.Partition, put func(context.Context, []ddl.Partition) error,
) error {
	if err := checkValues(w.table, partitions); err != nil {
		return err
	}
	err := eachBatch(ctx, writeBatches(w.table, partitions), put)
	if err != nil || len(w.rejected) == 0 {
		return err
	}
	slices.SortFunc(w.rejected, func(a, b RejectedPartition) int { return slices.Compare(a.Values, b.Values) })
	return &RejectedPartitionsError{Table: w.table.Name, Partitions: w.rejected}
}

func (w *partitionWriter) reject(values []string, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rejected = append(w.rejected, RejectedPartition{Values: values, Cause: awserr.Explain(cause, awserr.Call{})})
}

// input lays a partition over what is stored of it.
func (w *partitionWriter) input(stored types.Partition, partition ddl.Partition) *types.PartitionInput {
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
	w := g.writer(table)
	return w.writeAll(ctx, partitions, w.add)
}

// add is ready for a partition index to reject a null in either way, as AWS does not
// say which it is: as one failed entry, or by failing the whole call.
func (w *partitionWriter) add(ctx context.Context, partitions []ddl.Partition) error {
	err := w.write(ctx, partitions, batchCall{"add", "glue:BatchCreatePartition", codeAlreadyExists, w.sendCreate})
	hasNull := func(p ddl.Partition) bool { return slices.Contains(p.Values, ddl.NullValue) }
	if awserr.Code(err) != codeInvalidInput || !slices.ContainsFunc(partitions, hasNull) {
		return err
	}
	if len(partitions) == 1 {
		w.reject(partitions[0].Values, err)
		return nil
	}
	half := len(partitions) / 2
	if err := w.add(ctx, partitions[:half]); err != nil {
		return err
	}
	return w.add(ctx, partitions[half:])
}

func (w *partitionWriter) sendCreate(ctx context.Context, partitions []ddl.Partition) ([]types.PartitionError, error) {
	input := &glue.BatchCreatePartitionInput{
		CatalogId: w.catalogID, DatabaseName: &w.table.Name.Database, TableName: &w.table.Name.Table,
	}
	for _, partition := range partitions {
		input.PartitionInputList = append(input.PartitionInputList, *w.input(types.Partition{}, partition))
	}
	output, err := w.client.BatchCreatePartition(ctx, input, retryContention)
	var failures []types.PartitionError
	for _, failure := range orZero(output).Errors {
		if cause := entryError(failure.ErrorDetail); awserr.Code(cause) == codeInvalidInput {
			w.reject(failure.PartitionValues, cause)
		} else {
			failures = append(failures, failure)
		}
	}
	return failures, err
}

// UpdatePartitions implements Catalog. It reads each partition first, to keep its
// parameters and whatever else others have set on it.
func (g *Glue) UpdatePartitions(ctx context.Context, table ddl.Table, partitions []ddl.Partition) error {
	w := g.writer(table)
	return w.writeAll(ctx, partitions, w.update)
}

func (w *partitionWriter) update(ctx context.Context, partitions []ddl.Partition) error {
	name := w.table.Name
	stored := map[string]types.Partition{}
	err := w.getBatch(ctx, name, distinct(valuesOf(partitions)), func(p types.Partition) {
		if p.StorageDescriptor != nil {
			p.StorageDescriptor.Columns = nil // They are replaced, and would fill the memory meanwhile.
		}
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

func (w *partitionWriter) drop(ctx context.Context, partitions []ddl.Partition) error {
	return w.write(ctx, partitions, batchCall{"drop", "glue:BatchDeletePartition", codeNotFound, w.sendDelete})
}

func (w *partitionWriter) sendDelete(ctx context.Context, partitions []ddl.Partition) ([]types.PartitionError, error) {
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
