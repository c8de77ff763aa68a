// Package deltatest writes Delta logs for tests, and keeps a simple model of
// the live files at each version to hold readers against. It writes no data files.
package deltatest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/storage"
)

// T is the part of testing.TB and rapid.T that a Table uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Table is a log being written. A failed write ends the test. It is not safe
// for concurrent use.
type Table struct {
	Root string

	t     T
	store storage.Store
	// states holds the table after each commit.
	states []state
}

type state struct {
	definition    Definition
	live, removed map[string]File
}

// Create writes version 0, with any further actions.
func Create(t T, store storage.Store, root string, d Definition, actions ...Action) *Table {
	t.Helper()
	table := &Table{Root: root, t: t, store: store}
	table.Commit(append([]Action{Redefine(d)}, actions...)...)
	return table
}

// Version is the newest version.
func (t *Table) Version() int64 { return int64(len(t.states)) - 1 }

// Definition returns the table's definition at a version.
func (t *Table) Definition(version int64) Definition { return t.states[version].definition.clone() }

// Live returns the live files at a version, sorted by path.
func (t *Table) Live(version int64) []File { return sorted(t.states[version].live) }

// Removed returns the files that were removed up to a version and not added again.
func (t *Table) Removed(version int64) []File { return sorted(t.states[version].removed) }

func sorted(files map[string]File) []File {
	return slices.SortedFunc(maps.Values(files), func(a, b File) int { return cmp.Compare(a.key(), b.key()) })
}

// URL locates a file of the log.
func (t *Table) URL(name string) string { return t.Root + "/_delta_log/" + name }

// CommitURL locates a version's commit.
func (t *Table) CommitURL(version int64) string { return t.URL(fmt.Sprintf("%020d.json", version)) }

// Commit writes the next version and returns its number.
func (t *Table) Commit(actions ...Action) int64 {
	t.t.Helper()
	next := state{live: map[string]File{}, removed: map[string]File{}}
	if n := len(t.states); n > 0 {
		last := t.states[n-1]
		next = state{last.definition, maps.Clone(last.live), maps.Clone(last.removed)}
	}
	var lines []string
	for _, a := range actions {
		switch a.kind {
		case redefine:
			id := cmp.Or(a.definition.ID, next.definition.ID, "00000000-0000-4000-8000-000000000001")
			next.definition = a.definition.clone()
			next.definition.ID = id
			lines = append(lines, encode(next.definition.rows())...)
		case remove:
			delete(next.live, a.file.key())
			next.removed[a.file.key()] = a.file
			lines = append(lines, a.line)
		default:
			lines = append(lines, a.line)
		}
	}
	for _, a := range actions {
		if a.kind == add {
			delete(next.removed, a.file.key())
			next.live[a.file.key()] = a.file
		}
	}
	t.states = append(t.states, next)
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"commitInfo"`) }) {
		info := fmt.Sprintf(`{"commitInfo":{"operation":"WRITE","txnId":"%x-%d"}}`, next.definition.ID, t.Version())
		lines = slices.Insert(lines, 0, info)
	}
	t.putLines(t.CommitURL(t.Version()), lines)
	return t.Version()
}

// Compact writes a compacted log for a range of versions, and returns its URL.
func (t *Table) Compact(first, last int64) string {
	t.t.Helper()
	after := t.states[last]
	rows := after.definition.rows()
	for _, f := range sorted(after.live) {
		if t.touched(f, first, last) {
			rows = append(rows, f.addRow())
		}
	}
	for _, f := range sorted(after.removed) {
		if t.touched(f, first, last) {
			rows = append(rows, f.removeRow())
		}
	}
	url := t.URL(fmt.Sprintf("%020d.%020d.compacted.json", first, last))
	t.putLines(url, encode(rows))
	return url
}

// touched reports whether a file's state changed in a range of versions.
func (t *Table) touched(f File, first, last int64) bool {
	if first == 0 {
		return true
	}
	before := t.states[first-1]
	return slices.ContainsFunc(t.states[first:last+1], func(s state) bool {
		return !reflect.DeepEqual(s.live[f.key()], before.live[f.key()]) || s.removed[f.key()].Path != before.removed[f.key()].Path
	})
}

// CleanUp deletes the log's files of versions before the given one, at which
// there should be a checkpoint.
func (t *Table) CleanUp(before int64) {
	t.t.Helper()
	t.deleteIf(func(url string) bool { return url < t.URL(fmt.Sprintf("%020d", before)) })
}

// Destroy deletes the whole log, so that another table can be created here.
// Give that one another ID.
func (t *Table) Destroy() {
	t.t.Helper()
	t.deleteIf(func(string) bool { return true })
}

// Delete deletes objects by URL.
func (t *Table) Delete(urls ...string) {
	t.t.Helper()
	objects := make([]storage.Info, len(urls))
	for i, url := range urls {
		objects[i].URL = url
	}
	t.check(t.store.Delete(context.Background(), objects))
}

func (t *Table) deleteIf(matches func(url string) bool) {
	t.t.Helper()
	var doomed []storage.Info
	for info, err := range t.store.List(context.Background(), storage.Query{Prefix: t.URL("")}) {
		t.check(err)
		if matches(info.URL) {
			doomed = append(doomed, storage.Info{URL: info.URL})
		}
	}
	t.check(t.store.Delete(context.Background(), doomed))
}

// Put writes any object.
func (t *Table) Put(url string, body []byte) {
	t.t.Helper()
	_, err := t.store.Put(context.Background(), url, body, storage.PutOptions{})
	t.check(err)
}

// Get reads any object.
func (t *Table) Get(url string) []byte {
	t.t.Helper()
	body, _, err := storage.ReadAll(context.Background(), t.store, url)
	t.check(err)
	return body
}

func (t *Table) putLines(url string, lines []string) {
	t.t.Helper()
	t.Put(url, []byte(strings.Join(lines, "\n")+"\n"))
}

func (t *Table) check(err error) {
	t.t.Helper()
	if err != nil {
		t.t.Fatalf("write the log of %s: %v", t.Root, err)
	}
}
