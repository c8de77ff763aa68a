package restore

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/property"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync/plan"
)

const (
	leaveIt     = "choose a later version, or leave the restore to the engine that writes the table"
	maxColumnID = "delta.columnMapping.maxColumnId"
)

// logProperties start the properties that describe the log, which a restore does not rewind.
var logProperties = []string{
	"delta.enableInCommitTimestamps", "delta.inCommitTimestampEnablement",
	"delta.requireCheckpointProtectionBeforeVersion",
}

// marks has what shows in the metadata if a feature of the old writer versions is in use.
// An upgrade of the protocol may leave out those that are not.
var marks = map[string]string{
	"appendOnly": "delta.appendOnly", "invariants": "delta.invariants", "checkConstraints": "delta.constraints.",
	"changeDataFeed": "delta.enableChangeDataFeed", "generatedColumns": "delta.generationExpression",
	"columnMapping": "delta.columnMapping.", "identityColumns": "delta.identity.",
}

// planDefinition brings back the target's metadata and clustering. The protocol and transactions stay.
func (r *restoring) planDefinition() error {
	if err := r.checkCompatible(); err != nil {
		return err
	}
	now, m := r.State.MetadataAction, r.target.MetadataAction
	var err error
	m.Configuration, err = r.properties()
	if err != nil {
		return err
	}
	m.SchemaString, err = keepHighWaterMarks(m.SchemaString, now.SchemaString)
	if err != nil {
		return fmt.Errorf("the schema of version %d: %w", r.target.Version, err)
	}
	r.changes = differences(now.Metadata, m.Metadata)
	if len(r.changes) > 0 {
		r.change.Metadata = &m
	}
	r.planClustering()
	return nil
}

func (r *restoring) checkCompatible() error {
	now, then := r.State, r.target
	refuse := func(cause plan.Cause, what string) error {
		return r.Refuse(cause, fmt.Sprintf("version %d %s", then.Version, what), leaveIt)
	}
	samePlace := func(a, b deltalog.Field) bool { return a.PhysicalName == b.PhysicalName }
	switch {
	case now.Metadata.ID != then.Metadata.ID:
		return refuse(plan.Schema, "is of another table, which has since been replaced")
	case now.Schema.Mapping != then.Schema.Mapping:
		what := fmt.Sprintf("has the column mapping mode %s, which is now %s", then.Schema.Mapping, now.Schema.Mapping)
		return refuse(plan.ColumnMapping, what)
	case !slices.EqualFunc(now.Schema.Partition, then.Schema.Partition, samePlace):
		return refuse(plan.Schema, "is partitioned in another way")
	}
	for _, name := range features.Names(then.Protocol) {
		if !features.Has(now.Protocol, strings.TrimSuffix(name, "-preview")) && mayUse(then.Metadata, name) {
			return refuse(plan.Protocol, fmt.Sprintf("has the feature %s, which has since been dropped", name))
		}
	}
	return nil
}

func mayUse(m deltalog.Metadata, feature string) bool {
	mark, known := marks[feature]
	if !known || strings.Contains(m.SchemaString, mark) {
		return true
	}
	for key, value := range m.Configuration {
		if hasPrefixFold(key, mark) && !strings.EqualFold(value, "false") && !strings.EqualFold(value, "none") {
			return true
		}
	}
	return false
}

func hasPrefixFold(s, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(s), strings.ToLower(prefix))
}

func (r *restoring) properties() (map[string]string, error) {
	describesLog := func(key, _ string) bool {
		return slices.ContainsFunc(logProperties, func(prefix string) bool { return hasPrefixFold(key, prefix) })
	}
	properties := map[string]string{}
	maps.Copy(properties, r.target.Metadata.Configuration)
	maps.DeleteFunc(properties, describesLog)
	for key, value := range r.State.Metadata.Configuration {
		if describesLog(key, value) {
			properties[key] = value
		}
	}
	// An id that was given out again would read another column's values.
	idNow, nowErr := property.Int(r.State.Head, maxColumnID, 0)
	idThen, thenErr := property.Int(r.target.Head, maxColumnID, 0)
	if idNow > idThen {
		properties[maxColumnID] = strconv.FormatInt(idNow, 10)
	}
	return properties, cmp.Or(nowErr, thenErr)
}

func differences(from, to deltalog.Metadata) (changes []string) {
	if !sameJSON(from.SchemaString, to.SchemaString) {
		changes = append(changes, "the schema changes")
	}
	if from.Name != to.Name || from.Description != to.Description {
		changes = append(changes, "the name or the description changes")
	}
	all := map[string]string{}
	maps.Copy(all, from.Configuration)
	maps.Copy(all, to.Configuration)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		before, had := from.Configuration[key]
		after, has := to.Configuration[key]
		switch {
		case !has:
			changes = append(changes, fmt.Sprintf("%.100q, now %.100q, is unset", key, before))
		case !had:
			changes = append(changes, fmt.Sprintf("%.100q is set to %.100q", key, after))
		case before != after:
			changes = append(changes, fmt.Sprintf("%.100q goes from %.100q to %.100q", key, before, after))
		}
	}
	return changes
}

// planClustering follows the schema, since the clustering columns may be gone from it.
func (r *restoring) planClustering() {
	for _, name := range []string{features.ClusteringDomain, features.PreviewClusteringDomain} {
		now, then := clusteringOf(r.State, name), clusteringOf(r.target, name)
		if now != then {
			r.change.Domains = append(r.change.Domains, deltalog.Domain{Name: name, Configuration: then})
		}
	}
	if len(r.change.Domains) > 0 {
		r.changes = append(r.changes, "the clustering columns change")
	}
}

func clusteringOf(state *deltalog.State, domain string) string {
	configuration, _ := features.Domain(state, domain)
	return cmp.Or(configuration, fmt.Sprintf(`{"clusteringColumns":[],"domainName":%q}`, domain))
}
