package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/optimize/where"
)

// maxFiles is the most that one commit removes. It bounds memory here, and in every reader of the log.
const maxFiles = 100_000

// ErrFilter means that Options.Where does not parse, or does not fit the table.
var ErrFilter = errors.New("the partition filter")

// Plan is the files that the log shows to be worth rewriting.
type Plan struct {
	TargetSize int64
	goal       goal
	// partitions starts with the one in most need. Each has its candidates first, by age.
	partitions [][]*deltalog.Add
	// postponed counts the files beyond the limit of a commit.
	postponed int
	// liveTwice is the files that the log has with several vectors at once.
	liveTwice []SkippedFile
	// unmatched says that the filter left out every file.
	unmatched bool
	// size is that of the whole table.
	size Size
}

// NewPlan reads nothing but the log.
func NewPlan(ctx context.Context, t *upkeep.Table, o Options) (*Plan, error) {
	c, err := newChooser(t, o)
	if err != nil {
		return nil, err
	}
	t.Pace.Report("choosing files", 0, 0)
	c.inShare, err = filesOfShare(ctx, t, o)
	if err != nil {
		return nil, err
	}
	return &c.Plan, c.choose(ctx)
}

func newChooser(t *upkeep.Table, o Options) (_ *chooser, err error) {
	c := &chooser{Table: t, seed: maphash.MakeSeed(), limit: cmp.Or(o.maxFiles, maxFiles)}
	c.TargetSize = o.TargetSize
	if c.TargetSize == 0 {
		c.TargetSize, err = targetSize(t)
		if err != nil {
			return nil, err
		}
	}
	if o.goal != nil {
		c.goal, err = o.goal(c.TargetSize)
	} else {
		c.goal, err = goalOf(t, o, c.TargetSize)
	}
	if err != nil {
		return nil, err
	}
	filter, err := where.Parse(o.Where)
	if err == nil {
		c.matches, err = filter.Bind(t.State.Schema)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFilter, err)
	}
	return c, nil
}

type chooser struct {
	*upkeep.Table
	Plan
	matches func(values []string) bool
	inShare func(*deltalog.Add) bool
	limit   int
	// seed hashes partitions for counting. Two that share a hash only share their room in a commit.
	seed maphash.Seed
	// paths has a hash for each live file. Two that share one stay as they are.
	paths []uint64
}

// choose reads the log once if all candidates fit a commit. Otherwise it has
// counted them, and reads it again for those of the partitions in most need.
func (c *chooser) choose(ctx context.Context) error {
	tallies, total := map[uint64]tally{}, 0
	found, err := c.gather(ctx, func(partition uint64, a *deltalog.Add) bool {
		tallies[partition] = tallies[partition].with(c.goal, a)
		total++
		return total <= c.limit
	})
	if err == nil && total > c.limit {
		room := c.allot(tallies)
		found, err = c.gather(ctx, func(partition uint64, _ *deltalog.Add) bool {
			if room[partition] == 0 {
				return false
			}
			room[partition]--
			return true
		})
	}
	if err == nil {
		err = c.goal.addCompanions(ctx, c, found)
	}
	c.setAsideLiveTwice(found)
	needs := map[string]tally{}
	for key, files := range found {
		needs[key] = tallyOf(c.goal, files)
	}
	byNeed := func(a, b string) int { return cmp.Or(c.neediestFirst(needs[a], needs[b]), strings.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(found), byNeed) {
		if files := found[key]; worthRewriting(c.goal, files) {
			candidates := files
			if i := slices.IndexFunc(files, func(a *deltalog.Add) bool { return !c.goal.wants(a) }); i >= 0 {
				candidates = files[:i]
			}
			slices.SortFunc(candidates, byAge)
			c.partitions = append(c.partitions, files)
		}
	}
	return err
}

// setAsideLiveTwice finds the paths that a faulty remove has left live with two vectors. Readers differ
// on their rows, and a rewrite would make the doubled ones real.
func (c *chooser) setAsideLiveTwice(found map[string][]*deltalog.Add) {
	slices.Sort(c.paths)
	named := map[string]bool{}
	for key, files := range found {
		found[key] = slices.DeleteFunc(files, func(a *deltalog.Add) bool {
			at, _ := slices.BinarySearch(c.paths, maphash.String(c.seed, a.Path))
			isTwice := at+1 < len(c.paths) && c.paths[at+1] == c.paths[at]
			if isTwice {
				named[a.Path] = true
			}
			return isTwice
		})
	}
	for _, path := range slices.Sorted(maps.Keys(named)) {
		const reason = "the log has it twice, with different deletion vectors"
		c.liveTwice = append(c.liveTwice, SkippedFile{Path: path, Reason: reason})
	}
	c.paths = nil
}

// allot shares out the room in a commit.
func (c *chooser) allot(tallies map[uint64]tally) map[uint64]int {
	maps.DeleteFunc(tallies, func(_ uint64, t tally) bool { return t.files == 1 && !t.isWorthAlone })
	byNeed := func(a, b uint64) int { return c.neediestFirst(tallies[a], tallies[b]) }
	room, left := map[uint64]int{}, c.limit
	for _, partition := range slices.SortedFunc(maps.Keys(tallies), byNeed) {
		files := int(tallies[partition].files)
		if left < min(files, 2) {
			c.postponed += files
			continue
		}
		room[partition] = min(files, left)
		c.postponed += files - room[partition]
		left -= room[partition]
	}
	return room
}

// gather returns, by partition, the candidates that take accepts.
func (c *chooser) gather(
	ctx context.Context, take func(partition uint64, a *deltalog.Add) bool,
) (map[string][]*deltalog.Add, error) {
	found := map[string][]*deltalog.Add{}
	var anyMatched, anyLeftOut bool
	c.paths, c.size = c.paths[:0], Size{}
	err := c.State.Replay(ctx, deltalog.Visitor{Add: func(a *deltalog.Add) error {
		c.paths = append(c.paths, maphash.String(c.seed, a.Path))
		c.size = Size{c.size.Files + 1, c.size.Bytes + a.Size}
		matched := c.matches(a.Partition)
		anyMatched, anyLeftOut = anyMatched || matched, anyLeftOut || !matched
		if !matched || !c.goal.wants(a) || !c.inShare(a) {
			return nil
		}
		key := partitionKey(a, c.State.Schema.Partition)
		if take(maphash.String(c.seed, key), a) {
			found[key] = append(found[key], withoutStats(a))
		}
		return nil
	}})
	c.unmatched = anyLeftOut && !anyMatched
	return found, err
}

// withoutStats also copies the paths, which may share their memory with those of many other files.
func withoutStats(a *deltalog.Add) *deltalog.Add {
	kept := *a
	kept.Stats, kept.Path = "", strings.Clone(a.Path)
	kept.URI = kept.Path
	if a.URI != a.Path {
		kept.URI = strings.Clone(a.URI)
	}
	return &kept
}

var (
	zonePattern       = regexp.MustCompile(`:.*[Z+\-UG]`)
	nanosecondPattern = regexp.MustCompile(`:\d+\.\d{6}0*[1-9]`)
)

// partitionKey is the same for two files only if every reader gives them the same partition values.
func partitionKey(a *deltalog.Add, columns []deltalog.Field) string {
	var key strings.Builder
	for i, column := range columns {
		logged, isSet := a.PartitionValues.Get(column.PhysicalName)
		key.WriteString(a.Partition[i] + "\xff") // No UTF-8 has that byte.
		if !isSet && a.Partition[i] != "" {      // The key is in another case, which only some readers find.
			fmt.Fprint(&key, a.PartitionValues, "\xff")
		}
		if strings.Contains(logged, ".") && nanosecondPattern.MatchString(logged) { // The canonical value has none.
			key.WriteString(logged + "\xff")
		}
		switch column.Type.Kind {
		case deltalog.String, deltalog.Binary:
			// Readers differ on the empty string, on Hive's name for null, and on escaped bytes.
			fmt.Fprintf(&key, "%t %s\xff", isSet, logged)
		case deltalog.Timestamp, deltalog.TimestampNanos:
			// Spark reads a time without a zone in that of its session.
			fmt.Fprint(&key, zonePattern.MatchString(logged), "\xff")
		}
	}
	return key.String()
}

func hasVector(a *deltalog.Add) bool { return a.DeletionVector != nil }

func byAge(a, b *deltalog.Add) int {
	return cmp.Or(cmp.Compare(a.ModificationTime, b.ModificationTime), strings.Compare(a.Path, b.Path))
}

// Estimate is what a plan comes to if every file can be merged.
type Estimate struct {
	Files                        int
	Bytes                        int64
	Outputs, Partitions, Vectors int
	DeletedRows                  int64
}

// Estimate counts the files beyond the limit of a commit in Files alone.
func (p *Plan) Estimate() Estimate {
	e := Estimate{Files: p.postponed, Partitions: len(p.partitions)}
	for _, files := range p.partitions {
		var kept int64
		for _, a := range files {
			e.Files++
			e.Bytes += a.Size
			kept += a.Size
			if hasVector(a) {
				e.Vectors++
				e.DeletedRows += max(a.DeletionVector.Cardinality, 0)
			}
		}
		e.Outputs += int(min(1+kept/p.TargetSize, int64(len(files))))
	}
	return e
}
