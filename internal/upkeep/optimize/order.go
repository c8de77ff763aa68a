package optimize

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// A piece is the files that were sorted together. New files make a new piece, which takes in the older ones up to
// twice its size. So a partition has few pieces, and a row is rewritten only a few times.

const (
	// pieceTag has a UUID for the piece, and sortedByTag a JSON list of physical names.
	pieceTag    = "deltasync.piece"
	sortedByTag = "deltasync.sortedBy"
	// maxJoinedBytes is the size beyond which a piece takes in no other.
	maxJoinedBytes = 4 << 30
)

// order is the goal of having every file sorted by some keys, and without a deletion vector.
type order struct {
	keys []key
	// target is the size of a file.
	target int64
	marking
}

// marking is how the log tells which files are in an order.
type marking interface {
	// stateOf returns a sorted file's piece too.
	stateOf(a *deltalog.Add) (_ sortState, piece string)
	// note sees each sorted file before any new one is marked.
	note(a *deltalog.Add)
	mark(a *deltalog.Add)
	permits(a *deltalog.Add) error
	parameters() map[string]string
}

type sortState int

const (
	unsorted sortState = iota
	sorted
	// sortedOtherwise is a file that is to stay in its other order.
	sortedOtherwise
)

// goalOf returns a table's own clustering, or else what the options ask for.
func goalOf(t *upkeep.Table, o Options, target int64) (goal, error) {
	own, err := clusteringOf(t)
	switch {
	case err != nil:
		return nil, err
	case own != nil && o.ZOrderBy != "":
		return nil, fmt.Errorf("%w: the table is clustered by %.300s; name none, and it is sorted by those",
			ErrKeys, jsonList(spellKeys(own.keys, logicalName)))
	case own != nil:
		own.target = target
		return own, nil
	case o.ZOrderBy == "":
		return compaction{target}, nil
	}
	keys, err := keysNamed(t.State.Schema, o.ZOrderBy)
	if err != nil {
		return nil, err
	}
	return &order{keys, target, newZOrder(keys)}, nil
}

func keysNamed(schema deltalog.Schema, columns string) ([]key, error) {
	names, err := ParseKeys(columns)
	if err != nil {
		return nil, err
	}
	keys, err := findKeys(schema, names, logicalName)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKeys, err)
	}
	return keys, nil
}

func jsonList(items []string) string {
	list, _ := json.Marshal(items) // Strings cannot fail.
	return string(list)
}

func (o *order) wants(a *deltalog.Add) bool {
	state, _ := o.stateOf(a)
	return state == unsorted || hasVector(a)
}

func (o *order) isWorthStarting(a *deltalog.Add, _ bool) bool { return o.wants(a) }

func (o *order) sortKeys() []key { return o.keys }

func (o *order) writer(m *merger, options Options) binWriter {
	if options.DryRun {
		return sortEstimator{estimator{m.target}}
	}
	return &sorter{merger: m, order: o, room: options.room}
}

type piece struct {
	files []*deltalog.Add
	bytes int64
}

func (o *order) addCompanions(ctx context.Context, c *chooser, found map[string][]*deltalog.Add) error {
	if len(found) == 0 {
		return nil
	}
	room := c.limit
	for _, files := range found {
		room -= len(files)
	}
	pieces, err := o.smallPieces(ctx, c, found, room)
	for partition, byName := range pieces {
		bytes := int64(bytesOf(found[partition]))
		bySize := func(a, b string) int {
			return cmp.Or(cmp.Compare(byName[a].bytes, byName[b].bytes), cmp.Compare(a, b))
		}
		for _, name := range slices.SortedFunc(maps.Keys(byName), bySize) {
			p := byName[name]
			if p.bytes > max(2*bytes, c.TargetSize/2) || bytes+p.bytes > maxJoinedBytes {
				break
			}
			found[partition], bytes = append(found[partition], p.files...), bytes+p.bytes
		}
	}
	return err
}

// smallPieces returns the pieces of the partitions that have candidates. It keeps at most so many files.
func (o *order) smallPieces(
	ctx context.Context, c *chooser, found map[string][]*deltalog.Add, room int,
) (map[string]map[string]piece, error) {
	pieces := map[string]map[string]piece{}
	return pieces, c.State.Replay(ctx, deltalog.Visitor{Add: func(a *deltalog.Add) error {
		is, name := o.stateOf(a)
		if is != sorted || hasVector(a) {
			return nil
		}
		o.note(a)
		partition := partitionKey(a, c.State.Schema.Partition)
		if found[partition] == nil || !c.inShare(a) {
			return nil
		}
		if pieces[partition] == nil {
			pieces[partition] = map[string]piece{}
		}
		p := pieces[partition][name]
		p.bytes += a.Size
		if p.bytes > maxJoinedBytes {
			p.files, room = nil, room+len(p.files)
		} else if room > 0 {
			p.files, room = append(p.files, withoutStats(a)), room-1
		}
		pieces[partition][name] = p
		return nil
	}})
}

// zOrder marks files with tags of our own, since Spark would leave out of a later clustering any that had its tags.
type zOrder struct{ logical, physical string }

func newZOrder(keys []key) zOrder {
	return zOrder{jsonList(spellKeys(keys, logicalName)), jsonList(spellKeys(keys, physicalName))}
}

func (z zOrder) stateOf(a *deltalog.Add) (sortState, string) {
	if by, _ := a.Tags.Get(sortedByTag); by != z.physical {
		return unsorted, ""
	}
	piece, _ := a.Tags.Get(pieceTag)
	return sorted, piece
}

func (zOrder) note(*deltalog.Add) {}

func (z zOrder) mark(a *deltalog.Add) {
	a.Tags = append(a.Tags, deltalog.Pair{Key: sortedByTag, Value: z.physical})
}

func (zOrder) permits(*deltalog.Add) error { return nil }

func (z zOrder) parameters() map[string]string { return map[string]string{"zOrderBy": z.logical} }
