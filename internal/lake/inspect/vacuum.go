package inspect

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/vector"
	"github.com/deltasync/deltasync/storage"
)

const (
	retentionProperty = "delta.deletedFileRetentionDuration"
	defaultRetention  = 7 * 24 * time.Hour
)

// Vacuum is the files in the table's folder that its newest version does not use.
type Vacuum struct {
	RetentionSeconds int64 `json:"retentionSeconds"`
	// Now is what a VACUUM would delete today, and Later what it must still keep.
	Now   Amount `json:"now"`
	Later Amount `json:"later"`
}

// estimateVacuum goes by a listing, as VACUUM does: the log remembers files that
// are long gone, and knows nothing of those that failed writers left.
func estimateVacuum(
	ctx context.Context, store storage.Store, root string, snapshot *deltalog.Snapshot, now time.Time,
) (*Vacuum, error) {
	retention, err := parseRetention(snapshot.Metadata.Configuration[retentionProperty])
	if err != nil {
		return nil, err
	}
	inUse, err := filesInUse(root, snapshot)
	if err != nil {
		return nil, err
	}
	removed := make(map[string]time.Time, len(snapshot.Tombstones))
	for _, tombstone := range snapshot.Tombstones {
		if tombstone.Deleted.After(removed[tombstone.Path]) {
			removed[tombstone.Path] = tombstone.Deleted
		}
	}
	vacuum := &Vacuum{RetentionSeconds: int64(retention / time.Second)}
	cutoff := now.Add(-retention)
	for object, err := range listVisible(ctx, store, root, snapshot.Schema) {
		if err != nil {
			return nil, err
		}
		switch path := strings.TrimPrefix(object.URL, root+"/"); {
		case inUse[path]:
		case object.Modified.Before(cutoff) && removed[path].Before(cutoff):
			vacuum.Now.add(1, object.Size)
		default:
			vacuum.Later.add(1, object.Size)
		}
	}
	return vacuum, nil
}

// listVisible yields the objects that VACUUM looks at. It jumps over the log and
// the manifests, which may be as many as the data files.
func listVisible(
	ctx context.Context, store storage.Store, root string, schema deltalog.Schema,
) iter.Seq2[storage.Info, error] {
	return func(yield func(storage.Info, error) bool) {
		query := storage.Query{Prefix: root + "/"}
	listing:
		for {
			for object, err := range store.List(ctx, query) {
				path := strings.TrimPrefix(object.URL, query.Prefix)
				if err != nil || !vacuumIgnores(path, schema) {
					if !yield(object, err) {
						return
					}
				} else if top, _, ok := strings.Cut(path, "/"); ok && hidden(top, schema) {
					query.After = query.Prefix + top + string('/'+1)
					continue listing
				}
			}
			return
		}
	}
}

// filesInUse returns the paths of the live files and of their deletion vectors.
func filesInUse(root string, snapshot *deltalog.Snapshot) (map[string]bool, error) {
	inUse := map[string]bool{}
	for _, partition := range snapshot.Partitions {
		for _, file := range partition.Files {
			inUse[file.Path] = true
			if file.DeletionVector == nil {
				continue
			}
			url, err := vector.URL(root, file.DeletionVector)
			if err != nil {
				return nil, err
			}
			inUse[strings.TrimPrefix(url, root+"/")] = true
		}
	}
	return inUse, nil
}

// vacuumIgnores reports whether VACUUM passes a path over: a folder marker, the Iceberg
// metadata of UniForm, or anything hidden, which the log and our own folders are.
func vacuumIgnores(path string, schema deltalog.Schema) bool {
	return path == "" || strings.HasSuffix(path, "/") || strings.HasPrefix(path, "metadata/") ||
		slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return hidden(name, schema) })
}

func hidden(name string, schema deltalog.Schema) bool {
	return (strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")) &&
		name != "_change_data" && name != "_delta_index" && !isPartitionFolder(name, schema)
}

func isPartitionFolder(name string, schema deltalog.Schema) bool {
	return slices.ContainsFunc(schema.Partition, func(column deltalog.Field) bool {
		return strings.HasPrefix(name, column.PhysicalName+"=")
	})
}

var intervalUnits = map[string]time.Duration{
	"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute,
	"second": time.Second, "millisecond": time.Millisecond,
	"microsecond": time.Microsecond, "nanosecond": time.Nanosecond,
}

// parseRetention reads an interval such as "interval 1 week" or "2 days 12 hours".
func parseRetention(interval string) (time.Duration, error) {
	if interval == "" {
		return defaultRetention, nil
	}
	unreadable := fmt.Errorf("%s is %q, which is not an interval such as \"interval 7 days\"",
		retentionProperty, interval)
	words := strings.Fields(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(interval)), "interval"))
	if len(words) == 0 || len(words)%2 != 0 {
		return 0, unreadable
	}
	var total float64
	for pair := range slices.Chunk(words, 2) {
		count, err := strconv.ParseFloat(strings.Trim(pair[0], "'"), 64)
		unit, known := intervalUnits[strings.TrimSuffix(pair[1], "s")]
		if valid := err == nil && known && count >= 0; !valid {
			return 0, unreadable
		}
		total += count * float64(unit)
	}
	// People write thousands of years for "never", and a Duration holds 292.
	return time.Duration(min(total, float64(200*365*24*time.Hour))), nil
}
