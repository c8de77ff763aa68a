package materialize

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// candidate is a file that is being judged.
type candidate struct {
	partition string
	file      *deltalog.File
	misread   *plain.Misread
}

// judged is what earlier runs found in footers. It makes a full run cost a request
// for each partition, where it would otherwise cost one for each file.
type judged struct {
	mu sync.Mutex
	// readable holds paths, and copied the keys of copies.
	readable, copied map[string]bool
}

var copiedBefore = &plain.Misread{Cause: "it has been copied before"}

// ReadsFooters reports whether judging a file takes a request under this schema.
func (m *Mapper) ReadsFooters() bool { return m.copier.ReadsFooters() }

// Trust spares Map the footers of paths that a run listed under the same schema and options.
// Several goroutines may call it at once.
func (m *Mapper) Trust(listed []string) {
	m.judged.mu.Lock()
	defer m.judged.mu.Unlock()
	if m.judged.readable == nil {
		m.judged.readable, m.judged.copied = map[string]bool{}, map[string]bool{}
	}
	for _, path := range listed {
		if !strings.HasPrefix(path, m.copies.prefix) {
			m.judged.readable[path] = true
		} else if key, current := m.KeyOfCopy(path); current && m.copies.folder.Allowed {
			m.judged.copied[key] = true
		}
	}
}

// findMisread judges the partitions' files. Where one is enough to refuse the table, it stops soon after the first.
func (m *Mapper) findMisread(ctx context.Context, partitions []Partition) (misread []candidate, err error) {
	const batchSize = 1024
	var open []candidate
	for _, partition := range partitions {
		for i := range partition.Files {
			c := candidate{partition: partition.Name, file: &partition.Files[i]}
			if m.ReadsFooters() {
				open = append(open, c)
				continue
			}
			c.misread, _ = m.copier.Judge(ctx, *c.file)
			if c.misread != nil {
				misread = append(misread, c)
			}
		}
	}
	for batch := range slices.Chunk(open, batchSize) {
		err := pace.Parallel(ctx, len(batch), pace.Workers(m.copies.folder.Entry.Root), func(i int) (err error) {
			batch[i].misread, err = m.judge(ctx, *batch[i].file)
			return err
		})
		misread = append(misread, slices.DeleteFunc(batch, func(c candidate) bool { return c.misread == nil })...)
		if err != nil || len(misread) > 0 && !m.copies.folder.Allowed {
			return misread, err
		}
	}
	return misread, nil
}

func (m *Mapper) judge(ctx context.Context, f deltalog.File) (*plain.Misread, error) {
	switch {
	case m.judged.readable[f.Path] && f.DeletionVector == nil:
		return nil, nil
	case len(m.judged.copied) > 0 && m.judged.copied[m.Key(f)]:
		return copiedBefore, nil
	}
	return m.copier.Judge(ctx, f)
}
