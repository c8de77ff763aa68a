package copies

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/source"
)

// This file is for a run that reads only the new commits, and the manifests that they touch.

// MergedName returns the Name of the merged copy that a listed path is a part of, if any.
func (s *Set) MergedName(path string) (name string, ok bool) {
	objectPath, isCopy := strings.CutPrefix(path, s.prefix)
	if !isCopy {
		return "", false
	}
	return mergedName(objectPath)
}

// Touched returns those of a partition's listed merged copies that have one of the paths as a source.
// It reads no record whose filter rules that out. It is safe for concurrent use.
func (s *Set) Touched(ctx context.Context, partition string, names []string, paths map[string]bool) ([]*Merged, error) {
	var touched []*Merged
	now := time.Now().UnixMilli()
	for _, name := range names {
		filter := s.folder.Filters.of(partition, name)
		if filter == nil || mayHoldAny(filter, paths) {
			m, err := s.folder.ReadMerged(ctx, name)
			if err != nil {
				return nil, err
			}
			if m == nil {
				return nil, source.NeedFull("the sources of the merged copy %s are not known", name)
			}
			if slices.ContainsFunc(m.Sources, func(source Source) bool { return paths[source.Path] }) {
				touched = append(touched, m)
			}
			filter = newFilter(m.Sources)
		}
		s.mu.Lock()
		s.learn(partition, now, name, filter)
		s.mu.Unlock()
	}
	return touched, nil
}

// Dissolve has those sources of a merged copy that are still live listed alone, each through a copy if it needs one.
func (s *Set) Dissolve(m *Merged, isLive func(deltalog.File) bool) {
	if s.reusable == nil {
		s.reusable = s.usable()
	}
	usable := s.reusable
	for order, source := range m.Sources {
		f := source.File()
		s.covered[idOf(f)] = cover{m, source.Misread}
		if _, assigned := s.assigned[f.Path]; assigned || !isLive(f) {
			continue
		}
		how := plain.Misread{Cause: "its merged copy no longer serves", Mendable: true, Retypes: source.Retypes}
		hasCopy := len(usable) > 0 && usable[s.slot(m.Partition, f)] != nil
		if source.Misread || hasCopy || s.version.Copier.JudgeLog(f) != nil {
			s.assign(judge.Misread{Partition: m.Partition, File: f, How: &how}, order, usable)
		}
	}
}
