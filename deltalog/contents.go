package deltalog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// guessedCommitBytes sizes the read-ahead for commits that were not listed with their size.
const guessedCommitBytes = 1 << 20

// Contents is what one listing of the log found, each kind oldest first.
type Contents struct {
	// Commits have times that rise strictly, as time travel has them.
	Commits []Mark
	// Checkpoints are the complete ones, each by its first part.
	Checkpoints []Mark
}

// Contents lists the whole log.
func (l *Log) Contents(ctx context.Context) (*Contents, error) {
	found, err := l.list(ctx, 0, Latest)
	if err != nil {
		return nil, err
	}
	if found.newest() < 0 {
		return nil, notATable()
	}
	c := &Contents{}
	for _, commit := range dated(found.commits) {
		c.Commits = append(c.Commits, commit.Mark)
	}
	for _, checkpoint := range found.checkpoints {
		c.Checkpoints = append(c.Checkpoints, checkpoint.parts[0].Mark)
	}
	return c, nil
}

// Sidecars returns the sidecars that the checkpoints from a version on name, as paths in _delta_log.
func (l *Log) Sidecars(ctx context.Context, from int64) ([]string, error) {
	found, err := l.list(ctx, from, Latest)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range found.checkpoints {
		open, err := l.reader(0).openCheckpoint(ctx, &c)
		if err != nil {
			return nil, err
		}
		for _, s := range open.sidecars {
			names = append(names, s.name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// ReadCommit reads one commit, in one request. It gives ErrNoSuchVersion if there is none.
func (l *Log) ReadCommit(ctx context.Context, version int64) (*Actions, error) {
	var commit *Actions
	var err error
	for commit, err = range l.ReadCommits(ctx, []Mark{{Version: version}}) {
		break
	}
	if errors.Is(err, errReplaced) {
		return nil, fmt.Errorf("%w: the log has no commit %d", ErrNoSuchVersion, version)
	}
	return commit, err
}

// ReadCommits reads commits in the order given, and ends at the first error. A mark
// needs only its version. If it has an ETag, the commit must still have it.
func (l *Log) ReadCommits(ctx context.Context, commits []Mark) iter.Seq2[*Actions, error] {
	return l.readActions(ctx, commits, wanted{adds: true, removes: true, cdc: true, stats: true})
}

// ReadRemovals is ReadCommits without the adds, which is much cheaper.
func (l *Log) ReadRemovals(ctx context.Context, commits []Mark) iter.Seq2[*Actions, error] {
	return l.readActions(ctx, commits, wanted{removes: true, cdc: true})
}

func (l *Log) readActions(ctx context.Context, commits []Mark, want wanted) iter.Seq2[*Actions, error] {
	files := make([]logFile, len(commits))
	for i, mark := range commits {
		mark.File = commitName(mark.Version)
		files[i] = logFile{mark, mark.Version, guessedCommitBytes}
	}
	return func(yield func(*Actions, error) bool) {
		var adds []Add
		var removes []Remove
		for b, err := range l.readWhole(ctx, files, want) {
			if err != nil {
				yield(nil, commitError(b, err))
				return
			}
			adds, removes = append(adds, b.Adds...), append(removes, b.Removes...)
			if !b.last {
				continue
			}
			b.Adds, b.Removes, adds, removes = adds, removes, nil, nil
			if !yield(&b.Actions, nil) {
				return
			}
		}
	}
}

// ReadInfos reads the commits that the log still has from one version through
// another, oldest first, without their adds, removes and change files.
func (l *Log) ReadInfos(ctx context.Context, from, through int64) ([]*Actions, error) {
	found, err := l.list(ctx, max(from, 0), through)
	if err != nil {
		return nil, err
	}
	var commits []*Actions
	for b, err := range l.readWhole(ctx, found.commits, wanted{}) {
		if err != nil && !errors.Is(err, errEmpty) {
			return nil, commitError(b, err)
		}
		commits = append(commits, &b.Actions)
	}
	return commits, nil
}

func commitError(b *batch, err error) error {
	if b == nil {
		return err
	}
	return withHead(withRemedy(err), Head{Mark: b.Mark})
}
