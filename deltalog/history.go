package deltalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
)

// Commit sums up one version.
type Commit struct {
	Version int64 `json:"version"`
	// Time is what time travel goes by: the in-commit timestamp where the table has
	// them, and otherwise when the commit's file was written, made strictly rising.
	Time time.Time `json:"time"`
	// Operation and Engine are as the writer gave them, and may be empty.
	Operation string `json:"operation"`
	Engine    string `json:"engine,omitempty"`
	// Added and Removed count files. Not every writer logs the size of a removed one.
	Added        int   `json:"added"`
	Removed      int   `json:"removed"`
	BytesAdded   int64 `json:"bytesAdded"`
	BytesRemoved int64 `json:"bytesRemoved"`
}

// History returns the commits that the log still holds, newest first. A limit
// of zero means all.
func (l *Log) History(ctx context.Context, limit int) ([]Commit, error) {
	files, err := l.datedCommits(ctx)
	if err != nil {
		return nil, err
	}
	slices.Reverse(files)
	if limit > 0 {
		files = files[:min(limit, len(files))]
	}
	history := make([]Commit, 0, len(files))
	// In-commit timestamps count only since they were last turned on.
	inCommit := true
	for found, err := range l.reader(Files|Sizes).readCommits(ctx, files) {
		file := files[len(history)]
		if err != nil && !isEmptyCommit(file, err) {
			return nil, withHead(withRemedy(err), Head{Mark: file.Mark})
		}
		inCommit = inCommit && found.info.InCommitTimestamp != 0
		if inCommit {
			file.Modified = time.UnixMilli(found.info.InCommitTimestamp).UTC()
		}
		history = append(history, Commit{
			Version: file.Version, Time: file.Modified, Operation: found.info.Operation,
			Engine: cmp.Or(found.info.EngineInfo, found.info.ClientVersion),
			Added:  found.adds.count(), Removed: found.removes.count(),
			BytesAdded: found.adds.bytes(), BytesRemoved: found.removes.bytes(),
		})
	}
	return history, nil
}

func (l fileList) bytes() (total int64) {
	for _, b := range l {
		for _, size := range b.sizes {
			total += size
		}
	}
	return total
}

// datedCommits lists the commits in order. As in Spark, each is dated at least a
// millisecond after the one before, since clocks are coarse and may disagree.
func (l *Log) datedCommits(ctx context.Context) ([]logFile, error) {
	found, err := l.list(ctx, 0, Latest)
	if err != nil {
		return nil, err
	}
	if found.newest() < 0 {
		return nil, notATable()
	}
	return dated(found.commits), nil
}

func dated(files []logFile) []logFile {
	for i := range files {
		files[i].Modified = files[i].Modified.UTC().Truncate(time.Millisecond)
		if i > 0 && !files[i].Modified.After(files[i-1].Modified) {
			files[i].Modified = files[i-1].Modified.Add(time.Millisecond)
		}
	}
	return files
}

// VersionAt returns the newest version whose [Commit.Time] is not after t. It
// gives ErrNoSuchVersion for a time before the commits that the log still holds.
func (l *Log) VersionAt(ctx context.Context, t time.Time) (int64, error) {
	head, err := l.Snapshot(ctx, Latest, 0)
	if err != nil {
		return 0, err
	}
	files, err := l.datedCommits(ctx)
	if err != nil {
		return 0, err
	}
	// Before a gap, there is no telling which version was the newest.
	start := max(0, len(files)-1)
	for start > 0 && files[start-1].Version == files[start].Version-1 {
		start--
	}
	files = files[start:]
	if len(files) == 0 {
		return 0, fmt.Errorf("%w: the log holds no commit to date a version by; choose one by number", ErrNoSuchVersion)
	}

	// The two clocks are searched apart, since copying a table resets one of them.
	split := len(files)
	if since, enabled := inCommitTimestampsSince(head.Metadata); enabled {
		split = sort.Search(len(files), func(i int) bool { return files[i].Version >= since })
	}
	n, err := l.searchInCommit(ctx, files[split:], t)
	if err != nil {
		return 0, err
	}
	if n > 0 {
		return files[split+n-1].Version, nil
	}
	n = sort.Search(split, func(i int) bool { return files[i].Modified.After(t) })
	if n > 0 {
		return files[n-1].Version, nil
	}
	return 0, fmt.Errorf("%w: %s is before the oldest commit in the log, version %d of %s; choose a later time",
		ErrNoSuchVersion, t.UTC().Format(time.RFC3339Nano),
		files[0].Version, files[0].Modified.Format(time.RFC3339Nano))
}

func inCommitTimestampsSince(m Metadata) (version int64, enabled bool) {
	property := func(name string) string { return cmp.Or(m.Configuration[name], m.Configuration[name+"-preview"]) }
	// A table that has had them from the start names no version.
	version, _ = strconv.ParseInt(property("delta.inCommitTimestampEnablementVersion"), 10, 64)
	return version, strings.EqualFold(property("delta.enableInCommitTimestamps"), "true")
}

// searchInCommit counts the commits whose in-commit timestamp is not after t,
// and dates the files that it reads by theirs.
func (l *Log) searchInCommit(ctx context.Context, files []logFile, t time.Time) (n int, err error) {
	r := l.reader(0)
	n = sort.Search(len(files), func(i int) bool {
		if err != nil {
			return true
		}
		var found *actions
		found, err = r.readJSON(ctx, files[i])
		if found.info.InCommitTimestamp != 0 {
			files[i].Modified = time.UnixMilli(found.info.InCommitTimestamp).UTC()
		}
		err = withHead(withRemedy(err), Head{Mark: files[i].Mark})
		return files[i].Modified.After(t)
	})
	return n, err
}
