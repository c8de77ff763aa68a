package deltalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Tail is the commits that follow a mark.
type Tail struct {
	// Newest is the last of them, or the mark itself if there are none.
	Newest  Mark
	Commits []Mark
}

// Changes is what the commits of a tail did.
type Changes struct {
	// Head and Schema are those of the tail's newest version.
	Head
	Schema Schema
	// Reshaped is set if a commit changed the table's id, its partition columns,
	// its mapping mode, or a name, id, type or order in its schema. Comments,
	// nullability and properties do not count. Files is then nil.
	Reshaped bool
	// Files is in commit order, and within a commit the removes come first.
	Files []FileChange
}

// FileChange is an add or a remove. An add has its Size.
type FileChange struct {
	File
	Removed bool
	// Partition is as [Partition.Values].
	Partition []string
	// Unplaced is set for a remove that does not say which partition it is from.
	Unplaced bool
}

// Tail lists the commits after a mark, in one listing. It gives ErrDiverged if
// the mark's file is gone or different, or if only a snapshot can get further.
func (l *Log) Tail(ctx context.Context, from Mark) (*Tail, error) {
	tail, err := l.tail(ctx, from)
	if _, gap := errors.AsType[*gapError](err); gap {
		// A listing that races with a writer can show a commit without the one before it.
		return l.tail(ctx, from)
	}
	return tail, err
}

func (l *Log) tail(ctx context.Context, from Mark) (*Tail, error) {
	first, ok := versionOf(from.File)
	if !ok {
		return nil, fmt.Errorf("%w: version %d names no file of the log", ErrDiverged, from.Version)
	}
	found, err := l.list(ctx, first, Latest)
	if err != nil {
		return nil, err
	}
	now, ok := found.find(func(file logFile) bool { return file.File == from.File })
	if !ok {
		return nil, fmt.Errorf("%w: version %d is gone from it", ErrDiverged, from.Version)
	}
	if now.ETag != from.ETag {
		return nil, fmt.Errorf("%w: version %d has been replaced", ErrDiverged, from.Version)
	}
	tail := &Tail{Newest: from}
	for _, commit := range found.commits {
		if commit.Version == tail.Newest.Version+1 {
			tail.Newest, tail.Commits = commit.Mark, append(tail.Commits, commit.Mark)
		}
	}
	if found.newest() <= tail.Newest.Version {
		return tail, nil
	}
	// What is known counts as a checkpoint, to see whether the rest can be bridged.
	known := checkpoint{version: tail.Newest.Version, parts: []logFile{{Mark: tail.Newest}}}
	later := slices.DeleteFunc(found.checkpoints, func(c checkpoint) bool { return c.version <= known.version })
	found.checkpoints = append([]checkpoint{known}, later...)
	if _, err := found.segment(found.newest(), nil); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: version %d has been cleaned up", ErrDiverged, known.version+1)
}

// Changes reads the commits of a tail that was listed from the given head, with
// one request each.
func (l *Log) Changes(ctx context.Context, from Head, tail *Tail) (*Changes, error) {
	r := l.reader(Files | Sizes)
	commits, err := r.readTail(ctx, from, tail)
	if err != nil {
		return nil, err
	}
	c := &Changes{Head: from}
	before, err := ParseSchema(from)
	c.Schema, c.Reshaped = before, err != nil
	for i, commit := range commits {
		if commit.definition == (definition{}) {
			continue
		}
		c.Head = commit.over(definitionOf(c.Head)).head(tail.Commits[i])
		c.Schema, err = ParseSchema(c.Head)
		c.Reshaped = c.Reshaped || err != nil || c.Metadata.ID != from.Metadata.ID || !sameShape(before, c.Schema)
	}
	c.Mark = tail.Newest
	if err != nil {
		return nil, withHead(err, c.Head)
	}
	if !c.Reshaped {
		if c.Files, err = r.fileChanges(commits, c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func definitionOf(h Head) definition {
	return definition{&h.Protocol, &metadataAction{Metadata: h.Metadata}}
}

// readTail reads the commits, and like a snapshot judges only the newest definition.
func (r *reader) readTail(ctx context.Context, from Head, tail *Tail) ([]*actions, error) {
	files := make([]logFile, len(tail.Commits))
	for i, mark := range tail.Commits {
		if mark.Version != from.Version+1+int64(i) {
			return nil, fmt.Errorf("%w: the tail does not follow version %d", ErrDiverged, from.Version)
		}
		files[i].Mark = mark
	}
	var commits []*actions
	var fault error
	newest := definitionOf(from)
	for commit, err := range r.readCommits(ctx, files) {
		if errors.Is(err, errReplaced) {
			version := files[len(commits)].Version
			return nil, fmt.Errorf("%w: version %d is gone or has been replaced", ErrDiverged, version)
		}
		if err != nil && !isDamage(err) {
			return nil, withHead(err, newest.head(tail.Newest))
		}
		commits = append(commits, commit)
		newest = commit.over(newest)
		fault = cmp.Or(fault, err)
	}
	return commits, cmp.Or(withHead(newest.check(), newest.head(tail.Newest)), withRemedy(fault))
}

func (r *reader) fileChanges(commits []*actions, c *Changes) ([]FileChange, error) {
	placements := make([]placement, len(r.values.pairs))
	for id, pairs := range r.values.pairs {
		placements[id] = place(pairs, c.Schema.Partition)
	}
	var changes []FileChange
	// An invalid value matters only if its file is still live at the end.
	invalid := map[fileKey]error{}
	record := func(files fileList, removed bool) {
		for _, b := range files {
			for i, e := range b.entries {
				file, p := b.file(i), placements[e.values]
				if len(invalid) > 0 {
					delete(invalid, file.key())
				}
				switch {
				case removed && (p.invalid != nil || p.partial):
					changes = append(changes, FileChange{File: file, Removed: true, Unplaced: true})
				case p.invalid != nil:
					invalid[file.key()] = p.errorFor(c.Mark, file)
				default:
					changes = append(changes, FileChange{File: file, Removed: removed, Partition: p.values})
				}
			}
		}
	}
	for _, commit := range commits {
		record(commit.removes, true)
		record(commit.adds, false)
	}
	if len(invalid) > 0 {
		// The same one each time, so that a repeated refusal reads the same.
		return nil, invalid[slices.MinFunc(slices.Collect(maps.Keys(invalid)), func(a, b fileKey) int {
			return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.vector, b.vector))
		})]
	}
	return changes, nil
}
