package optimize

import (
	"context"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
)

// goal is what a run makes of a table's files: compaction, or an order.
type goal interface {
	// wants reports whether a file is a candidate.
	wants(a *deltalog.Add) bool
	// isWorthStarting reports whether a bin should start with a file, which may be the last one left.
	isWorthStarting(a *deltalog.Add, isAlone bool) bool
	// addCompanions adds files that are worth rewriting only along with the candidates, by partition.
	addCompanions(ctx context.Context, c *chooser, found map[string][]*deltalog.Add) error
	// permits gives an error that matches errors.ErrUnsupported for a file that must stay.
	permits(a *deltalog.Add) error
	// sortKeys get statistics whatever the table's properties say.
	sortKeys() []key
	// grain is the least bytes of a partition that are worth a share, and the cost of a byte against a plain merge.
	grain() (stretch, cost int64)
	// writer returns what writes the bins, or pretends to.
	writer(m *merger, o Options) binWriter
	// parameters are those of the commit, as Spark names them.
	parameters() map[string]string
}

func worthRewriting(g goal, files []*deltalog.Add) bool {
	return slices.ContainsFunc(files, func(a *deltalog.Add) bool { return g.isWorthStarting(a, len(files) == 1) })
}

// compaction takes the files with a deletion vector, and those under half the target size that have another to
// be merged with.
type compaction struct{ target int64 }

func (c compaction) wants(a *deltalog.Add) bool { return a.Size < c.target/2 || hasVector(a) }

func (compaction) isWorthStarting(a *deltalog.Add, isAlone bool) bool {
	return !isAlone || hasVector(a)
}

func (compaction) addCompanions(context.Context, *chooser, map[string][]*deltalog.Add) error {
	return nil
}

func (compaction) permits(*deltalog.Add) error { return nil }

func (compaction) sortKeys() []key { return nil }

func (c compaction) writer(m *merger, o Options) binWriter {
	if o.DryRun {
		return estimator(c)
	}
	return m
}

func (compaction) parameters() map[string]string { return map[string]string{"zOrderBy": "[]"} }
