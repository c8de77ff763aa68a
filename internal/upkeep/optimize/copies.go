package optimize

import (
	"context"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// Merged copies are made in two passes. The first merges the small files that no merged copy stands for, as the
// log shows them. The second joins merged copies in turn (tiers.go). Neither reads anything but what a manifest
// would list (copier.go), and neither lists what it has made: that is left to a sync.

// Published is the entry of a table whose files are merged into copies.
type Published struct {
	Folder  *copies.Folder
	Retired retire.List
	// SharedAt is when the work was cut into shares, if it was.
	SharedAt time.Time
}

// CopyPlan is the merging of one entry's files into copies.
type CopyPlan struct {
	*Plan
	table   *upkeep.Table
	options Options
	version judge.Version
	folder  *copies.Folder
	set     *copies.Set
	// order is nil unless the rows are to be sorted, and sortedBy then names it.
	order    *order
	sortedBy string
	// leftOut has the partitions whose merged copies are not for this run to join.
	leftOut map[string]bool
}

// PlanCopies reads the log, and the records of the merged copies that exist.
func PlanCopies(ctx context.Context, t *upkeep.Table, o Options, to Published) (_ *CopyPlan, err error) {
	head, schema := t.State.Head, t.State.Schema
	p := &CopyPlan{table: t, options: o, folder: to.Folder, leftOut: map[string]bool{}}
	p.version = judge.Version{Head: head, Schema: schema, Copier: plain.New(t.Store, t.Root, head, schema)}
	o.goal = func(target int64) (goal, error) { return p.goalOf(target, to.SharedAt) }
	c, err := newChooser(t, o)
	if err != nil {
		return nil, err
	}
	p.Plan = &c.Plan
	if err := p.findMerged(ctx, c, to.Retired); err != nil {
		return nil, err
	}
	t.Pace.Report("choosing files", 0, 0)
	inShare, err := filesOfShare(ctx, t, o)
	if err != nil {
		return nil, err
	}
	c.inShare = func(a *deltalog.Add) bool { return p.set.MergedInto(a.File) == nil && inShare(a) }
	return p, c.choose(ctx)
}

// findMerged chooses among the stored copies as the next sync would. So what a run left unlisted is not made again.
func (p *CopyPlan) findMerged(ctx context.Context, c *chooser, retired retire.List) (err error) {
	if p.set, err = p.folder.List(ctx); err != nil {
		return err
	}
	p.set.At(p.version)
	if !p.set.HasMerged() {
		return nil
	}
	snapshot, err := p.table.Log.Snapshot(ctx, p.version.Version, deltalog.Packed|deltalog.Sizes)
	if err != nil {
		return err
	}
	name := judge.Namer(snapshot.Schema)
	for _, partition := range snapshot.Packed {
		if !c.matches(partition.Values) {
			p.leftOut[name(partition.Values)] = true
		}
	}
	_, err = p.set.Choose(ctx, snapshot, copies.Choice{Retired: retired})
	return err
}

// goalOf sorts only if it is asked to, since that stores large files twice too.
func (p *CopyPlan) goalOf(target int64, sharedAt time.Time) (goal, error) {
	g := copying{goal: compaction{target}, target: target}
	// All workers have to cut their shares alike, whatever others have merged since.
	g.isMerged = func(a *deltalog.Add) bool {
		m := p.set.MergedInto(a.File)
		return m != nil && (sharedAt.IsZero() || m.Made.Before(sharedAt))
	}
	if p.options.ZOrderBy == "" {
		return g, nil
	}
	keys, err := keysNamed(plain.AsServed(p.version.Schema), p.options.ZOrderBy)
	if err != nil {
		return nil, err
	}
	p.order, p.sortedBy = &order{keys, target, newZOrder(keys)}, jsonList(spellKeys(keys, logicalName))
	g.goal, g.sorts = p.order, true
	return g, nil
}

// copying is a goal as it holds for merged copies. A deletion vector is no reason to take a file, which has a copy.
type copying struct {
	goal
	target   int64
	sorts    bool
	isMerged func(*deltalog.Add) bool
}

func (c copying) wants(a *deltalog.Add) bool {
	isCandidate := a.Size < c.target/2 || c.sorts && c.goal.wants(a)
	return isCandidate && !c.isMerged(a) && utf8.ValidString(a.Path) // A record is JSON.
}

func (c copying) isWorthStarting(_ *deltalog.Add, isAlone bool) bool { return !isAlone || c.sorts }

func (copying) addCompanions(context.Context, *chooser, map[string][]*deltalog.Add) error { return nil }

// Existing returns the files of the merged copies that serve already, without their paths.
func (p *CopyPlan) Existing() (files upkeep.Files) {
	for _, m := range p.set.Chosen() {
		files.Count, files.Bytes = files.Count+len(m.Parts), files.Bytes+m.Bytes()
	}
	return files
}

// IsEmpty reports whether there is nothing to merge.
func (p *CopyPlan) IsEmpty() bool {
	return len(p.partitions) == 0 && len(p.joinable(p.set.Chosen())) == 0
}

// joinable returns the groups of merged copies to join. A share leaves that to the run which follows them all.
func (p *CopyPlan) joinable(all []*copies.Merged) [][]*copies.Merged {
	if p.options.Share.Count > 0 {
		return nil
	}
	all = slices.DeleteFunc(all, func(m *copies.Merged) bool { return p.leftOut[m.Partition] })
	return p.tiers().groups(all)
}

func (p *CopyPlan) tiers() tiers { return tiers{p.TargetSize, p.sortedBy} }

// Run stores the merged copies. Each counts from the moment that it is whole, so after an error some may.
func (p *CopyPlan) Run(ctx context.Context) (*Result, error) {
	c := newCopier(p)
	if err := checkLayout(p.table, c.layout); err != nil {
		return nil, err
	}
	if p.options.Before != nil {
		work, _ := p.load()
		if err := p.options.Before(work); err != nil {
			return nil, err
		}
	}
	first := p.newRun(c, p.partitions, p.TargetSize, "merging files")
	if err := first.rewrite(ctx); err != nil {
		return nil, err
	}
	// A group is no larger than the target, and is of use only whole. A sort cuts it into files by itself.
	target := int64(math.MaxInt64 / 2)
	if p.order != nil {
		target = p.TargetSize
	}
	second := p.newRun(c, c.asInputs(p.joinable(c.ledger.all())), target, "joining merged copies")
	if first.unfinished > 0 {
		second.unfinished = second.plan.Estimate().Files
	} else if err := second.rewrite(ctx); err != nil {
		return nil, err
	}
	if err := c.disownUnreadable(ctx, second.skipped); err != nil {
		return nil, err
	}

	result := p.result(c.ledger)
	result.Remaining += first.unfinished + second.unfinished
	result.OutOfTime = first.unfinished+second.unfinished > 0
	result.Done, result.Left = p.divideLoad(p.postponed + first.unfinished)
	result.skip(first.skipped...)
	result.skip(second.skipped...)
	return result, nil
}

func (p *CopyPlan) newRun(c *copier, partitions [][]*deltalog.Add, target int64, stage string) *run {
	m := &merger{Table: p.table, to: c, target: target, codec: upkeep.Codec(p.version.Head)}
	plan := &Plan{TargetSize: target, goal: p.goal, partitions: partitions}
	return &run{Table: p.table, plan: plan, to: c, writer: p.goal.writer(m, p.options), stage: stage}
}

// Predict returns what Run would, if every file can be merged with any other and none shrinks. It reads nothing.
func (p *CopyPlan) Predict() *Result {
	existing := p.set.Chosen()
	l, name := newLedger(existing), judge.Namer(p.version.Schema)
	forms := map[string]string{}
	for _, m := range existing {
		forms[m.Partition] = m.Form
	}
	for _, files := range p.partitions {
		partition := name(files[0].Partition)
		for len(files) > 1 || len(files) == 1 && p.order != nil {
			m, taken := &copies.Merged{Partition: partition, Form: forms[partition], SortedBy: p.sortedBy, Writes: 1}, 0
			for ; taken < len(files) && (taken == 0 || m.SourceBytes+files[taken].Size <= p.TargetSize); taken++ {
				m.Files, m.SourceBytes = m.Files+1, m.SourceBytes+files[taken].Size
			}
			m.Parts = []copies.Part{{Bytes: m.SourceBytes}}
			l.add(m, files[:taken], nil)
			files = files[taken:]
		}
	}
	for _, group := range p.joinable(l.all()) {
		m := &copies.Merged{Partition: group[0].Partition, Parts: make([]copies.Part, 1)}
		for _, joined := range group {
			m.Parts[0].Bytes += joined.Bytes()
		}
		l.add(m, nil, group)
	}
	return p.result(l)
}

func (p *CopyPlan) result(l *ledger) *Result {
	r := p.newResult(p.table)
	r.Remaining = p.postponed
	l.count(r, p.folder)
	return r
}
