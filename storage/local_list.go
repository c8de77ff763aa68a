package storage

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var errStopped = errors.New("listing stopped")

// List implements Store. It follows symbolic links, except those that are broken,
// lead back to a folder that it came through, or lead out of an output folder.
func (Local) List(ctx context.Context, query Query) iter.Seq2[Info, error] {
	return listLocal(ctx, query, false)
}

// listLocal yields either the objects or the temporary files.
func listLocal(ctx context.Context, query Query, temps bool) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		_, err := localPath(ctx, query.Prefix)
		if err == nil {
			w := walker{query: query, temps: temps, yield: yield}
			err = w.walk(ctx, query.Prefix[:strings.LastIndexByte(query.Prefix, '/')+1])
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Info{}, err)
		}
	}
}

type walker struct {
	query   Query
	temps   bool
	yield   func(Info, error) bool
	yielded int
}

func (w *walker) walk(ctx context.Context, folderURL string) error {
	urls, err := w.children(folderURL)
	if err != nil {
		return localError("list", folderURL, unlessAbsent(err))
	}
	for _, url := range urls {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch {
		case !strings.HasSuffix(url, "/"):
			err = w.file(url)
		case w.query.Shallow:
			err = w.emit(Info{URL: url})
		default:
			err = w.walk(ctx, url)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// children returns the URLs in a folder that the query reaches. Folders sort with
// their slash, which puts "a.b" before "a/b" as S3 does.
func (w *walker) children(folderURL string) ([]string, error) {
	path := Key(folderURL)
	entries, err := readFolder(path)
	if err != nil {
		return nil, err
	}
	var urls []string
	for _, entry := range entries {
		url := folderURL + entry.Name()
		if !strings.HasPrefix(url, w.query.Prefix) {
			continue
		}
		isFolder, ok := classify(path, entry)
		if isFolder {
			url += "/"
		} else if strings.HasPrefix(entry.Name(), tempPrefix) != w.temps {
			continue
		}
		holdsAfter := isFolder && !w.query.Shallow && strings.HasPrefix(w.query.After, url)
		if ok && (url > w.query.After || holdsAfter) {
			urls = append(urls, url)
		}
	}
	slices.Sort(urls)
	return urls, nil
}

// readFolder is os.ReadDir without the sorting.
func readFolder(path string) ([]fs.DirEntry, error) {
	dir, _, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return dir.ReadDir(-1)
}

func classify(parent string, entry fs.DirEntry) (isFolder, listed bool) {
	if entry.IsDir() || entry.Type().IsRegular() {
		return entry.IsDir(), true
	}
	target, err := os.Stat(filepath.Join(parent, entry.Name()))
	if err != nil {
		// What cannot be looked at is not known to be absent: let the listing fail on it.
		return false, errors.Is(err, fs.ErrPermission)
	}
	if !target.IsDir() {
		return false, target.Mode().IsRegular()
	}
	if inOutputFolder(parent) {
		return true, false // What is listed there may be deleted, and this is not ours.
	}
	for path := filepath.Clean(parent); ; path = filepath.Dir(path) {
		if ancestor, err := os.Stat(path); err == nil && os.SameFile(ancestor, target) {
			return true, false
		}
		if path == filepath.Dir(path) {
			return true, true
		}
	}
}

func (w *walker) file(url string) error {
	state, err := statFile(Key(url))
	if err != nil || !state.regular {
		return localError("list", url, unlessAbsent(err))
	}
	return w.emit(state.info(url))
}

func (w *walker) emit(info Info) error {
	w.yielded++
	more := w.yield(info, nil)
	if !more || w.yielded == w.query.Limit {
		return errStopped
	}
	return nil
}
