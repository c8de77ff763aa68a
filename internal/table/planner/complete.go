package planner

import (
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/clip"
	"github.com/deltasync/deltasync/internal/table/copies"
	"github.com/deltasync/deltasync/internal/table/publish"
	"github.com/deltasync/deltasync/internal/table/source"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

func (p *Planner) copiesOf(update *publish.Update) *copies.Set {
	if update.Copies == nil {
		return p.Run.Copies.Known(p.Run.State.Retired)
	}
	return update.Copies
}

// complete adds to the publisher's plan the steps that every format shares.
func (p *Planner) complete(w *Work, copies *copies.Changes) {
	s, e := p.Run.State, p.Run.Entry
	w.Copies = copies
	w.Plan = w.Update.Plan
	w.Plan.PreviousVersion = s.PublishedVersion()
	w.Plan.Table = w.Update.Table.Step
	w.Plan.Copies = append(w.Plan.Copies, copies.Steps...)
	if p.Format.Places != nil {
		for _, place := range p.Format.Places(e) {
			place.Path = e.Relative(place.Path)
			w.Plan.Places = append(w.Plan.Places, place)
		}
	}
	// S3 bills a part of an upload until it is aborted, and a local write leaves a temporary file.
	// A merge holds no lease, so any upload may be one of its own until it is over.
	mayHaveDied := s.Dirty && (s.UsesCopies() || len(copies.Steps) > 0)
	if mayHaveDied && !s.Merged.IsOpen() || w.Compared && s.Merged.IsOver(w.Started) {
		w.Plan.AbortUploads = append(w.Plan.AbortUploads, e.Copies())
	}
	if p.Seen.Lease != nil && storage.IsLocal(e.Root) {
		w.Plan.AbortUploads = append(w.Plan.AbortUploads, e.Manifests())
	}
}

// describe says in the plan how the run went about it. Why is nil unless the run was a full one.
func (p *Planner) describe(w *Work, tail *deltalog.Tail, why *source.NeedsFull) {
	w.Plan.Version = w.Update.Head.Version
	if tail != nil && len(tail.Commits) > 0 {
		w.Plan.Mode, w.Plan.PendingSince = plan.Incremental, tail.Commits[0].Modified
	}
	quietCheck := why != nil && why.Routine && w.Plan.Mode == plan.Idle && w.Plan.Empty()
	if why != nil && !quietCheck {
		w.Plan.Mode, w.Plan.Reason = plan.Full, why.Reason
	}
	if w.Judging != nil && w.Judging.Counts.Files > 0 {
		w.Plan.Footers = &w.Judging.Counts
		w.Plan.Warnings = append(w.Plan.Warnings, w.Judging.Warnings...)
	}
	w.Plan.Warnings = append(w.Plan.Warnings, p.warnings(w)...)
	for i, warning := range w.Plan.Warnings {
		w.Plan.Warnings[i] = clip.Text(warning)
	}
}

func (p *Planner) warnings(w *Work) (warnings []string) {
	if p.Seen.Ignored == state.Damaged && w.Verdict == nil {
		warnings = append(warnings, "the state was damaged, and the table's name with it; "+
			"if it was published under another name, drop that table")
	}
	if p.Seen.Lease.Active() {
		warnings = append(warnings, "another sync is changing this table right now")
	}
	if w.Found != nil && w.Found.Kind == ObjectsMissing {
		warnings = append(warnings, w.Found.Reason+", so queries may have missed rows; "+
			"if that was another engine's VACUUM, use deltasync vacuum in its place")
	}
	if p.Run.DriftOnly && w.Update.Table.LacksLocations() {
		warnings = append(warnings, "under Lake Formation, engines cannot reach the data files, "+
			"because the catalog table does not name their folder; sync --full adds it")
	}
	return warnings
}
