package symlink

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/storage"
)

// maxValueBytes is Glue's limit on a partition value.
const maxValueBytes = 1024

// checkPartitions refuses partitions whose values or paths cannot be published, and warns of files in other buckets.
func checkPartitions(ctx context.Context, e entry.Entry, head deltalog.Head, partitions []partition) ([]string, error) {
	elsewhere := make([]string, len(partitions))
	refusals := make([]error, len(partitions))
	err := pace.Parallel(ctx, len(partitions), runtime.GOMAXPROCS(0), func(i int) error {
		elsewhere[i], refusals[i] = checkPartition(e, head, partitions[i])
		return nil // The refusal to report is the first in path order, not in time.
	})
	if err := cmp.Or(err, cmp.Or(refusals...)); err != nil {
		return nil, err
	}
	first := cmp.Or(elsewhere...)
	if first == "" {
		return nil, nil
	}
	const warning = "data files such as %q lie outside the table's bucket; Redshift Spectrum needs them all in one bucket"
	return []string{fmt.Sprintf(warning, first)}, nil
}

// checkPartition also returns the first of the partition's files that lies in another bucket, if any.
func checkPartition(e entry.Entry, head deltalog.Head, p partition) (elsewhere string, _ error) {
	if problem := valueProblem(e, p); problem != "" {
		return "", refusal.CannotList(head, problem).Because(firstPath(p.files))
	}
	bucket := strings.TrimSuffix(strings.TrimSuffix(e.Root, storage.Key(e.Root)), "/") + "/"
	for i := range p.files {
		path := p.files[i].Path
		if strings.IndexByte(path, '\n') >= 0 || strings.IndexByte(path, '\r') >= 0 {
			reason := fmt.Sprintf("a manifest cannot list %q, whose path has a line break", path)
			return "", refusal.CannotList(head, reason).Because(path)
		}
		if deltalog.IsURL(path) && !strings.HasPrefix(path, bucket) {
			elsewhere = min(cmp.Or(elsewhere, path), path)
		}
	}
	return elsewhere, nil
}

// valueProblem says why a partition's values cannot be published, if they cannot.
func valueProblem(e entry.Entry, p partition) string {
	for _, value := range p.values {
		switch {
		case value == `\N`:
			return fmt.Sprintf(`engines would read the value \N of partition %s as NULL`, p.name)
		case !utf8.ValidString(value):
			return fmt.Sprintf("partition %q has a value that is not UTF-8", p.name)
		case len(value) > maxValueBytes:
			return fmt.Sprintf("partition %.60s... has a value longer than the %d bytes that Glue takes",
				p.name, maxValueBytes)
		}
	}
	if !entry.Fits(e.Manifests(), p.path) {
		return fmt.Sprintf("the path of the manifest of partition %.60s... is too long to store", p.name)
	}
	return ""
}

func firstPath(files []deltalog.File) string {
	if len(files) == 0 {
		return ""
	}
	return slices.MinFunc(files, func(a, b deltalog.File) int { return strings.Compare(a.Path, b.Path) }).Path
}
