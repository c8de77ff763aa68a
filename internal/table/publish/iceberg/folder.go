package iceberg

import (
	"context"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/storage"
)

// Paths within an entry's folder. Engines may delete all of the table's location, so
// that is a folder of its own, which holds neither the state nor a copy.
const (
	locationPath   = "iceberg"
	metadataFolder = locationPath + "/metadata/"
	deletesFolder  = locationPath + "/deletes/"
	// hintPath names the current metadata file, for readers that have no catalog.
	hintPath = metadataFolder + "version-hint.text"

	metadataSuffix = ".metadata.json"
	pageSuffix     = ".journal.gz"
)

// folder is an entry's folder. Its objects are remembered by their paths in it.
type folder struct{ entry entry.Entry }

func folderOf(e entry.Entry) folder { return folder{e} }

func (f folder) url(path string) string { return f.entry.Folder() + "/" + path }

func (f folder) path(url string) string { return strings.TrimPrefix(url, f.url("")) }

func (f folder) location() string { return f.url(locationPath) }

func (f folder) holds(url string) bool { return strings.HasPrefix(url, f.location()+"/") }

// copyPath returns a copy's path within the Delta table, and false for any other object.
func (f folder) copyPath(path string) (string, bool) {
	url := f.url(path)
	return f.entry.Relative(url), strings.HasPrefix(url, f.entry.Copies()+"/")
}

// list returns the objects in the table's location, by path.
func (f folder) list(ctx context.Context, store storage.Store) (map[string]storage.Info, error) {
	objects := map[string]storage.Info{}
	for object, err := range store.List(ctx, storage.Query{Prefix: f.location() + "/"}) {
		if err != nil {
			return nil, err
		}
		objects[f.path(object.URL)] = object
	}
	return objects, nil
}

// isOurs is false for rows that an engine wrote, which are never deleted.
func isOurs(path string) bool {
	return strings.HasPrefix(path, metadataFolder) || strings.HasPrefix(path, deletesFolder)
}

// listOf returns the URL of the manifest list that was written with a metadata file, and has its ledger.
func listOf(metadata string) string { return strings.TrimSuffix(metadata, metadataSuffix) + ".avro" }

// hintOf returns the content of the hint that names a metadata file.
func hintOf(metadata string) string { return strings.TrimSuffix(path.Base(metadata), metadataSuffix) }

// generationName matches the start of a name that a generation gave, and captures its number.
var generationName = regexp.MustCompile(`^(\d{5,9})-[0-9a-f]{16}[-.]`)

// generationOf returns the number of the generation that wrote an object, or -1.
func generationOf(object string) int64 {
	match := generationName.FindStringSubmatch(path.Base(object))
	if match == nil {
		return -1
	}
	number, _ := strconv.ParseInt(match[1], 10, 64) // They are digits.
	return number
}

// numberOf returns the number that a metadata file's name starts with, or -1.
func numberOf(metadata string) int64 {
	digits, _, _ := strings.Cut(path.Base(metadata), "-")
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || !strings.HasSuffix(metadata, metadataSuffix) {
		return -1
	}
	return int64(number)
}
