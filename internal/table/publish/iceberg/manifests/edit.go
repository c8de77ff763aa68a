package manifests

import (
	"context"
	"slices"

	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// Edit puts an entry in the place of whatever a set has for its key and path or, with Remove, only takes that out.
type Edit struct {
	Entry
	Remove bool
}

// group is neighbouring manifests that are replaced together, or one that stays.
type group struct {
	manifests Set
	edits     []Edit
	// files is about how many it will list.
	files   int
	shrinks bool
}

// Edit returns the set after the edits, and the URLs of the manifests that are no longer in it.
func (s *Store) Edit(
	ctx context.Context, set Set, content spec.Content, snapshot spec.Snapshot, edits []Edit, to Output,
) (edited Set, replaced []string, _ error) {
	var changing []*group
	groups := groupEdits(set, edits)
	for _, g := range groups {
		if len(g.edits) == 0 {
			continue
		}
		changing = append(changing, g)
		for _, m := range g.manifests {
			replaced = append(replaced, m.URL)
		}
	}
	const maxOpen = 8 // Their content is at hand, so this bounds memory and not requests.
	err := pace.Parallel(ctx, len(changing), maxOpen, func(i int) error {
		entries, err := s.editedEntries(ctx, changing[i])
		if err == nil {
			changing[i].manifests, err = s.write(entries, content, snapshot, to)
		}
		return err
	})
	for _, g := range groups {
		edited = append(edited, g.manifests...)
	}
	return edited, replaced, err
}

// groupEdits hands each edit to its manifest, and joins a manifest that becomes small to its neighbour.
func groupEdits(set Set, edits []Edit) (groups []*group) {
	single := make([]group, max(1, len(set)))
	for i, m := range set {
		single[i] = group{manifests: Set{m}, files: m.Files()}
	}
	for _, edit := range edits {
		g := &single[set.Find(edit.Key)]
		g.edits = append(g.edits, edit)
		if edit.Remove {
			g.files, g.shrinks = g.files-1, true
		} else {
			g.files++
		}
	}
	for i := range single {
		g, isLast := &single[i], i == len(single)-1
		if i == 0 || !groups[len(groups)-1].isSmall() && (!isLast || !g.isSmall()) {
			groups = append(groups, g)
			continue
		}
		joined := groups[len(groups)-1]
		joined.manifests = append(joined.manifests, g.manifests...)
		joined.edits = append(joined.edits, g.edits...)
		joined.files += g.files
	}
	return groups
}

func (g *group) isSmall() bool { return g.shrinks && 0 < g.files && g.files < minFiles() }

func (s *Store) editedEntries(ctx context.Context, g *group) (entries []Entry, _ error) {
	for _, m := range g.manifests {
		listed, err := s.Read(ctx, m)
		if err != nil {
			return nil, err
		}
		entries = append(entries, listed...)
	}
	edited := make(map[ID]bool, len(g.edits))
	for _, edit := range g.edits {
		edited[edit.ID()] = true
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return edited[e.ID()] })
	for _, edit := range g.edits {
		if !edit.Remove {
			entries = append(entries, edit.Entry)
		}
	}
	return entries, nil
}

// ID tells the entries of a set apart.
type ID struct {
	Key  Key
	Path string
}

// ID returns the entry's.
func (e Entry) ID() ID { return ID{e.Key, e.Path} }

func (s *Store) write(entries []Entry, content spec.Content, snapshot spec.Snapshot, to Output) (written Set, _ error) {
	slices.SortFunc(entries, func(a, b Entry) int { return a.Key.compare(b.Key) })
	for _, piece := range cut(entries, func(e Entry) Key { return e.Key }) {
		sources := map[string]string{}
		for _, e := range piece {
			if e.Copy != "" {
				sources[e.Copy] = e.Path
			}
		}
		w, err := s.newWriter(content, snapshot, sources)
		for i := 0; i < len(piece) && err == nil; i++ {
			err = w.add(piece[i])
		}
		if err != nil {
			return nil, err
		}
		m, encoded, err := w.finish(to)
		if err != nil {
			return nil, err
		}
		s.hold(m.URL, held{encoded, piece}) // The next snapshot may edit it before it is stored.
		written = append(written, m)
	}
	return written, nil
}
