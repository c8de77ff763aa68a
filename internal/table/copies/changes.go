package copies

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// maxCopiers bounds the memory that copying takes.
const maxCopiers = 4

// Changes is what a run does to the copies.
type Changes struct {
	// Steps is sorted by path.
	Steps  []plan.CopyChange
	copies *Set
	// waiting copies were retired before, and retiring ones are retired by this run.
	waiting  retire.List
	retiring []string
}

// Plan makes the copies that are listed and missing, retires those that are no longer
// listed, and deletes those that were retired no later than overdue.
func (s *Set) Plan(retired retire.List, overdue time.Time) *Changes {
	changes := &Changes{copies: s}
	for path, from := range s.listed {
		if from.damaged || !s.stored[path] && from.copier != nil {
			changes.Steps = append(changes.Steps, plan.CopyChange{
				Action: plan.Create, Path: path, Source: from.file.Path, Bytes: from.file.Size, Reason: from.reason,
			})
		}
	}
	retired, changes.retiring = retired.Review(s.unlisted())
	due, waiting := retired.Split(overdue, retire.All)
	changes.delete(due, "no manifest names it, and its grace period is over")
	changes.waiting = waiting
	slices.SortFunc(changes.Steps, func(a, b plan.CopyChange) int { return strings.Compare(a.Path, b.Path) })
	return changes
}

// PlanStrays is Plan for a run that has listed the folder and leaves what is published as it is. It
// also deletes what merges stored no later than overdue and no run has met, since no query has read that.
func (s *Set) PlanStrays(retired retire.List, overdue time.Time) *Changes {
	retired, unmet := retired.Review(s.unlisted())
	var strays []string
	for _, path := range unmet {
		if _, isMerged := mergedName(path); isMerged && !s.written[path].After(overdue) {
			strays = append(strays, path)
		} else {
			delete(s.stored, path)
		}
	}
	s.written = nil // Or the probe would take whatever is missing by now for right.
	return s.Plan(retired.With(time.Time{}, strays), overdue)
}

// PlanRemoval deletes at once every copy that will not be listed.
func (s *Set) PlanRemoval(reason string) *Changes {
	changes := &Changes{copies: s}
	changes.delete(slices.Sorted(maps.Keys(s.unlisted())), reason)
	return changes
}

func (c *Changes) delete(paths []string, reason string) {
	for _, path := range paths {
		c.Steps = append(c.Steps, plan.CopyChange{Action: plan.Delete, Path: path, Reason: reason})
	}
}

// Retired returns the copies that wait to be deleted once the changes are made.
func (c *Changes) Retired(now time.Time) retire.List { return c.waiting.With(now, c.retiring) }

// ChoiceSum is that of the set.
func (c *Changes) ChoiceSum() uint64 { return c.copies.ChoiceSum() }

func (c *Changes) paths(action plan.Action) (paths []string) {
	for _, step := range c.Steps {
		if step.Action == action {
			paths = append(paths, step.Path)
		}
	}
	return paths
}

// Folder says what the changes do to the objects that later runs probe for.
func (c *Changes) Folder() probe.Folder {
	suffix := extension
	if c.copies.HasMerged() {
		suffix = "" // Records count too.
	}
	return probe.Folder{
		Path:    strings.TrimSuffix(c.copies.prefix, "/"),
		Suffix:  suffix,
		Listed:  c.copies.written,
		Created: c.paths(plan.Create),
		Deleted: c.paths(plan.Delete),
	}
}

// Create makes the new copies. Each appears whole or not at all, and a retry skips those that did.
// A file that cannot be read, or that no copy can serve right, gives a *refusal.Verdict.
func (c *Changes) Create(ctx context.Context) error {
	set, paths := c.copies, c.paths(plan.Create)
	// In this order, a run that stops early leaves the most files judged.
	slices.SortFunc(paths, func(a, b string) int { return set.listed[a].order - set.listed[b].order })
	_, err := set.folder.Pace.Each(ctx, "copying files", len(paths), maxCopiers, func(i int) error {
		from := set.listed[paths[i]]
		if err := from.copier.Copy(ctx, from.file, set.folder.url(paths[i])); err != nil {
			return refusal.IfUnreadable(ctx, set.folder.Store, set.folder.Entry.Root, set.version.Head, from.file, err)
		}
		set.mu.Lock()
		defer set.mu.Unlock()
		set.stored[paths[i]] = true
		return nil
	})
	if unfit, ok := errors.AsType[*plain.UnfitError](err); ok {
		reason := fmt.Sprintf("column %q of %q holds %s, which does not fit %s",
			unfit.Column, unfit.Path, unfit.Value, unfit.Declared)
		return refusal.At(c.copies.version.Head, plan.StoredType, reason, judge.NoCopyHelps).Because(unfit.Path)
	}
	return err
}

// Delete deletes the copies that are due. It is safe to repeat.
func (c *Changes) Delete(ctx context.Context) error {
	folder := c.copies.folder
	return pace.Batches(folder.Pace, "deleting copies", c.paths(plan.Delete), func(paths []string) error {
		objects := make([]storage.Info, len(paths))
		for i, path := range paths {
			objects[i].URL = folder.url(path)
		}
		return folder.Store.Delete(ctx, objects)
	})
}
