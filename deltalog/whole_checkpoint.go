package deltalog

import (
	"context"
	"errors"
	"iter"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/internal/parquet"
)

// A columnChooser adds the columns of some kinds of action to the scan of a row group.
type columnChooser func(p part, group int, scan *parquet.Scan) ([]wholeReader, error)

// scanWhole yields the batches of all row groups, which it reads concurrently, in any order.
func (c *checkpointReader) scanWhole(ctx context.Context, choose columnChooser) iter.Seq2[*batch, error] {
	shared := &sharedMaps{}
	// All the parts count as one file, whose results come through one channel.
	return readAhead(ctx, make([]logFile, 1), func(ctx context.Context, _ logFile, send sendFunc[*batch]) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(maxRequests)
		for _, p := range c.parts {
			for i := range p.Groups() {
				group.Go(func() (err error) {
					defer panics.AsError(&err)
					return classify(p.name, c.scanWholeGroup(ctx, p, i, choose, c.batcher(shared, send)))
				})
			}
		}
		if err := group.Wait(); err != nil {
			send(nil, err)
		}
	})
}

func (c *checkpointReader) scanWholeGroup(
	ctx context.Context, p part, group int, choose columnChooser, into *batcher,
) error {
	scan := p.Scan(group)
	readers, err := choose(p, group, scan)
	if err != nil {
		return err
	}
	err = scan.Run(ctx, c.budget, func() error {
		for _, read := range readers {
			err := read(into)
			if errors.Is(err, errStopped) {
				return err
			}
			if err != nil {
				return &damageError{p.name, err}
			}
		}
		return nil
	})
	if err == nil && !into.send(into.batch, nil) {
		return errStopped
	}
	return err
}

// scanOthers chooses what is neither a file nor already read in opening the checkpoint.
func (c *checkpointReader) scanOthers(_ part, _ int, scan *parquet.Scan) ([]wholeReader, error) {
	return []wholeReader{wholeMetadataRows(scan), txnRows(scan), domainRows(scan)}, nil
}
