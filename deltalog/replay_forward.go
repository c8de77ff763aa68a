package deltalog

import (
	"cmp"
	"context"
	"slices"
)

// applyOldestFirst applies the rest of a segment whose files are mostly dead, as after
// many overwrites. Going backwards, every removed file has to be remembered. Going
// forwards, it can be forgotten, so that memory follows the live files.
func (r *replay) applyOldestFirst(ctx context.Context, c *checkpoint, commits []logFile) error {
	var older forwardReplay
	if c != nil {
		open, err := r.openCheckpoint(ctx, c)
		if err == nil {
			open.hintedAdds = r.hint.addsAt(c.version)
			err = open.readFiles(ctx)
		}
		if err != nil {
			return cmp.Or(r.over(open.definition).check(), err)
		}
		older.definition, older.live, r.checkpoint = open.definition, open.adds, c.version
	}
	slices.Reverse(commits)
	for commit, err := range r.readCommits(ctx, commits) {
		if err != nil && !isDamage(err) {
			return err
		}
		r.fault = cmp.Or(r.fault, r.unlessEmpty(commits[0], err))
		commits = commits[1:]
		older.apply(commit)
	}
	older.settle()
	r.definition = r.over(older.definition)
	r.refusal = r.check()
	r.live = append(r.live, r.newer.dropFrom(older.live)...)
	return nil
}

// forwardReplay gathers commits until they outweigh the live files, and then settles them in one pass.
type forwardReplay struct {
	definition
	live    fileList
	pending []commitFiles
	// liveCount is as of the last settling.
	liveCount, pendingCount int
}

func (f *forwardReplay) apply(commit *actions) {
	f.definition = commit.over(f.definition)
	f.pending = append(f.pending, commitFiles{adds: commit.adds, removes: commit.removes})
	f.pendingCount += commit.adds.count() + commit.removes.count()
	if f.pendingCount > f.liveCount/2+maxDeadFiles {
		f.settle()
	}
}

func (f *forwardReplay) settle() {
	newer := newSeenFiles()
	var live fileList
	for _, commit := range slices.Backward(f.pending) {
		live = append(live, newer.addAll(commit.adds, true)...)
		newer.addAll(commit.removes, false)
	}
	live = append(live, newer.dropFrom(f.live)...)
	for i, b := range live {
		live[i] = b.compacted()
	}
	f.live, f.liveCount, f.pending, f.pendingCount = live, live.count(), nil, 0
}
