// Package probe notices, in one listing, that someone has deleted objects which a sync wrote.
//
// The usual culprit is another engine's VACUUM, which takes the oldest objects first. So the
// state keeps a count of the objects in a range of names, and that range holds the oldest.
package probe

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// page is how many objects one listing returns, and width leaves a window room to grow within it.
	page, width = 1000, 800
	// slack allows for clocks that disagree, and for the time that a run takes to write its objects.
	slack = time.Hour
)

// Window is a range of the objects that an entry has in one folder. If they are few, it holds them all.
type Window struct {
	// Folder is relative to the Delta table. Only the names that end in Suffix count.
	Folder string `json:"folder"`
	Suffix string `json:"suffix"`
	// After and Through bound the paths within the folder. An empty one is no bound.
	After   string `json:"after,omitempty"`
	Through string `json:"through,omitempty"`
	Count   int    `json:"count"`
	// OldestOutside is when the oldest object beyond the bounds was written.
	OldestOutside time.Time `json:"oldestOutside,omitzero"`
}

func (w Window) holds(path string) bool {
	return path > w.After && (w.Through == "" || path <= w.Through) && strings.HasSuffix(path, w.Suffix)
}

func (w Window) isWhole() bool { return w.After == "" && w.Through == "" }

// serves reports whether a window with so many objects, and that oldest one, still shows a VACUUM in one page.
func (w Window) serves(count int, oldest time.Time) bool {
	return count < page && (w.isWhole() || count > 0 && !oldest.After(w.OldestOutside.Add(slack)))
}

// Folder is what a run does to one folder of objects.
type Folder struct {
	// Path and Suffix are those of the folder's window.
	Path, Suffix string
	// Listed holds when each object was written, by path. It is nil unless the run listed the whole folder.
	Listed map[string]time.Time
	// Created, Replaced and Deleted are the paths that the run changes.
	Created, Replaced, Deleted []string
}

// Follow returns the windows as they are once a run has changed the folders.
func Follow(windows []Window, now time.Time, folders ...Folder) []Window {
	windows = slices.Clone(windows)
	for _, f := range folders {
		w := Window{Folder: f.Path, Suffix: f.Suffix}
		if i := slices.IndexFunc(windows, func(w Window) bool { return w.Folder == f.Path }); i >= 0 {
			w = windows[i]
			windows = slices.Delete(windows, i, i+1)
		}
		if f.Listed == nil {
			w.Count += w.count(f.Created) - w.count(f.Deleted)
		} else {
			w.Suffix = f.Suffix
			w = w.fit(f.after(now))
		}
		if w.Count > 0 || !w.isWhole() {
			windows = append(windows, w)
		}
	}
	slices.SortFunc(windows, func(a, b Window) int { return strings.Compare(a.Folder+"/", b.Folder+"/") })
	return windows
}

func (w Window) count(paths []string) (n int) {
	for _, path := range paths {
		if w.holds(path) {
			n++
		}
	}
	return n
}

// after returns when each object was written, once the changes are made.
func (f Folder) after(now time.Time) map[string]time.Time {
	written := maps.Clone(f.Listed)
	for _, path := range f.Deleted {
		delete(written, path)
	}
	for _, path := range slices.Concat(f.Created, f.Replaced) {
		written[path] = now
	}
	maps.DeleteFunc(written, func(path string, _ time.Time) bool { return !strings.HasSuffix(path, f.Suffix) })
	return written
}

// fit counts the objects anew. It keeps bounds that still serve, so that a run with nothing to do writes nothing.
func (w Window) fit(written map[string]time.Time) Window {
	paths := slices.Sorted(maps.Keys(written))
	inside := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !w.holds(path) })
	if w.serves(len(inside), oldestTime(inside, written)) && (w.isWhole() || len(paths) > width) {
		w.Count = len(inside)
		return w
	}
	w = Window{Folder: w.Folder, Suffix: w.Suffix, Count: min(len(paths), width)}
	if len(paths) <= width {
		return w
	}
	oldest := oldestTime(paths, written)
	first := slices.IndexFunc(paths, func(path string) bool { return written[path].Equal(oldest) })
	first = min(first, len(paths)-width)
	if first > 0 {
		w.After = paths[first-1]
	}
	w.Through = paths[first+width-1]
	w.OldestOutside = oldestTime(slices.Concat(paths[:first], paths[first+width:]), written).UTC()
	return w
}

func oldestTime(paths []string, written map[string]time.Time) (oldest time.Time) {
	for i, path := range paths {
		if i == 0 || written[path].Before(oldest) {
			oldest = written[path]
		}
	}
	return oldest
}
