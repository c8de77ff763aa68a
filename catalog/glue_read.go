package catalog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"
	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/batch"
)

const (
	// glueConcurrency is how many requests one call has under way.
	glueConcurrency = 8
	maxPage         = 1000
	maxGetBatch     = 1000
)

var errUnprocessed = errors.New("some partitions were left unanswered time after time: try again later")

// Partitions implements Catalog. A table that does not fit one page is read in
// segments, side by side.
func (g *Glue) Partitions(ctx context.Context, table ddl.Table) ([]Partition, error) {
	first, more, err := g.page(ctx, table.Name, nil, nil)
	if err != nil || more == nil {
		return first, err
	}
	segments := make([][]Partition, glueConcurrency)
	group, ctx := errgroup.WithContext(ctx)
	for i := range segments {
		group.Go(func() error {
			segment := &types.Segment{SegmentNumber: int32(i), TotalSegments: new(int32(len(segments)))}
			for token := (*string)(nil); ; {
				page, next, err := g.page(ctx, table.Name, segment, token)
				if err != nil {
					return err
				}
				segments[i] = append(segments[i], page...)
				if next == nil {
					return nil
				}
				token = next
			}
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

func (g *Glue) page(
	ctx context.Context, name ddl.Name, segment *types.Segment, token *string,
) (page []Partition, next *string, _ error) {
	output, err := g.client.GetPartitions(ctx, &glue.GetPartitionsInput{
		CatalogId: g.catalogID, DatabaseName: &name.Database, TableName: &name.Table,
		MaxResults: new(int32(maxPage)), Segment: segment, NextToken: token,
	})
	if err != nil {
		return nil, nil, g.explain("list the partitions of Glue table", "glue:GetPartitions", name, err)
	}
	for _, stored := range output.Partitions {
		page = append(page, readPartition(stored))
	}
	return page, optional(aws.ToString(output.NextToken)), nil
}

// FindPartitions implements Catalog.
func (g *Glue) FindPartitions(ctx context.Context, table ddl.Table, values [][]string) ([]Partition, error) {
	var mu sync.Mutex
	var found []Partition
	batches := slices.Collect(slices.Chunk(distinct(values), maxGetBatch))
	err := eachBatch(ctx, batches, func(ctx context.Context, values [][]string) error {
		return g.getBatch(ctx, table.Name, values, func(stored types.Partition) {
			partition := readPartition(stored)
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
		group.Go(func() error {
			if err := failed.Err(); err != nil {
				return err
			}
			return do(ctx, next)
		})
	}
	return group.Wait()
}
