package vacuum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/layout"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// Usage is what the catalog tables of a Delta table need of it, as in package sync.
type Usage struct {
	// Files is URLs.
	Files []string
	Pins  []int64
	// Stateless names the entries that have lost their state.
	Stateless []string
}

func (p *Plan) holdPublished(ctx context.Context, o Options) error {
	if len(p.folder.files) == 0 {
		return nil
	}
	p.table.Pace.Report("reading what is published", 0, 0)
	usage, err := o.Published(ctx, p.Cutoff)
	if err != nil {
		return fmt.Errorf("cannot tell which files published tables use, so nothing is deleted: %w", err)
	}
	listed := make(paths, len(usage.Files))
	root := p.table.Root + "/"
	for i, url := range usage.Files {
		listed[i] = strings.TrimPrefix(url, root)
	}
	p.folder.holdAll(listed, published)
	for _, pin := range usage.Pins {
		err := p.holdPin(ctx, pin)
		if err != nil {
			return fmt.Errorf("read the pinned version %d: %w", pin, err)
		}
	}
	return p.checkStateless(usage.Stateless, listed)
}

// checkStateless refuses if an entry lists copies, and no state tells which version they were made from.
func (p *Plan) checkStateless(names []string, listed paths) error {
	for _, name := range names {
		folder := layout.Own + "/" + name + "/"
		hasCopies := slices.ContainsFunc(listed, func(path string) bool { return strings.HasPrefix(path, folder) })
		if hasCopies && p.folder.hasUnheld() {
			reason := fmt.Sprintf("%s has lost its state, so the files behind its copies are not known", name)
			return p.table.Refuse(upkeep.LostState, reason, upkeep.LostStateRemedy(name))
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
