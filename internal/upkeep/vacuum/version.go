package vacuum

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/vector"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// paths gathers the objects behind logical files, each spelled as a deltalog.File.Path.
type paths []string

// add adds a data file and its deletion vector.
func (p *paths) add(t *upkeep.Table, file deltalog.File) error {
	*p = append(*p, file.Path)
	if file.DeletionVector == nil {
		return nil
	}
	url, err := vector.URL(t.Root, file.DeletionVector)
	if err != nil {
		reason := fmt.Sprintf("the deletion vector of %q cannot be located (%v)", file.Path, err)
		return t.Refuse(refusal.DeletionVectors, reason, "vacuum the table with the engine that wrote it")
	}
	if url != "" {
		*p = append(*p, strings.TrimPrefix(url, t.Root+"/"))
	}
	return nil
}

// sampleEvery is how many files of the log each landmark stands for.
const sampleEvery = 100

// version is what one version says about the table's folder.
type version struct {
	live paths
	// recent was removed at or after the cutoff.
	recent paths
	// landmarks is a sample of all paths, expired ones too, by which to split a listing.
	landmarks []string
}

func readVersion(ctx context.Context, t *upkeep.Table, state *deltalog.State, cutoff time.Time) (*version, error) {
	v := &version{}
	seen := 0
	sample := func(path string) {
		seen++
		if seen%sampleEvery == 0 && !deltalog.IsURL(path) {
			v.landmarks = append(v.landmarks, path)
		}
	}
	err := state.Replay(ctx, deltalog.Visitor{
		NoStats: true,
		Add: func(add *deltalog.Add) error {
			sample(add.Path)
			return v.live.add(t, add.File)
		},
		Remove: func(remove *deltalog.Remove) error {
			sample(remove.Path)
			if remove.DeletionTimestamp < cutoff.UnixMilli() {
				return nil
			}
			return v.recent.add(t, remove.File)
		},
	})
	return v, err
}
