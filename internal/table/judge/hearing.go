package judge

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/internal/units"
)

// hearing is the judging of one set of files. It holds on to none that is read right.
type hearing struct {
	*Judge
	version Version
	hasCopy HasCopy
	earlier record
	trusted bool
	footers *footers
	// maySpread is not for commits, whose unfinished judging would take a full run.
	maySpread bool

	found *Findings
	// open counts the files whose footers are to be read, and waiting those among them that need not hold up the run.
	open, waiting int
	// misread is by path, and bytes is the size of those files.
	misread             map[string]Misread
	bytes               int64
	missing, unreadable tally
}

// tally counts files that could not be read, and keeps the first.
type tally struct {
	count int
	first file
}

func (t *tally) add(f file) {
	if t.count++; t.count == 1 {
		t.first = f
	}
}

// file is a data file with all that is known of it before its footer is read.
type file struct {
	Misread
	standing standing
	// failure says why its footer could not be had, if so.
	failure error
}

// copiedBefore is the verdict on a file whose copy stands for the verdict of an earlier run.
var copiedBefore = &plain.Misread{Cause: "it has been copied before", Mendable: true}

func (j *Judge) newHearing(v Version, hasCopy HasCopy, earlier record) *hearing {
	h := &hearing{Judge: j, version: v, hasCopy: hasCopy, earlier: earlier, trusted: j.trusts(v)}
	h.footers, h.misread = newFooters(j.Store, j.Root, v.Copier), map[string]Misread{}
	h.found = &Findings{mark: newMark(v)}
	h.found.mark.MoreUnread = earlier.mark.MoreUnread
	h.found.mark.Undeclared, h.found.mark.MoreUndeclared = earlier.mark.Undeclared, earlier.mark.MoreUndeclared
	return h
}

func (h *hearing) look(partition string, f deltalog.File) file {
	how := h.version.Copier.JudgeLog(f)
	m := Misread{Partition: partition, File: f, How: how, logged: how != nil, hadCopy: h.hasCopy(partition, f)}
	return file{Misread: m, standing: h.earlier.standing(partition, f)}
}

// needsFooter reports whether a file's footer has to be read. The name of a new copy depends on its source's.
func (f *file) needsFooter(trusted bool) bool {
	return f.awaitsCopy() || f.standing != judged && !trusted
}

// canWait reports whether a file can be listed as it is now until a later run reads its footer.
func (f *file) canWait() bool { return f.standing == waiting && (!f.logged || f.hadCopy) }

// run goes by the log, the copies and earlier runs first, and then reads the footers that are left.
func (h *hearing) run(ctx context.Context, partitions []partition) (*Findings, error) {
	open, err := h.survey(ctx, partitions)
	if err != nil {
		return nil, err
	}
	if h.maySpread {
		h.leaveToWorkers(ctx)
	}
	next, err := h.readInOrder(ctx, h.Pace.FirstHalf(), h.openFiles(open, state.Position{}))
	if isLate(err) && h.waiting > 0 {
		next, err = h.readUrgent(ctx, open, next)
	}
	if err != nil && !isLate(err) {
		return nil, err
	}
	h.conclude(next, isLate(err))
	return h.found, nil
}

// survey counts the files, and notes those that the log faults or that
// have a copy. It returns the partitions that have a footer to read.
func (h *hearing) survey(ctx context.Context, partitions []partition) (open []partition, _ error) {
	type result struct {
		files, open, waiting int
		misread              []Misread
	}
	results := make([]result, len(partitions))
	err := onAllCores(ctx, partitions, func(i int, files []deltalog.File) {
		r := result{files: len(files)}
		for _, logged := range files {
			f := h.look(partitions[i].name, logged)
			if f.logged || f.hadCopy {
				f.Missing = f.awaitsCopy() // Until its footer is read.
				r.misread = append(r.misread, f.Misread)
			}
			if f.needsFooter(h.trusted) {
				r.open++
			}
			if f.canWait() {
				r.waiting++
			}
		}
		slices.SortFunc(r.misread, inOrder)
		for i := range r.misread {
			r.misread[i].File.Path = strings.Clone(r.misread[i].File.Path) // That lets the other paths go.
		}
		results[i] = r
	})
	if err != nil {
		return nil, err
	}
	for i, r := range results {
		h.found.Counts.Files += r.files
		h.open, h.waiting = h.open+r.open, h.waiting+r.waiting
		if r.open > 0 {
			open = append(open, partitions[i])
		}
		for _, m := range r.misread {
			if err := h.note(m); err != nil {
				return nil, err
			}
		}
	}
	return open, nil
}

func inOrder(a, b Misread) int { return a.position().Compare(b.position()) }

// openFiles yields, in order and from a position on, the files whose footers are to be read.
func (h *hearing) openFiles(partitions []partition, from state.Position) iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, p := range partitions {
			if p.name < from.Partition {
				continue
			}
			files := p.files()
			for _, i := range byPath(files) {
				f := h.look(p.name, files[i])
				isOpen := f.needsFooter(h.trusted) && !h.isForWorkers(f.Misread)
				if isOpen && f.position().Compare(from) >= 0 && !yield(f) {
					return
				}
			}
		}
	}
}

// byPath returns the indexes of files in the order of their paths.
func byPath(files []deltalog.File) []int32 {
	order := make([]int32, len(files))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(files[a].Path, files[b].Path) })
	return order
}

// Batches start small, so that a table is refused soon after its first bad file.
const firstBatch, maxBatch = 512, 8192

// readInOrder settles files by their footers. With pace.ErrUnfinished it returns the first that it did not.
func (h *hearing) readInOrder(ctx context.Context, pacer *pace.Pacer, files iter.Seq[file]) (state.Position, error) {
	var batch []file
	size := firstBatch
	for f := range files {
		if batch = append(batch, f); len(batch) < size {
			continue
		}
		if next, err := h.readBatch(ctx, pacer, batch); err != nil {
			return next, err
		}
		batch, size = batch[:0], min(2*size, maxBatch)
	}
	return h.readBatch(ctx, pacer, batch)
}

func (h *hearing) readBatch(ctx context.Context, pacer *pace.Pacer, batch []file) (next state.Position, _ error) {
	if len(batch) == 0 {
		return next, nil
	}
	pacer.Report("reading footers", h.found.Counts.Read, h.open)
	done, err := h.footers.read(ctx, pacer, batch)
	if err != nil && !isLate(err) {
		return next, err
	}
	for i := range batch[:done] {
		if err := h.settle(ctx, &batch[i]); err != nil {
			return next, err
		}
	}
	if done < len(batch) {
		next = batch[done].position()
	}
	return next, err
}

// readUrgent reads, once time is short, only the files that cannot wait, so that new commits
// are served while older files catch up. It returns the first file that is then left unjudged.
func (h *hearing) readUrgent(ctx context.Context, open []partition, from state.Position) (state.Position, error) {
	var passed *state.Position
	urgent := func(yield func(file) bool) {
		for f := range h.openFiles(open, from) {
			if !f.canWait() && !yield(f) {
				return
			}
			if f.canWait() && passed == nil {
				passed = new(f.position())
			}
		}
	}
	if _, err := h.readInOrder(ctx, h.Pace.FirstHalf(), urgent); err != nil || passed == nil {
		return from, err
	}
	h.found.Behind = true
	return *passed, nil
}

// settle takes the outcome of reading a file's footer.
func (h *hearing) settle(ctx context.Context, f *file) error {
	h.found.Counts.Read++
	if f.How == nil && f.failure == nil {
		return nil
	}
	f.File.Path = strings.Clone(f.File.Path)
	switch {
	case f.failure == nil:
		return h.note(f.Misread)
	case f.hadCopy:
		return nil // A copy outlives its source.
	case isMissing(f.failure):
		// No engine can misread a file that is not there: the queries that need it fail.
		h.missing.add(*f)
	case f.standing != unknown && !f.logged:
		h.unreadable.add(*f) // It is being served, and nothing is known against it.
	default:
		return h.cannotJudge(ctx, f)
	}
	noteUnread(&h.found.mark, f.File.Path)
	if !f.logged {
		return nil
	}
	f.Missing = true
	return h.note(f.Misread)
}

// note has a file served through a copy, or refuses the table.
func (h *hearing) note(m Misread) error {
	if m.How == nil {
		m.How = copiedBefore
	}
	if h.Policy.NoCopies || !m.How.Mendable {
		return refuse(h.version.Head, m.File.Path, m.How)
	}
	h.bytes += m.File.Size - h.misread[m.File.Path].File.Size
	h.misread[m.File.Path] = m
	if h.Exceeds(h.bytes) {
		return h.tooManyCopies(m)
	}
	return nil
}

// conclude fills in the findings. Next is the first file that is left, if time ran out.
func (h *hearing) conclude(next state.Position, unfinished bool) {
	found := h.found
	found.Unfinished = unfinished || found.Shares > 0
	noteUndeclared(&found.mark, h.version.Copier)
	switch {
	case h.trusted:
	case unfinished || found.Behind:
		found.mark.Next = next
	default:
		found.mark.All = true
	}
	for _, m := range h.misread {
		found.Misread = append(found.Misread, m)
	}
	slices.SortFunc(found.Misread, inOrder)

	found.Counts.Unjudged = h.open - found.Counts.Read
	if h.trusted {
		found.Counts.Unjudged = found.Counts.Files - found.Counts.Read
	}
	found.Counts.Sampled, found.Counts.Trusted = found.Counts.Unjudged > 0, h.trusted
	if h.missing.count > 0 {
		found.Warnings = append(found.Warnings, fmt.Sprintf(
			"the log names %s that storage lacks, such as %q, and queries that need one fail; "+
				"restore them and sync with --full, or take them out of the log",
			units.Count(h.missing.count, "data file"), h.missing.first.File.Path))
	}
	if h.unreadable.count > 0 {
		found.Warnings = append(found.Warnings, fmt.Sprintf(
			"%s could not be checked against the schema, and may be misread: %v",
			units.Count(h.unreadable.count, "data file"), h.unreadable.first.failure))
	}
}
