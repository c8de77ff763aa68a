package materialize

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/state"
)

// judge decides whose footers to read, and finds the files that would be misread.
type judge struct {
	*Mapper
	folder     *Folder
	partitions []Packed
	scope      Scope

	// settled holds the IDs of the files that have their verdict.
	settled                      map[string]bool
	misread, missing, unreadable []candidate
	counts                       plan.Footers
	odd                          bool
	// relied says that earlier runs vouched for some files.
	relied bool
}

func newJudge(m *Mapper, partitions []Packed, scope Scope) *judge {
	return &judge{Mapper: m, folder: m.copies.folder, partitions: partitions, scope: scope, settled: map[string]bool{}}
}

// run judges by the log, then a sample of footers, and then, if anything speaks for it, all of them.
func (j *judge) run(ctx context.Context) error {
	faulted, sample, err := j.survey(ctx)
	if err != nil {
		return err
	}
	if len(faulted) > 0 && !j.folder.Allowed {
		return refuse(j.head, faulted[0].file.Path, faulted[0].misread)
	}
	err = j.judgeFooters(ctx, faulted, sample)
	if errors.Is(err, pace.ErrUnfinished) && !j.scope.whole {
		// Only a full run can be continued.
		return plan.NeedFull("the commits add too many files to judge in one run")
	}
	if err != nil {
		return err
	}
	return j.conclude()
}

func (j *judge) judgeFooters(ctx context.Context, faulted, sample []candidate) error {
	pacer := j.folder.Pace.FirstHalf()
	if j.counts.Files <= sampleSize {
		return j.judgeRest(ctx, pacer, nil)
	}
	if !j.continues() {
		sample, err := j.withNewFiles(ctx, sample)
		if err != nil {
			return err
		}
		// A footer can ask for a whole column to be read, so time may cut the sample short.
		_, err = j.readFooters(ctx, pacer.FirstHalf(), sample)
		if err != nil && !errors.Is(err, pace.ErrUnfinished) {
			return err
		}
	}
	if !j.needsAll() {
		// The name of a new copy depends on the footer of its source.
		if _, err := j.readFooters(ctx, pacer, j.uncopied(faulted)); err != nil {
			return err
		}
	}
	if j.needsAll() {
		return j.judgeRest(ctx, pacer, j.scope.listed)
	}
	j.counts.Sampled = true
	j.misread = append(j.misread, slices.DeleteFunc(faulted, j.isSettled)...)
	return nil
}

// withNewFiles puts ahead of a table's sample the files that an incremental run would have judged.
func (j *judge) withNewFiles(ctx context.Context, sample []candidate) ([]candidate, error) {
	published := j.folder.State.Published
	if !j.scope.whole || j.folder.Added == nil || published == nil || published.Version >= j.head.Version {
		return sample, nil
	}
	if j.needsAll() {
		return sample, nil
	}
	paths, err := j.folder.Added(ctx)
	if err != nil || len(paths) == 0 {
		return sample, err
	}
	slices.Sort(paths)
	isNew := func(c candidate) bool {
		_, found := slices.BinarySearch(paths, c.file.Path)
		return found
	}
	files, err := j.collect(ctx, func(int, []deltalog.File) {}, isNew)
	if err != nil || len(files) > sampleSize {
		return sample, err
	}
	return append(files, slices.DeleteFunc(sample, isNew)...), nil
}

// continues reports whether an unfinished run had begun to judge all the files.
func (j *judge) continues() bool { return j.scope.cursor != nil && j.scope.cursor.Judged != "" }

func (j *judge) isSettled(c candidate) bool { return j.settled[c.file.ID()] }

func (j *judge) uncopied(files []candidate) []candidate {
	isDealtWith := func(c candidate) bool { return j.isSettled(c) || j.storedCopy(c) != "" }
	return slices.DeleteFunc(slices.Clone(files), isDealtWith)
}

// needsAll reports whether a sample would prove nothing.
func (j *judge) needsAll() bool {
	s := j.folder.State
	wasOdd := s.Footers.Odd || j.folder.Findings.Odd() || j.continues()
	mayHaveBeenOdd := s.Published == nil && len(j.usable) > 0
	asked := j.folder.JudgesAll || j.isRemedy()
	return j.odd || wasOdd || mayHaveBeenOdd || asked || j.copier.ReadsFooters() || j.retyped()
}

// isRemedy reports whether someone may be asking for the copy of a file that only a verification of all
// footers has found. That writes no state, and a sample would miss the file again.
func (j *judge) isRemedy() bool {
	s := j.folder.State
	switchedOn := s.Published != nil && !s.Materialized && s.Refused == nil
	return j.folder.Allowed && !j.folder.Pace.HasDeadline() && (j.folder.Mends || switchedOn)
}

// judgeRest settles every file that is left, by what earlier runs found or else by its footer.
func (j *judge) judgeRest(ctx context.Context, pacer *pace.Pacer, listed Listed) error {
	rest, err := j.unsettled(ctx)
	if err != nil || len(rest) == 0 {
		return err
	}
	last := rest[len(rest)-1].file.Path
	earlier, err := j.readVouched(ctx, listed)
	if err != nil {
		return err
	}
	open := slices.DeleteFunc(rest, func(c candidate) bool { return j.relyOn(earlier, c) })
	done, err := j.readFooters(ctx, pacer, open)
	if err == nil {
		j.folder.Findings.Through = last
	} else if done > 0 {
		j.folder.Findings.Through = open[done-1].file.Path
	}
	return err
}

// relyOn settles a file by what an earlier run found, if one did.
func (j *judge) relyOn(listed *vouched, c candidate) bool {
	resumed := j.scope.cursor.HasJudged(c.file.Path)
	wasCopied := resumed || len(listed.copied) > 0 && listed.copied[j.Key(c.file)]
	switch {
	case wasCopied && j.folder.Allowed && j.storedCopy(c) != "":
		c.misread = cmp.Or(c.misread, copiedBefore)
		j.misread = append(j.misread, c)
	case c.misread != nil || !resumed && !listed.readable[c.file.Path]:
		return false
	case !resumed && j.storedCopy(c) != "":
		return false // A run that died may have listed it under another schema.
	}
	j.relied = true
	return true
}

// readFooters settles files by their footers, in order, and returns how many. It
// stops soon after the first that refuses the table.
func (j *judge) readFooters(ctx context.Context, pacer *pace.Pacer, open []candidate) (done int, _ error) {
	workers := pace.Workers(j.folder.Entry.Root)
	for batch := range slices.Chunk(open, sampleSize) {
		pacer.Report("reading footers", done, len(open))
		n, err := pacer.Each(ctx, "", len(batch), workers, func(i int) error { return j.judgeFooter(ctx, &batch[i]) })
		late := errors.Is(err, pace.ErrUnfinished)
		if err != nil && !late {
			return done, err
		}
		for _, c := range batch[:n] {
			if err := j.settle(c); err != nil {
				return done, err
			}
			done++
		}
		if late {
			return done, err
		}
	}
	return done, nil
}

func (j *judge) settle(c candidate) error {
	j.settled[c.file.ID()] = true
	j.counts.Read++
	if c.odd {
		j.odd = true
		j.folder.Findings.Footers = &state.Footers{Odd: true}
	}
	switch {
	case c.missing:
		j.missing = append(j.missing, c)
	case c.failure != nil:
		j.unreadable = append(j.unreadable, c)
	}
	if c.misread == nil {
		return nil
	}
	if !j.folder.Allowed || !c.misread.Mendable {
		return refuse(j.head, c.file.Path, c.misread)
	}
	j.misread = append(j.misread, c)
	return nil
}

// conclude says what the state should record.
func (j *judge) conclude() error {
	s := j.folder.State
	before := s.Footers
	now := state.Footers{All: !j.counts.Sampled && len(j.missing)+len(j.unreadable) == 0, Odd: j.odd}
	switch {
	case !j.scope.whole && j.odd && !before.Odd && !before.All:
		return plan.NeedFull("a new file would be misread, and not all the older ones have been judged")
	case !j.scope.whole:
		now = state.Footers{All: now.All && before.All, Odd: now.Odd || before.Odd}
	case !now.Odd && !j.copier.ReadsFooters() && j.asPublished() && state.SameMark(s.Published.Mark, j.head.Mark):
		now.All = before.All // A run that changes nothing writes no state either.
		now.Odd = j.relied && before.Odd
	case j.relied:
		now.Odd = now.Odd || before.Odd
	}
	findings := &j.folder.Findings
	findings.Footers, findings.Warnings = &now, nil
	if j.counts.Files > 0 {
		findings.Counts = new(j.counts)
	}
	findings.warnOfUnjudged(j.missing, j.unreadable)
	return nil
}
