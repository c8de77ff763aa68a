package manifest

import (
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
)

// appendBody appends the manifest that lists files: their URLs, sorted, one a
// line. It sorts files in place, and otherwise allocates only for paths outside
// the table, because a full run calls it for every file of the table.
func appendBody(body []byte, table string, files []deltalog.File) []byte {
	prefix := table + "/"
	if slices.ContainsFunc(files, isOutside) {
		files, prefix = slices.Clone(files), ""
		for i := range files {
			files[i].Path = deltalog.URL(table, files[i].Path)
		}
	}
	sortByPath(files)
	size := 0
	for i := range files {
		size += len(prefix) + len(files[i].Path) + 1
	}
	body = slices.Grow(body, size)
	for i := range files {
		body = append(body, prefix...)
		body = append(body, files[i].Path...)
		body = append(body, '\n')
	}
	return body
}

func sortByPath(files []deltalog.File) {
	slices.SortFunc(files, func(a, b deltalog.File) int { return strings.Compare(a.Path, b.Path) })
}

func isOutside(f deltalog.File) bool { return deltalog.IsURL(f.Path) }

// parse returns the paths that a manifest lists, in the form of deltalog.File.Path.
func parse(table, body string) (paths []string, malformed int) {
	paths = slices.Grow([]string(nil), strings.Count(body, "\n"))
	prefix := table + "/"
	for line := range strings.Lines(body) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if path, inside := strings.CutPrefix(line, prefix); inside || deltalog.IsURL(line) {
			paths = append(paths, path)
		} else {
			malformed++
		}
	}
	return paths, malformed
}

// Compare counts the files that the manifest lacks, and the lines that it has
// beyond them. A file that is listed twice would be read twice, so it counts.
// It sorts files in place.
func (m *Manifest) Compare(files []deltalog.File) (missing, extra int) {
	sortByPath(files)
	listed := m.Paths
	if !slices.IsSorted(listed) {
		listed = slices.Sorted(slices.Values(listed))
	}
	for i, file := range files {
		if i > 0 && file.Path == files[i-1].Path {
			continue
		}
		for len(listed) > 0 && listed[0] < file.Path {
			listed = listed[1:]
			extra++
		}
		if len(listed) > 0 && listed[0] == file.Path {
			listed = listed[1:]
		} else {
			missing++
		}
	}
	return missing, extra + len(listed) + m.malformed
}
