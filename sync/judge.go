package sync

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

// misreadFile is a file in a listing that a plain Parquet reader would misread.
type misreadFile struct {
	listing *listing
	file    *deltalog.File
	how     *plain.Misread
}

func (r *run) copier(head deltalog.Head, schema deltalog.Schema) *plain.Copier {
	copier := plain.New(r.Store, r.root, head, schema)
	if r.o.Materialize {
		copier.JudgeVariants()
	}
	return copier
}

// findMisread judges the listings' files. Where one is enough to refuse the
// table, it stops soon after the first.
func (r *run) findMisread(ctx context.Context, copier *plain.Copier, found *reading) (misread []misreadFile, err error) {
	const batchSize = 1024
	var known verdicts
	workers := 1
	if copier.ReadsFooters() {
		workers = r.workers(nil)
		if known, err = r.recallVerdicts(ctx, copier, found); err != nil {
			return nil, err
		}
	}
	var batch []misreadFile
	judge := func() error {
		err := parallel(ctx, len(batch), workers, func(i int) (err error) {
			batch[i].how, err = known.judge(ctx, copier, *batch[i].file)
			return err
		})
		misread = append(misread, slices.DeleteFunc(batch, func(m misreadFile) bool { return m.how == nil })...)
		batch = batch[:0]
		return err
	}
	for i := range found.want.listings {
		l := &found.want.listings[i]
		for j := range l.files {
			if batch = append(batch, misreadFile{listing: l, file: &l.files[j]}); len(batch) < batchSize {
				continue
			}
			if err := judge(); err != nil || len(misread) > 0 && !r.o.Materialize {
				return misread, err
			}
		}
	}
	err = judge()
	return misread, err
}

// verdicts is what earlier runs found in footers. It makes a full run cost a request
// for each partition, where it would otherwise cost one for each file.
type verdicts struct {
	// readable holds paths, and copied the keys of copies.
	readable, copied map[string]bool
}

var copiedBefore = &plain.Misread{Cause: "it has been copied before"}

func (v verdicts) judge(ctx context.Context, copier *plain.Copier, f deltalog.File) (*plain.Misread, error) {
	switch {
	case v.readable[f.Path] && f.DeletionVector == nil:
		return nil, nil
	case len(v.copied) > 0 && v.copied[copier.Key(f)]:
		return copiedBefore, nil
	}
	return copier.Judge(ctx, f)
}

// recallVerdicts reads them off our own manifests, if those were written under the
// same schema and options.
func (r *run) recallVerdicts(ctx context.Context, copier *plain.Copier, found *reading) (verdicts, error) {
	known, published := verdicts{map[string]bool{}, map[string]bool{}}, r.state.Published
	if published == nil || published.Metadata.ID != found.head.Metadata.ID ||
		published.Metadata.SchemaString != found.head.Metadata.SchemaString || r.state.Materialized != r.o.Materialize {
		return known, nil
	}
	listings := only(found.want.listings, func(l listing) bool { _, exists := found.have.manifests[l.path]; return exists })
	var mu sync.Mutex
	_, err := r.pace.unhurried().each(ctx, "reading manifests", len(listings), r.workers(listings), func(i int) error {
		m, err := r.tree.Read(ctx, listings[i].path)
		if errors.Is(err, storage.ErrNotFound) || err == nil && !m.Stamped {
			return nil
		} else if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		for _, path := range m.Paths {
			if copyPath, isCopy := r.copyPath(path); !isCopy {
				known.readable[path] = true
			} else if key, current := parseCopyPath(copier, copyPath); current && r.o.Materialize {
				known.copied[key] = true
			}
		}
		return nil
	})
	return known, err
}
