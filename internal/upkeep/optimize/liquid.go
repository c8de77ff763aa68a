package optimize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync/plan"
)

// These are Spark's names. A cube is the files that it takes to be clustered together.
const (
	liquidProvider = "liquid"
	cubeTag        = "ZCUBE_ID"
	cubeKeysTag    = "ZCUBE_ZORDER_BY"
)

// clusterings has the forms that a table's own order takes. The first that a table has holds.
var clusterings = []struct {
	feature, domain string
	// columns is where the domain's configuration has the keys.
	columns string
	marking func([]key) marking
}{
	{"clustering", features.ClusteringDomain, "clusteringColumns", newLiquid},
	{"liquid", features.PreviewClusteringDomain, "clusteringColumns.#.physicalName", newPreviewLiquid},
}

// clusteringOf returns nil for a table that is not clustered, or no longer.
func clusteringOf(t *upkeep.Table) (*order, error) {
	for _, form := range clusterings {
		configuration, ok := features.Domain(t.State, form.domain)
		if !ok || !features.Has(t.State.Protocol, form.feature) {
			continue
		}
		keys, err := parseClustering(t.State.Schema, configuration, form.columns)
		if err != nil {
			return nil, t.Refuse(plan.Schema, "its clustering columns cannot be used: "+err.Error(),
				"set them again with ALTER TABLE and CLUSTER BY")
		}
		if len(keys) == 0 {
			break
		}
		return &order{keys: keys, marking: form.marking(keys)}, nil
	}
	return nil, nil
}

func parseClustering(schema deltalog.Schema, configuration, path string) ([]key, error) {
	columns := gjson.Get(configuration, path).Array()
	if !gjson.Valid(configuration) || len(columns) > parquet.MaxSortKeys {
		return nil, fmt.Errorf("they are %.100q", configuration)
	}
	names := make([][]string, len(columns))
	for i, column := range columns {
		// Spark writes each as a path. The protocol's example has bare names, which Array makes paths of.
		for _, part := range column.Array() {
			names[i] = append(names[i], part.String())
		}
	}
	return findKeys(schema, names, physicalName)
}

// liquid marks files as Spark does. New files join the largest cube, since Spark would cluster two cubes again.
type liquid struct {
	names     []string
	cube      string
	cubeBytes map[string]int64
}

func newLiquid(keys []key) marking {
	names := spellKeys(keys, logicalName)
	// The first cube is named after its keys, so that runs which start it side by side make one.
	first := uuid.NewSHA1(uuid.Nil, []byte(jsonList(names))).String()
	return &liquid{names: names, cube: first, cubeBytes: map[string]int64{}}
}

// stateOf follows Spark in leaving files as they are when the table's keys change.
func (l *liquid) stateOf(a *deltalog.Add) (sortState, string) {
	cube, _ := a.Tags.Get(cubeTag)
	by, _ := a.Tags.Get(cubeKeysTag)
	var names []string
	switch {
	case l.permits(a) != nil:
		return sortedOtherwise, ""
	case a.ClusteringProvider == "" || cube == "" || json.Unmarshal([]byte(by), &names) != nil:
		return unsorted, ""
	case !slices.Equal(names, l.names):
		return sortedOtherwise, ""
	}
	piece, _ := a.Tags.Get(pieceTag)
	return sorted, cmp.Or(piece, cube)
}

func (l *liquid) note(a *deltalog.Add) {
	cube, _ := a.Tags.Get(cubeTag)
	l.cubeBytes[cube] += a.Size
	if l.cubeBytes[cube] > l.cubeBytes[l.cube] {
		l.cube = cube
	}
}

func (l *liquid) mark(a *deltalog.Add) {
	a.ClusteringProvider = liquidProvider
	a.Tags = append(a.Tags,
		deltalog.Pair{Key: cubeTag, Value: l.cube}, deltalog.Pair{Key: cubeKeysTag, Value: jsonList(l.names)})
}

func (*liquid) permits(a *deltalog.Add) error {
	if a.ClusteringProvider != "" && a.ClusteringProvider != liquidProvider {
		return parquet.Unsupported("%.100q has clustered it, and no other may do so again", a.ClusteringProvider)
	}
	return nil
}

func (l *liquid) parameters() map[string]string {
	return map[string]string{"zOrderBy": "[]", "clusterBy": jsonList(l.names)}
}

// previewLiquid is for Databricks' preview of clustering, whose marks are not published. So the files that have
// them stay, and new ones get ours. To Databricks those are unclustered, like any that a writer appends.
type previewLiquid struct{ zOrder }

func newPreviewLiquid(keys []key) marking { return previewLiquid{newZOrder(keys)} }

func (p previewLiquid) stateOf(a *deltalog.Add) (sortState, string) {
	if p.permits(a) != nil {
		return sortedOtherwise, ""
	}
	return p.zOrder.stateOf(a)
}

func (previewLiquid) permits(a *deltalog.Add) error {
	if cube, _ := a.Tags.Get(cubeTag); cube != "" || a.ClusteringProvider != "" {
		return parquet.Unsupported("Databricks has clustered it, and no other may do so again")
	}
	return nil
}

func (p previewLiquid) parameters() map[string]string {
	return map[string]string{"zOrderBy": "[]", "clusterBy": p.logical}
}
