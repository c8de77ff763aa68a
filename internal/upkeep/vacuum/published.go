package vacuum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
)

func (p *Plan) holdPublished(ctx context.Context, o Options) error {
	if len(p.folder.files) == 0 {
		return nil
	}
	p.table.Pace.Report("reading what is published", 0, 0)
	urls, pins, err := o.Published(ctx, p.Cutoff)
	if err != nil {
		return fmt.Errorf("cannot tell which files published tables use, so nothing is deleted: %w", err)
	}
	listed := make(paths, len(urls))
	root := p.table.Root + "/"
	for i, url := range urls {
		listed[i] = strings.TrimPrefix(url, root)
	}
	p.folder.holdAll(listed, published)
	for _, pin := range slices.Compact(slices.Sorted(slices.Values(pins))) {
		err := p.holdPin(ctx, pin)
		if err != nil {
			return fmt.Errorf("read the pinned version %d: %w", pin, err)
		}
	}
	return nil
}

// holdPin keeps what it takes to publish a pin again: its manifests may list only copies.
func (p *Plan) holdPin(ctx context.Context, pin int64) error {
	state, err := p.table.Log.State(ctx, pin)
	if errors.Is(err, deltalog.ErrNoSuchVersion) {
		return nil // What it lists is all that is left of it.
	}
	if err != nil {
		return err
	}
	v, err := readVersion(ctx, p.table, state, p.Cutoff)
	if err != nil {
		return err
	}
	p.folder.holdAll(v.live, published)
	return nil
}
