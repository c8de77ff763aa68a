package features

import (
	"slices"

	"github.com/deltasync/deltasync/deltalog"
)

// The domains that hold a table's clustering columns.
const (
	ClusteringDomain = "delta.clustering"
	// PreviewClusteringDomain goes with the feature liquid.
	PreviewClusteringDomain = "delta.liquid"
)

// Domain returns the configuration of a version's domain, if it has one.
func Domain(state *deltalog.State, name string) (configuration string, ok bool) {
	i := slices.IndexFunc(state.Domains, func(d deltalog.Domain) bool { return d.Name == name })
	if i < 0 {
		return "", false
	}
	return state.Domains[i].Configuration, true
}
