// Package judge finds the data files that an entry's engines would misread, before any publisher lists them.
//
// It holds each file's footer against the schema, once. The state keeps a mark of how far that has come
// (mark.go), from which a later run knows what it need not read again (record.go). The package only reads:
// what it finds is for package copies to mend, or else refuses the table (refuse.go).
package judge

import (
	"context"
	"errors"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// Judge judges the files of one entry.
type Judge struct {
	Store storage.Store
	Log   *deltalog.Log
	Root  string
	// Reader is how the entry's engines read data files.
	Reader plain.Reader
	Pace   *pace.Pacer
	// State is what earlier runs recorded, and Policy is this run's.
	State  *state.State
	Policy state.Policy
	// Afresh has every footer read, whatever the state and the policy say.
	Afresh bool
	// Share, if set, has Snapshot judge only the files of that share.
	Share share.Share
	// Spread lets Snapshot leave files to workers.
	Spread plan.Spread
}

// Version is a version of the table, with the rules for its files.
type Version struct {
	deltalog.Head
	Schema deltalog.Schema
	Copier *plain.Copier
}

// HasCopy reports whether a file has a copy that fits the schema. It is safe for concurrent use.
type HasCopy func(partition string, f deltalog.File) bool

// Misread is a file that has to be served through a copy.
type Misread struct {
	// Partition is the name of the file's partition.
	Partition string
	File      deltalog.File
	How       *plain.Misread
	// Missing says that no copy can be made, since the run has not seen the file's footer. Storage may lack it.
	Missing bool

	// logged says that the log alone shows the fault, and hadCopy that the run found a copy.
	logged, hadCopy bool
}

func (m Misread) position() state.Position {
	return state.Position{Partition: m.Partition, Path: m.File.Path}
}

// Findings is the outcome of judging.
type Findings struct {
	// Misread is in the order of judging.
	Misread  []Misread
	Counts   plan.Footers
	Warnings []string
	// Unfinished says that a file is left which may not be listed unjudged.
	Unfinished bool
	// Shares, unless it is zero, is how many workers are to judge and copy the files that the log faults.
	Shares int
	// Behind says that time ran out, with only files left that are being served already.
	Behind bool

	mark state.Judged
}

// At returns a version with the rules for its files.
func (j *Judge) At(head deltalog.Head, schema deltalog.Schema) Version {
	return Version{head, schema, plain.NewFor(j.Reader, j.Store, j.Root, head, schema)}
}

// IsBehind reports whether the published version has files that wait to be judged.
func (j *Judge) IsBehind() bool {
	mark := j.State.Judged
	return mark == nil || mark.Rules != plain.Rules || !mark.All && !j.Policy.TrustLog
}

// trusts reports whether to go by the log alone. It does not where the log itself warns of what only footers show.
func (j *Judge) trusts(v Version) bool {
	return j.Policy.TrustLog && !j.Afresh && !v.Copier.ReadsFooters()
}

// Snapshot judges those of a version's files that no earlier run has. Resumed says
// that the run continues another, and so need not try again the files that it could not read.
func (j *Judge) Snapshot(
	ctx context.Context, v Version, snapshot *deltalog.Snapshot, hasCopy HasCopy, resumed bool,
) (*Findings, error) {
	partitions, hasCopy := partitionsOf(snapshot), j.ifAllowed(hasCopy)
	earlier, err := j.recall(ctx, v, partitions, hasCopy, resumed)
	if err != nil {
		return nil, err
	}
	partitions, err = j.ofShare(ctx, v, partitions)
	if err != nil {
		return nil, err
	}
	h := j.newHearing(v, hasCopy, earlier)
	h.maySpread = true
	return h.run(ctx, partitions)
}

// Commits judges the files that commits add and leave live. With history it also judges those that they remove again.
func (j *Judge) Commits(
	ctx context.Context, v Version, changes *deltalog.Changes, hasCopy HasCopy, history bool,
) (*Findings, error) {
	files := stillLive(changes.Files)
	if history {
		files = everNew(changes.Files)
	}
	findings, err := j.newHearing(v, j.ifAllowed(hasCopy), record{}).run(ctx, group(v.Schema, files))
	if isRefusal(err) && history && len(changes.Commits) > 1 {
		// The file at fault may be gone from the newest version.
		return nil, source.NeedFull("one of the new versions cannot be published")
	}
	if err == nil && findings.Unfinished {
		// Only a full run can be continued.
		return nil, source.NeedFull("the commits add too many files to judge in one run")
	}
	return findings, err
}

// CanReadMore reports whether any file that earlier runs could not read can be read now.
func (j *Judge) CanReadMore(ctx context.Context) (bool, error) {
	s := j.State
	schema, err := deltalog.ParseSchema(*s.Published)
	if err != nil || s.Judged == nil {
		return false, err
	}
	files := make([]file, len(s.Judged.Unread))
	for i, path := range s.Judged.Unread {
		files[i].File.Path = path
	}
	_, err = newFooters(j.Store, j.Root, j.At(*s.Published, schema).Copier).read(ctx, j.Pace.NoDeadline(), files)
	return err == nil && slices.ContainsFunc(files, func(f file) bool { return f.failure == nil }), err
}

// ifAllowed has copies that are left over count for nothing where the policy forbids them.
func (j *Judge) ifAllowed(hasCopy HasCopy) HasCopy {
	if j.Policy.NoCopies {
		return func(string, deltalog.File) bool { return false }
	}
	return hasCopy
}

func isLate(err error) bool { return errors.Is(err, pace.ErrUnfinished) }
