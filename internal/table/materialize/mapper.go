package materialize

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/refusal"
)

// Partition is files whose copies share a folder, since an engine lists the folder that a manifest's files share.
type Partition struct {
	Name  string
	Files []deltalog.File
}

// Mapper maps the files of one version.
type Mapper struct {
	copies *Copies
	head   deltalog.Head
	copier *plain.Copier
	judged judged
}

// Mapper returns the mapper that uses these copies where it can, and adds to them.
func (c *Copies) Mapper(head deltalog.Head, schema deltalog.Schema) *Mapper {
	copier := plain.New(c.folder.Store, c.folder.Entry.Root, head, schema)
	if c.folder.Allowed {
		copier.JudgeVariants()
	}
	return &Mapper{copies: c, head: head, copier: copier}
}

// Key identifies the rows of a file, and so its copy.
func (m *Mapper) Key(f deltalog.File) string { return m.copier.Key(f) }

// KeyOfCopy returns the Key of the file that a copy was made of, and whether it fits this version's schema.
func (m *Mapper) KeyOfCopy(copyPath string) (key string, current bool) {
	return m.copier.ParseName(path.Base(copyPath))
}

// Map puts a copy in the place of each of the partitions' files that would be misread.
// Where copies are not allowed, such a file refuses the table.
func (m *Mapper) Map(ctx context.Context, partitions []Partition) error {
	misread, err := m.findMisread(ctx, partitions)
	if err != nil || len(misread) == 0 {
		return err
	}
	if !m.copies.folder.Allowed {
		first := slices.MinFunc(misread, func(a, b candidate) int { return strings.Compare(a.file.Path, b.file.Path) })
		return needsCopies(m.head, first.file.Path, first.misread)
	}
	usable := m.usableCopies()
	for _, c := range misread {
		folder := m.folderFor(c.partition)
		copyPath := path.Join(folder, m.copier.Name(*c.file))
		if older, ok := usable[path.Join(folder, m.Key(*c.file))]; ok && !m.copies.stored[copyPath] {
			copyPath = older
		}
		m.copies.listed[copyPath] = original{file: *c.file, reason: string(c.misread.Cause), copier: m.copier}
		*c.file = deltalog.File{Path: m.copies.prefix + copyPath}
	}
	return nil
}

// usableCopies returns the stored copies that fit the schema, by folder and key. One
// that was made before a column was added has another name, and still serves.
func (m *Mapper) usableCopies() map[string]string {
	usable := map[string]string{}
	for copyPath := range m.copies.stored {
		if key, current := m.KeyOfCopy(copyPath); current {
			id := path.Join(path.Dir(copyPath), key)
			usable[id] = max(usable[id], copyPath)
		}
	}
	return usable
}

func (m *Mapper) folderFor(partition string) string {
	if entry.Fits(m.copies.folder.Entry.Copies(), partition+"/"+strings.Repeat("x", plain.MaxNameBytes)) {
		return partition
	}
	return ""
}

// Originals returns the paths of the snapshot's files that no stored copy can stand in for.
func (f *Folder) Originals(ctx context.Context, snapshot *deltalog.Snapshot) ([]string, error) {
	copies, err := f.List(ctx)
	if err != nil {
		return nil, err
	}
	m := copies.Mapper(snapshot.Head, snapshot.Schema)
	copied := map[string]bool{}
	for id := range m.usableCopies() {
		copied[path.Base(id)] = f.Allowed
	}
	var paths []string
	for _, partition := range snapshot.Partitions {
		for _, file := range partition.Files {
			if len(copied) == 0 || !copied[m.Key(file)] {
				paths = append(paths, file.Path)
			}
		}
	}
	return paths, nil
}

func needsCopies(head deltalog.Head, path string, how *plain.Misread) error {
	cause := refusal.Cause(how.Cause)
	cure := "rewrite the old files with REORG TABLE ... APPLY (PURGE)"
	switch cause {
	case refusal.DeletionVectors:
		cure = "purge the vectors with REORG TABLE ... APPLY (PURGE)"
	case refusal.ColumnMapping:
		cure = "rewrite the table without column mapping"
	}
	reason := fmt.Sprintf("with %s, a plain Parquet reader would misread %q (%s)", cause, path, how.Detail)
	remedy := "serve plain copies with --materialize, " +
		"add an entry for Athena's own reader with --format native --table NAME, or " + cure
	return refusal.At(head, cause, reason, remedy).Because(path)
}
