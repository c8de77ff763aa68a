package deltalog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"runtime"
	"sync"

	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/storage"
)

const (
	maxLineBytes = 64 << 20
	// maxRequests is how many files of the log are fetched at once.
	maxRequests = 32
	// A commit counts as its size, and readAheadBytes for each core are read ahead.
	readAheadBytes = 8 << 20
)

var byteOrderMark = []byte("\xef\xbb\xbf")

// errReplaced means that a file is no longer the one that was listed.
var errReplaced = errors.New("it was removed or replaced while the log was being read; try again")

// reader holds what the files read for one call have in common.
type reader struct {
	*Log
	detail Detail
	values *valueSets
}

func (l *Log) reader(detail Detail) *reader {
	return &reader{Log: l, detail: detail, values: &valueSets{ids: map[string]uint32{}}}
}

// readCommits yields the actions of each file in the order given, reading a
// bounded number ahead. A damaged file yields what it could, with its error.
func (r *reader) readCommits(ctx context.Context, files []logFile) iter.Seq2[*actions, error] {
	type result struct {
		actions *actions
		err     error
	}
	return func(yield func(*actions, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()

		var pending []chan result
		cores := runtime.GOMAXPROCS(0)
		room := int64(cores) * readAheadBytes
		for i, file := range files {
			for i+len(pending) < len(files) && len(pending) < maxRequests && (room > 0 || len(pending) < cores) {
				next, done := files[i+len(pending)], make(chan result, 1)
				pending, room = append(pending, done), room-next.size
				running.Go(func() {
					a, err := r.readJSON(ctx, next)
					done <- result{a, err}
				})
			}
			first := <-pending[0]
			pending, room = pending[1:], room+file.size
			if !yield(first.actions, first.err) {
				return
			}
		}
	}
}

// readJSON reads a commit, a compacted log or a JSON checkpoint. Its actions
// are never nil.
func (r *reader) readJSON(ctx context.Context, file logFile) (found *actions, err error) {
	found = &actions{}
	defer panics.AsError(&err)
	object, err := r.store.Get(ctx, r.url(file.File))
	if errors.Is(err, storage.ErrNotFound) {
		err = errReplaced
	}
	if err != nil {
		return found, fetchError(file.File, err)
	}
	defer func() { _ = object.Close() }()
	if object.ETag != "" && file.ETag != "" && object.ETag != file.ETag {
		return found, fetchError(file.File, errReplaced)
	}
	return r.parseJSON(file.File, object)
}

var lineBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// parseJSON goes on after a bad line, since a later one may hold a protocol
// that explains it.
func (r *reader) parseJSON(name string, body io.Reader) (*actions, error) {
	buffer := lineBuffers.Get().(*[64 << 10]byte)
	defer lineBuffers.Put(buffer)
	lines := bufio.NewScanner(body)
	lines.Buffer(buffer[:], maxLineBytes+len("\r\n"))
	lines.Split(splitLines())

	p := &actionParser{detail: r.detail}
	p.addList, p.removeList = r.newList(r.detail&^Tombstones), r.newList(r.detail&^RowCounts)
	var fault error
	empty := true
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), byteOrderMark))
		if len(line) == 0 || fault != nil && !bytes.Contains(line, []byte(`"protocol"`)) {
			continue
		}
		empty = false
		if err := p.parseLine(line); err != nil && fault == nil {
			fault = fmt.Errorf("line %d: %w", number, err)
		}
	}
	found := p.actions
	found.adds, found.removes = p.addList.finish(), p.removeList.finish()

	limit, overLimit := errors.AsType[*UnsupportedError](fault)
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return &found, unsupported("_delta_log/%s has a line longer than the limit of %d MiB", name, maxLineBytes>>20)
	case err != nil:
		return &found, fetchError(name, err)
	case overLimit:
		return &found, unsupported("_delta_log/%s: %s", name, limit.Reason)
	case fault != nil:
		return &found, &damageError{name, fault}
	case empty:
		return &found, &damageError{name, errors.New("it is empty")}
	}
	return &found, nil
}

// splitLines is bufio.ScanLines, but does not search a long line again each
// time that a little more of it arrives.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

// withRemedy completes the message for a damaged commit.
func withRemedy(err error) error {
	if isDamage(err) {
		return fmt.Errorf("%w; if it is still being copied, try again, "+
			"and otherwise restore it from a backup or an earlier object version", err)
	}
	return err
}
