package copies

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/semaphore"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/judge"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/retire"
)

// A partition lists a merged copy in place of its sources while the copy is whole, fits the schema and has not
// been retired, and each source is live with the same vector. Of two that share a source, the one with more wins.

// maxRecordBytesInFlight bounds the memory that reading records takes, which is some twenty times their size.
const maxRecordBytesInFlight = 4 << 20

// fileID stands for a path and a deletion vector, in less memory.
type fileID [2]uint64

var idSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func idOf(f deltalog.File) fileID {
	id := f.ID()
	return fileID{maphash.String(idSeeds[0], id), maphash.String(idSeeds[1], id)}
}

// cover is what a run knows of a file that a merged copy stands for.
type cover struct {
	by      *Merged
	misread bool
}

// candidate is a merged copy that may be listed.
type candidate struct {
	*Merged
	members []member
	filter  []byte
}

type member struct {
	id      fileID
	size    int64
	misread bool
}

// Choice says which merged copies a run may list.
type Choice struct {
	// Retired ones never come back. So a run that reads only the commits lists what a full one would.
	Retired retire.List
	// Only, if set, returns the paths of the only files that it may list.
	Only func(context.Context) ([]string, error)
	// Check has each part looked into.
	Check bool
}

// Choose picks the merged copies to list at the set's version, among all that exist.
// It warns of those that are damaged.
func (s *Set) Choose(ctx context.Context, snapshot *deltalog.Snapshot, c Choice) (warnings []string, _ error) {
	names, err := s.eligible(ctx, c)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	byPartition, warnings, err := s.readCandidates(ctx, names, c.Check)
	if err != nil {
		return nil, err
	}
	name := judge.Namer(snapshot.Schema)
	err = pace.Parallel(ctx, len(snapshot.Packed), runtime.GOMAXPROCS(0), func(i int) error {
		p := snapshot.Packed[i]
		if candidates := byPartition[name(p.Values)]; len(candidates) > 0 {
			s.adopt(chooseAmong(candidates, p.Unpack()))
		}
		return nil
	})
	return warnings, err
}

func (s *Set) eligible(ctx context.Context, c Choice) (names []string, _ error) {
	records := maps.Clone(s.sizes)
	for _, group := range c.Retired {
		for _, path := range group.Paths {
			delete(records, path)
		}
	}
	for path := range records {
		if name, isRecord := strings.CutSuffix(path, recordExtension); isRecord {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if c.Only == nil || len(names) == 0 {
		return names, nil
	}
	paths, err := c.Only(ctx)
	allowed := map[string]bool{}
	for _, path := range paths {
		if name, isMerged := s.MergedName(path); isMerged {
			allowed[name] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !allowed[name] }), err
}

// readCandidates returns, by partition, the copies that are whole and fit the schema.
func (s *Set) readCandidates(
	ctx context.Context, names []string, check bool,
) (byPartition map[string][]*candidate, warnings []string, _ error) {
	room := semaphore.NewWeighted(maxRecordBytesInFlight)
	candidates, problems := make([]*candidate, len(names)), make([]string, len(names))
	readOne := func(i int) error {
		c, err := s.readCandidate(ctx, names[i], room)
		if c == nil {
			return err
		}
		problems[i], err = s.findDamage(ctx, c.Merged, check)
		if problems[i] == "" {
			candidates[i] = c
		}
		return err
	}
	workers := pace.Workers(s.folder.Entry.Root)
	_, err := s.folder.Pace.NoDeadline().Each(ctx, "reading merged copies", len(names), workers, readOne)
	if err != nil {
		return nil, nil, err
	}
	byPartition = map[string][]*candidate{}
	for i, c := range candidates {
		if c != nil {
			byPartition[c.Partition] = append(byPartition[c.Partition], c)
		} else if problems[i] != "" && len(warnings) == 0 {
			const warning = "the merged copy %s cannot serve, since %s; its sources take its place until the next merge"
			warnings = append(warnings, fmt.Sprintf(warning, names[i], problems[i]))
		}
	}
	return byPartition, warnings, nil
}

// readCandidate returns nil for a copy that has no record, or does not fit the schema.
func (s *Set) readCandidate(ctx context.Context, name string, room *semaphore.Weighted) (*candidate, error) {
	bytes := min(s.sizes[recordOf(name)], maxRecordBytesInFlight)
	if err := room.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	defer room.Release(bytes)
	m, err := s.folder.ReadMerged(ctx, name)
	if m == nil || !s.version.Copier.Fits(m.Shape) {
		return nil, err
	}
	return newCandidate(m), nil
}

// findDamage says what is wrong with a part, if anything. Without check it goes by the listing.
func (s *Set) findDamage(ctx context.Context, m *Merged, check bool) (problem string, err error) {
	for i, part := range m.Parts {
		switch size, exists := s.sizes[partOf(m.Name, i)]; {
		case !exists:
			problem = "it is missing"
		case size != part.Bytes:
			problem = fmt.Sprintf("it has %d bytes, and should have %d", size, part.Bytes)
		case check:
			problem, err = s.version.Copier.CheckPart(ctx, s.folder.url(partOf(m.Name, i)), part.Rows)
		}
		if problem != "" || err != nil {
			return problem, err
		}
	}
	return "", nil
}

func newCandidate(m *Merged) *candidate {
	c := &candidate{Merged: m, members: make([]member, len(m.Sources)), filter: newFilter(m.Sources)}
	for i, source := range m.Sources {
		c.members[i] = member{idOf(source.File()), source.Size, source.Misread}
	}
	m.Sources = nil
	return c
}

// chooseAmong returns those of a partition's candidates that it lists.
func chooseAmong(candidates []*candidate, live []deltalog.File) (chosen []*candidate) {
	free := make(map[fileID]int64, len(live))
	for _, f := range live {
		free[idOf(f)] = f.Size
	}
	isTaken := func(m member) bool {
		size, isFree := free[m.id]
		return !isFree || size != m.size
	}
	slices.SortFunc(candidates, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.Files, a.Files), cmp.Compare(b.Writes, a.Writes), strings.Compare(a.Name, b.Name))
	})
	for _, c := range candidates {
		if slices.ContainsFunc(c.members, isTaken) {
			continue
		}
		for _, m := range c.members {
			delete(free, m.id)
		}
		chosen = append(chosen, c)
	}
	return chosen
}

func (s *Set) adopt(chosen []*candidate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range chosen {
		s.merged[c.Partition] = append(s.merged[c.Partition], c.Merged)
		for _, m := range c.members {
			s.covered[m.id] = cover{c.Merged, m.misread}
		}
		s.listed[recordOf(c.Name)] = original{}
		for i := range c.Parts {
			s.listed[partOf(c.Name, i)] = original{}
		}
		s.learn(c.Partition, c.Newest, c.Name, c.filter)
	}
}

// HasMerged reports whether the listing has shown any object of a merged copy.
func (s *Set) HasMerged() bool { return len(s.sizes) > 0 }

// Chosen returns the merged copies that Choose has picked, by name.
func (s *Set) Chosen() []*Merged {
	all := slices.Concat(slices.Collect(maps.Values(s.merged))...)
	slices.SortFunc(all, func(a, b *Merged) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// ChoiceSum is a checksum of those, and zero for none.
func (s *Set) ChoiceSum() (sum uint64) {
	for _, m := range s.Chosen() {
		sum += xxhash.Sum64String(m.Name)
	}
	return sum
}

// MergedInto returns the merged copy that stands for a file, or nil.
func (s *Set) MergedInto(f deltalog.File) *Merged { return s.coverOf(f).by }

func (s *Set) coverOf(f deltalog.File) cover {
	if len(s.covered) == 0 {
		return cover{}
	}
	return s.covered[idOf(f)]
}

// Listing turns a partition's files into those to list, in place. It is safe for concurrent use.
func (s *Set) Listing(partition string, files []deltalog.File) []deltalog.File {
	chosen := s.merged[partition]
	if len(chosen) > 0 {
		files = slices.DeleteFunc(files, func(f deltalog.File) bool { return s.MergedInto(f) != nil })
	}
	for i := range files {
		files[i].Path = s.Path(files[i])
	}
	for _, m := range chosen {
		for i := range m.Parts {
			files = append(files, deltalog.File{Path: s.prefix + partOf(m.Name, i)})
		}
	}
	return files
}

// Spared returns how many fewer files a partition lists than it has.
func (s *Set) Spared(partition string) (files int) {
	for _, m := range s.merged[partition] {
		files += m.Files - len(m.Parts)
	}
	return files
}
