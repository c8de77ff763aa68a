package iceberg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/vector"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/convert"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/storage"
)

// file is a live file of the Delta table, on its way into a manifest.
type file struct {
	deltalog.File
	stats     string
	partition spec.Partition
	key       manifests.Key
	// copyURL is that of the copy that stands for it, if one does.
	copyURL string
	// fromFooter says that Size and Rows are those of the file that is listed, and not the log's.
	fromFooter bool
}

// vectorName stands for a deletion vector in the name of its position deletes. It is empty if no row is deleted.
func vectorName(d *deltalog.DeletionVector) string {
	if d == nil || d.Cardinality == 0 {
		return ""
	}
	sum := sha256.Sum256([]byte(d.ID()))
	return hex.EncodeToString(sum[:10])
}

// vectorOf returns the vectorName in the URL of position deletes.
func vectorOf(url string) string {
	return strings.TrimSuffix(url[strings.LastIndexByte(url, '-')+1:], ".parquet")
}

func (g *generation) newDeletes(f *file) string {
	name := fmt.Sprintf("%s-%d-%s.parquet", g.name, g.count.Add(1), vectorName(f.DeletionVector))
	return g.folder.url(deletesFolder + name)
}

func (g *generation) urlOf(f *file) string { return g.listedURL(f.Path, f.copyURL) }

// listedURL returns the URL of a data file, or else that of its copy.
func (p publisher) listedURL(path, copyURL string) string {
	return cmp.Or(copyURL, deltalog.URL(p.run.Entry.Root, path))
}

// isMeasured reports whether the log gives the file's size and rows. Engines answer count(*)
// from those, and skip a file for which either is zero, so a zero is not believed.
func (f *file) isMeasured() bool { return f.fromFooter || f.Size > 0 && f.Rows > 0 && f.copyURL == "" }

// measure takes them from the footer otherwise.
func (g *generation) measure(ctx context.Context, f *file) error {
	if f.isMeasured() {
		return nil
	}
	footer, err := g.readFooter(ctx, g.urlOf(f))
	if isUnreadable(err) {
		return fmt.Errorf("the log does not count the rows of data file %q, and its footer cannot (%w): "+
			"restore it from a backup, or RESTORE the table to a version without it", f.Path, err)
	}
	if err != nil {
		return fmt.Errorf("data file %q: %w", f.Path, err)
	}
	f.Size, f.Rows, f.fromFooter = footer.Size(), footer.Rows, true
	return nil
}

func (f *file) entry(s spec.Snapshot) manifests.Entry {
	listed := spec.Entry{Snapshot: s.ID, Sequence: s.Sequence, Partition: f.partition}
	return manifests.Entry{Entry: listed, Key: f.key, Path: f.Path, Copy: f.copyURL}
}

// dataEntry lists a file that has been measured. Its rows include the deleted ones.
func (g *generation) dataEntry(f *file, table *convert.Table, s spec.Snapshot) manifests.Entry {
	e := f.entry(s)
	e.URL, e.Rows, e.Size = g.urlOf(f), f.Rows, f.Size
	e.Metrics = table.Metrics(f.stats, f.DeletionVector != nil)
	return e
}

// putDeletes turns the vector of a file that has been measured into position deletes at url, and lists them.
func (g *generation) putDeletes(ctx context.Context, f *file, url string, s spec.Snapshot) (manifests.Entry, error) {
	positions, err := vector.Read(ctx, g.run.Store, g.run.Entry.Root, f.DeletionVector, f.Rows)
	if errors.Is(err, storage.ErrNotFound) || errors.Is(err, vector.ErrDamaged) {
		err = fmt.Errorf("%w: restore it from a backup, or RESTORE the table to a version without it", err)
	}
	if err != nil {
		return manifests.Entry{}, fmt.Errorf("data file %q: %w", f.Path, err)
	}
	content, err := spec.WriteDeletes(g.urlOf(f), positions)
	if err != nil {
		return manifests.Entry{}, err
	}
	g.Put(url, content)
	return g.deletesEntry(f, url, int64(positions.GetCardinality()), int64(len(content)), s), nil
}

func (g *generation) deletesEntry(f *file, url string, rows, size int64, s spec.Snapshot) manifests.Entry {
	e := f.entry(s)
	e.URL, e.Rows, e.Size = url, rows, size
	e.Metrics = spec.DeleteMetrics(g.urlOf(f))
	return e
}

func (f *file) id() manifests.ID { return manifests.ID{Key: f.key, Path: f.Path} }
