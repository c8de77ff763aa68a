package materialize

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// Partition is files whose copies share a folder, since an engine lists the folder that a manifest's files share.
type Partition struct {
	Name  string
	Files []deltalog.File
}

// Packed is a Partition whose files are in memory only while they are worked on.
type Packed struct {
	Name string
	// Count is about how many files there are.
	Count  int
	Unpack func() []deltalog.File
	// Check, if set, is the caller's own look at the files, which so takes no further unpacking.
	// Its error comes before any verdict.
	Check func([]deltalog.File) error
}

// Mapper maps the files of one version.
type Mapper struct {
	copies *Copies
	head   deltalog.Head
	schema deltalog.Schema
	copier *plain.Copier
	// usable holds the stored copies that fit the schema, by folder and key.
	usable map[string][]string
	// copyOf holds the path of each misread file's copy, by the file's ID.
	copyOf map[string]string
}

// Mapper returns the mapper that uses these copies where it can, and adds to them.
func (c *Copies) Mapper(head deltalog.Head, schema deltalog.Schema) *Mapper {
	copier := plain.NewFor(c.folder.Reader, c.folder.Store, c.folder.Entry.Root, head, schema)
	if c.folder.Allowed {
		copier.JudgeVariants()
	}
	c.head = head
	return &Mapper{copies: c, head: head, schema: schema, copier: copier}
}

// Key identifies the rows of a file, and so its copy.
func (m *Mapper) Key(f deltalog.File) string { return m.copier.Key(f) }

// KeyOfCopy returns the Key of the file that a copy was made of, and whether it fits this version's schema.
func (m *Mapper) KeyOfCopy(copyPath string) (key string, current bool) {
	return m.copier.ParseName(path.Base(copyPath))
}

// Unfinished is the error of a mapping that ran out of time. Once the copies that it has listed
// are made, a later run can go on from Findings.Through.
type Unfinished struct {
	Head   deltalog.Head
	Copies *Copies
}

func (*Unfinished) Error() string { return pace.ErrUnfinished.Error() }

// Map gives each of the partitions' files that would be misread the path of its copy.
// Where copies are not allowed, or would not help, such a file refuses the table.
func (m *Mapper) Map(ctx context.Context, partitions []Partition, scope Scope) error {
	packed := make([]Packed, len(partitions))
	for i, p := range partitions {
		packed[i] = Packed{Name: p.Name, Count: len(p.Files), Unpack: func() []deltalog.File { return p.Files }}
	}
	if err := m.Judge(ctx, packed, scope); err != nil {
		return err
	}
	for _, p := range partitions {
		m.Substitute(p.Files)
	}
	return nil
}

// Substitute gives each of the files that Judge found misread the path of its copy. It is safe for concurrent use.
func (m *Mapper) Substitute(files []deltalog.File) {
	if len(m.copyOf) == 0 {
		return
	}
	for i := range files {
		files[i].Path = cmp.Or(m.copyOf[files[i].ID()], files[i].Path)
	}
}

// Judge is the first half of Map, for a caller that will Substitute each partition's files when it needs them.
func (m *Mapper) Judge(ctx context.Context, partitions []Packed, scope Scope) error {
	m.findUsable()
	m.copyOf = map[string]string{}
	j := newJudge(m, partitions, scope)
	err := j.run(ctx)
	unfinished := errors.Is(err, pace.ErrUnfinished)
	if err != nil && !unfinished {
		return err
	}
	for _, c := range j.misread {
		m.replace(c)
	}
	if unfinished {
		m.copies.folder.Findings.warnOfUnjudged(j.missing, j.unreadable)
		return &Unfinished{m.head, m.copies}
	}
	if m.copies.folder.ChecksCopies {
		return m.copies.check(ctx)
	}
	return nil
}

func (m *Mapper) replace(c candidate) {
	copier := m.copier.For(c.misread)
	from := original{file: c.file, reason: string(c.misread.Cause), copier: copier}
	if c.missing {
		from.copier = nil // Listing the copy all the same makes queries fail, where the file might come back misread.
	}
	copyPath := cmp.Or(m.storedCopy(c), path.Join(m.folderFor(c.partition), copier.Name(c.file)))
	m.copies.listed[copyPath] = from
	m.copyOf[c.file.ID()] = m.copies.prefix + copyPath
}

func (m *Mapper) findUsable() {
	m.usable = map[string][]string{}
	for copyPath := range m.copies.stored {
		if key, current := m.KeyOfCopy(copyPath); current {
			id := path.Join(path.Dir(copyPath), key)
			m.usable[id] = append(m.usable[id], copyPath)
		}
	}
}

// storedCopy returns the path of a copy that serves for the file, or "". One that was made
// before a column was added has another name, and still serves.
func (m *Mapper) storedCopy(c candidate) string {
	if len(m.usable) == 0 {
		return ""
	}
	folder := m.folderFor(c.partition)
	stored := m.usable[path.Join(folder, m.Key(c.file))]
	// A copy that retypes is right whatever the footer says, so it comes first.
	for _, verdict := range []*plain.Misread{{Retypes: true}, c.misread} {
		copier, best := m.copier.For(verdict), ""
		for _, copyPath := range stored {
			if _, fits := copier.ParseName(path.Base(copyPath)); !fits {
				continue
			}
			if path.Base(copyPath) == copier.Name(c.file) {
				return copyPath
			}
			best = max(best, copyPath)
		}
		if best != "" {
			return best
		}
	}
	return ""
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
	m.findUsable()
	for id := range m.usable {
		copied[path.Base(id)] = f.Allowed
	}
	var paths []string
	for file := range snapshot.LiveFiles() {
		if len(copied) == 0 || !copied[m.Key(file)] {
			paths = append(paths, file.Path)
		}
	}
	return paths, nil
}
