package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/batch"
	"github.com/deltasync/deltasync/internal/panics"
)

const (
	// glueConcurrency is how many requests one call has under way.
	glueConcurrency = 8
	maxPage         = 1000
	maxGetBatch     = 1000
	// maxBatchBytes bounds each request and reply, and so memory, where every partition
	// repeats thousands of columns. Glue states no limit, but refuses large requests.
	maxBatchBytes = 1 << 20
)

var errUnprocessed = errors.New("some partitions were left unanswered time after time: try again later")

// Partitions implements Catalog. A table that does not fit one page is read in
// segments, side by side.
func (g *Glue) Partitions(ctx context.Context, table ddl.Table) ([]Partition, error) {
	first := pager{glue: g, name: table.Name, size: fitting(table.Columns, maxPage)}
	err := first.next(ctx)
	if err != nil || first.token == nil {
		return first.partitions, err
	}
	segments := make([][]Partition, glueConcurrency)
	group, ctx := errgroup.WithContext(ctx)
	for i := range segments {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			segment := &types.Segment{SegmentNumber: int32(i), TotalSegments: new(int32(len(segments)))}
			p := pager{glue: g, name: table.Name, size: first.size, segment: segment}
			err = p.next(ctx)
			for err == nil && p.token != nil {
				err = p.next(ctx)
			}
			segments[i] = p.partitions
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// An emulator may answer every segment with the whole table.
	all := slices.Concat(segments...)
	slices.SortFunc(all, func(a, b Partition) int { return slices.Compare(a.Values, b.Values) })
	return slices.CompactFunc(all, func(a, b Partition) bool { return slices.Equal(a.Values, b.Values) }), nil
}

// pager lists a table's partitions, or one segment of them.
type pager struct {
	glue    *Glue
	name    ddl.Name
	segment *types.Segment
	// size shrinks if partitions turn out to be wider than their table.
	size       int
	token      *string
	partitions []Partition
}

// next reads a page. After the last one, token is nil.
func (p *pager) next(ctx context.Context) error {
	output, err := p.glue.client.GetPartitions(ctx, &glue.GetPartitionsInput{
		CatalogId: p.glue.catalogID, DatabaseName: &p.name.Database, TableName: &p.name.Table,
		MaxResults: new(int32(p.size)), Segment: p.segment, NextToken: p.token,
	})
	if err == nil {
		p.token, err = nextToken(p.token, output.NextToken)
	}
	if err != nil {
		return p.glue.explain("list the partitions of Glue table", "glue:GetPartitions", p.name, err)
	}
	for _, stored := range output.Partitions {
		partition, columns := readPartition(stored)
		p.partitions = append(p.partitions, partition)
		p.size = fitting(columns, p.size)
	}
	return nil
}

// descriptorBytes is about how long a descriptor with these columns is as JSON.
func descriptorBytes(columns []ddl.Column) int {
	size := 512 // field names and class names
	for _, column := range columns {
		size += len(`{"Name":"","Type":""},`) + len(column.Name) + len(column.Type)
	}
	return size
}

// fitting returns how many partitions with these columns to ask for at once, up to most.
func fitting(columns []ddl.Column, most int) int {
	return min(max(maxBatchBytes/descriptorBytes(columns), 1), most)
}

// FindPartitions implements Catalog.
func (g *Glue) FindPartitions(ctx context.Context, table ddl.Table, values [][]string) ([]Partition, error) {
	var mu sync.Mutex
	var found []Partition
	batches := slices.Collect(slices.Chunk(distinct(values), fitting(table.Columns, maxGetBatch)))
	err := eachBatch(ctx, batches, func(ctx context.Context, values [][]string) error {
		return g.getBatch(ctx, table.Name, values, func(stored types.Partition) {
			partition, _ := readPartition(stored)
			mu.Lock()
			defer mu.Unlock()
			found = append(found, partition)
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// getBatch asks until no key is left unprocessed, as such a key is not known to be absent.
func (g *Glue) getBatch(ctx context.Context, name ddl.Name, values [][]string, found func(types.Partition)) error {
	get := func(keys []types.PartitionValueList) ([]types.PartitionValueList, error) {
		for len(keys) > 0 {
			output, err := g.client.BatchGetPartition(ctx, &glue.BatchGetPartitionInput{
				CatalogId: g.catalogID, DatabaseName: &name.Database, TableName: &name.Table, PartitionsToGet: keys,
			})
			if err != nil {
				return nil, err
			}
			for _, stored := range output.Partitions {
				found(stored)
			}
			if len(output.UnprocessedKeys) >= len(keys) {
				return keys, errUnprocessed
			}
			keys = output.UnprocessedKeys
		}
		return nil, nil
	}
	err := batch.Send(ctx, g.attempts, valueLists(values), get)
	return g.explain("read partitions of Glue table", "glue:BatchGetPartition", name, err)
}

func valueLists(values [][]string) []types.PartitionValueList {
	lists := make([]types.PartitionValueList, len(values))
	for i := range values {
		lists[i].Values = values[i]
	}
	return lists
}

// eachBatch works on several batches at once. After a failure it starts no more,
// but lets those under way end: a write that is cut off might land later.
func eachBatch[Batch any](ctx context.Context, batches []Batch, do func(context.Context, Batch) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(glueConcurrency)
	for _, next := range batches {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			if err := failed.Err(); err != nil {
				return err
			}
			return do(ctx, next)
		})
	}
	return group.Wait()
}
