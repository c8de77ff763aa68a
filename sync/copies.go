package sync

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

// copySource is the file that a copy stands for. It is empty for a copy that a
// manifest names already.
type copySource struct {
	file   deltalog.File
	reason string
	copier *plain.Copier
}

// retirement is copies that no manifest has named since some time. A query that
// began before then may still be reading them.
type retirement struct {
	Since time.Time `json:"since"`
	Paths []string  `json:"paths"`
}

func retiredCopies(retired []retirement) map[string]bool {
	copies := map[string]bool{}
	for _, group := range retired {
		for _, path := range group.Paths {
			copies[path] = true
		}
	}
	return copies
}

func (r *run) listCopies(ctx context.Context) (map[string]bool, error) {
	prefix, copies := r.entry.copies()+"/", map[string]bool{}
	for object, err := range r.Store.List(ctx, storage.Query{Prefix: prefix}) {
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(object.URL, ".parquet") {
			copies[object.URL[len(prefix):]] = true
		}
	}
	return copies, nil
}

// copiesPrefix is what the path of a copy starts with in a manifest.
func (r *run) copiesPrefix() string { return r.entry.copies()[len(r.root)+1:] + "/" }

// copyPath turns a path from a manifest into one within the folder of copies.
func (r *run) copyPath(listed string) (string, bool) {
	if !strings.HasPrefix(listed, ownFolder) {
		return "", false
	}
	return strings.CutPrefix(listed, r.copiesPrefix())
}

// keepCopy notes that a manifest goes on naming a path, if it is a copy's.
func (r *run) keepCopy(want *desired, listed string) {
	if copyPath, ok := r.copyPath(listed); ok {
		want.addCopy(copyPath, copySource{})
	}
}

func (d *desired) addCopy(path string, source copySource) {
	if d.copies == nil {
		d.copies = map[string]copySource{}
	}
	d.copies[path] = source
}

func parseCopyPath(copier *plain.Copier, copyPath string) (key string, current bool) {
	return copier.ParseName(path.Base(copyPath))
}

// replaceMisread lists a copy in place of each file that would be misread, or
// refuses the table.
func (r *run) replaceMisread(ctx context.Context, found *reading, schema deltalog.Schema) error {
	copier := r.copier(found.head, schema)
	misread, err := r.findMisread(ctx, copier, found)
	if err != nil || len(misread) == 0 {
		return err
	}
	if !r.o.Materialize {
		first := slices.MinFunc(misread, func(a, b misreadFile) int { return strings.Compare(a.file.Path, b.file.Path) })
		return needsCopies(first.file.Path, first.how).provenBy(found.head, first.file.Path)
	}

	// A copy that was made before a column was added has another name, and still serves.
	usable := map[string]string{}
	for copyPath := range found.have.copies {
		if key, current := parseCopyPath(copier, copyPath); current {
			id := path.Join(path.Dir(copyPath), key)
			usable[id] = max(usable[id], copyPath)
		}
	}
	for _, m := range misread {
		// An engine lists the folder that a manifest's files share, so each partition
		// has its own.
		folder, name := m.listing.name, copier.Name(*m.file)
		if !fits(r.entry.copies(), folder+"/"+strings.Repeat("x", plain.MaxNameBytes)) {
			folder = ""
		}
		copyPath := path.Join(folder, name)
		if older, ok := usable[path.Join(folder, copier.Key(*m.file))]; ok && !found.have.copies[copyPath] {
			copyPath = older
		}
		found.want.addCopy(copyPath, copySource{file: *m.file, reason: string(m.how.Cause), copier: copier})
		*m.file = deltalog.File{Path: r.copiesPrefix() + copyPath}
	}
	return nil
}

// planCopies makes the copies that are named and missing, retires those that are
// no longer named, and deletes those whose grace period is over.
func (r *run) planCopies(plan *Plan, found *reading) {
	for _, path := range slices.Sorted(maps.Keys(found.want.copies)) {
		if source := found.want.copies[path]; !found.have.copies[path] && source.copier != nil {
			plan.Copies = append(plan.Copies, CopyChange{
				Action: Create, Path: path, Source: source.file.Path, Bytes: source.file.Size, Reason: source.reason, source: source,
			})
		}
	}
	unnamed := maps.Clone(found.have.copies)
	maps.DeleteFunc(unnamed, func(path string, _ bool) bool { _, named := found.want.copies[path]; return named })
	for _, group := range r.state.Retired {
		// Removing overdue copies is upkeep, not drift.
		due, waiting := r.started.Sub(group.Since) >= r.o.Grace && r.purpose != verifying, retirement{Since: group.Since}
		for _, path := range group.Paths {
			switch {
			case !unnamed[path]:
			case due:
				plan.Copies = append(plan.Copies, CopyChange{Action: Delete, Path: path, Reason: "no manifest names it, and its grace period is over"})
			default:
				waiting.Paths = append(waiting.Paths, path)
			}
			delete(unnamed, path)
		}
		if len(waiting.Paths) > 0 {
			plan.work.retired = append(plan.work.retired, waiting)
		}
	}
	plan.work.retiring = slices.Sorted(maps.Keys(unnamed))
	slices.SortFunc(plan.Copies, func(a, b CopyChange) int { return strings.Compare(a.Path, b.Path) })
}
