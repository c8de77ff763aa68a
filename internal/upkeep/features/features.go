// Package features says which upkeep a table's protocol allows.
package features

import (
	"fmt"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/property"
	"github.com/deltasync/deltasync/sync/plan"
)

// Operation is a kind of upkeep, named as in messages.
type Operation string

// The operations.
const (
	Vacuum     Operation = "vacuum"
	Checkpoint Operation = "checkpoint"
	CleanLog   Operation = "checkpoint --clean-log"
	Optimize   Operation = "optimize"
	Restore    Operation = "restore"
)

const (
	// listingVersion is the writer version that lists its features, and the highest.
	listingVersion = 7
	// maxNamed keeps a refusal short.
	maxNamed = 10
)

// feature is a table feature that upkeep knows the duties of.
type feature struct {
	// impliedFrom is the lowest writer version that has it without listing it, or zero.
	impliedFrom int
	// preview says that it was also released as "name-preview", with the same duties.
	preview bool
	// bars lists the operations that do not fulfil its duties, and because says how.
	bars    []Operation
	because string
}

var keepsIcebergMetadata = feature{
	bars: []Operation{Vacuum, Optimize, Restore}, because: "its Iceberg metadata would not follow",
}

// known has every feature that an operation accepts, or refuses for a reason of its own.
var known = map[string]feature{
	"appendOnly":           {impliedFrom: 2},
	"invariants":           {impliedFrom: 2},
	"checkConstraints":     {impliedFrom: 3},
	"changeDataFeed":       {impliedFrom: 4},
	"generatedColumns":     {impliedFrom: 4},
	"columnMapping":        {impliedFrom: 5},
	"identityColumns":      {impliedFrom: 6},
	"allowColumnDefaults":  {},
	"checkpointProtection": {},
	"deletionVectors":      {},
	"domainMetadata":       {},
	"timestampNtz":         {},
	"v2Checkpoint":         {},
	"vacuumProtocolCheck":  {},
	"inCommitTimestamp":    {preview: true},
	"typeWidening":         {preview: true},
	"variantType":          {preview: true},
	"variantShredding":     {preview: true},
	"collations":           {preview: true},
	"geospatial":           {preview: true},
	"timestampNanos":       {},
	"rowTracking":          {},
	"clustering":           {},
	"icebergCompatV1":      keepsIcebergMetadata,
	"icebergCompatV2":      keepsIcebergMetadata,
	"icebergCompatV3":      keepsIcebergMetadata,

	"icebergWriterCompatV1":       keepsIcebergMetadata,
	"icebergWriterCompatV3":       keepsIcebergMetadata,
	"materializePartitionColumns": {},
	"geospatial-dev":              {},
	// Databricks' preview of clustering had this name.
	"liquid": {},
	// Early writers gave timestampNtz this name.
	"timestampWithoutTimezone": {},
}

func lookUp(name string) (feature, bool) {
	final, isPreview := strings.CutSuffix(name, "-preview")
	f, ok := known[final]
	return f, ok && (f.preview || !isPreview)
}

// Names returns a protocol's reader and writer features, listed or implied, sorted.
func Names(p deltalog.Protocol) []string {
	names := slices.Concat(p.Features(), p.WriterFeatures)
	for name, f := range known {
		if f.impliedFrom > 0 && f.impliedFrom <= p.MinWriterVersion && p.MinWriterVersion < listingVersion {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Has reports whether a protocol has a feature, or its preview.
func Has(p deltalog.Protocol, feature string) bool {
	names := Names(p)
	return slices.Contains(names, feature) || slices.Contains(names, feature+"-preview")
}

// InCommitTimestamps reports whether commits must carry their time.
func InCommitTimestamps(head deltalog.Head) (bool, error) {
	if !Has(head.Protocol, "inCommitTimestamp") {
		return false, nil
	}
	inPreview, err := property.Bool(head, "delta.enableInCommitTimestamps-preview", false)
	if err != nil {
		return false, err
	}
	return property.Bool(head, "delta.enableInCommitTimestamps", inPreview)
}

// Check refuses an operation unless it is known to keep the duties of all of a version's features.
func Check(head deltalog.Head, op Operation) error {
	var reasons []string
	if version := head.Protocol.MinWriterVersion; version < 1 || version > listingVersion {
		reasons = append(reasons, fmt.Sprintf("it needs the unknown writer version %d", version))
	}
	for _, name := range Names(head.Protocol) {
		f, ok := lookUp(name)
		if !ok {
			reasons = append(reasons, fmt.Sprintf("it needs the unknown writer feature %.100q", name))
		} else if slices.Contains(f.bars, op) {
			reasons = append(reasons, fmt.Sprintf("it has the feature %s, and %s", name, f.because))
		}
	}
	const uniForm = "delta.universalFormat.enabledFormats"
	if formats, _ := property.Text(head, uniForm); formats != "" && slices.Contains(keepsIcebergMetadata.bars, op) {
		reasons = append(reasons, fmt.Sprintf("it uses UniForm (%s is %.100q), whose metadata would not follow",
			uniForm, formats))
	}
	if len(reasons) == 0 {
		return nil
	}
	reason := strings.Join(reasons[:min(len(reasons), maxNamed)], "; ")
	remedy := fmt.Sprintf("leave %s to the engine that writes the table", op)
	return &plan.Refusal{Cause: plan.Protocol, Reason: reason, Remedy: remedy, Version: head.Version}
}
