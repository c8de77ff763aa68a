package optimize

import (
	"context"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// destination is what the new files are for: the table itself, or its merged copies. It is safe for concurrent use.
type destination interface {
	// open fetches the given number of a file's last bytes. It returns only a file that a merge loses nothing of.
	open(ctx context.Context, a *deltalog.Add, tailBytes int) (*input, error)
	// newPath returns the path of a bin's next output, which is in the partition of an old file.
	newPath(b *bin, old *deltalog.Add) string
	// statsOf returns what the log is to say of a new file's values.
	statsOf(f *datafile.Form, summary *parquet.Summary) string
	// finish takes a bin whose outputs are all stored.
	finish(ctx context.Context, b *bin) error
}

// ownFiles is the destination of files that a commit will add to the table.
type ownFiles struct {
	*upkeep.Table
	goal   goal
	design *design
	stats  *statistics
	codec  format.CompressionCodec
}

// newOwnFiles refuses a table whose schema or properties rule out any new file.
func newOwnFiles(t *upkeep.Table, g goal) (_ *ownFiles, err error) {
	o := &ownFiles{Table: t, goal: g, codec: upkeep.Codec(t.State.Head)}
	if o.design, err = designOf(t.State); err != nil {
		return nil, err
	}
	if err := checkLayout(t, o.design.layout); err != nil {
		return nil, err
	}
	o.stats, err = statisticsOf(t, g.sortKeys())
	return o, err
}

func (o *ownFiles) statsOf(f *datafile.Form, summary *parquet.Summary) string {
	return o.stats.encode(f, summary)
}

// finish leaves the bin for the commit.
func (*ownFiles) finish(context.Context, *bin) error { return nil }
