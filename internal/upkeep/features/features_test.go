package features_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/sync/plan"
)

type operations = []features.Operation

var all = operations{features.Vacuum, features.Checkpoint, features.CleanLog, features.Optimize, features.Restore}

func with(names ...string) deltalog.Head {
	return deltalog.Head{Protocol: deltalog.Protocol{MinReaderVersion: 1, MinWriterVersion: 7, WriterFeatures: names}}
}

// refused returns the operations that are refused, which they must be by name.
func refused(t *testing.T, head deltalog.Head, name string) (ops operations) {
	t.Helper()
	for _, op := range all {
		err := features.Check(head, op)
		if err == nil {
			continue
		}
		r, ok := errors.AsType[*plan.Refusal](err)
		if !ok || r.Cause != plan.Protocol || !strings.Contains(r.Reason, name) ||
			!strings.Contains(r.Remedy, string(op)) {
			t.Errorf("%s: got %v, want a refusal that names %s", op, err, name)
		}
		ops = append(ops, op)
	}
	return ops
}

func TestWhatEachFeatureBars(t *testing.T) {
	want := map[string]operations{}
	for name := range strings.FieldsSeq(`icebergCompatV1 icebergCompatV2 icebergCompatV3
		icebergWriterCompatV1 icebergWriterCompatV3`) {
		want[name] = operations{features.Vacuum, features.Optimize, features.Restore}
	}
	for name := range strings.FieldsSeq(`appendOnly invariants checkConstraints generatedColumns allowColumnDefaults
		timestampNtz changeDataFeed identityColumns columnMapping deletionVectors domainMetadata v2Checkpoint
		inCommitTimestamp inCommitTimestamp-preview vacuumProtocolCheck checkpointProtection typeWidening
		typeWidening-preview variantType variantType-preview variantShredding variantShredding-preview collations
		collations-preview materializePartitionColumns geospatial geospatial-dev timestampNanos
		rowTracking clustering timestampWithoutTimezone`) {
		want[name] = nil
	}
	for name := range strings.FieldsSeq(`catalogManaged coordinatedCommits-preview
		deletionVectors-preview AppendOnly ofTomorrow`) {
		want[name] = all
	}
	for name, ops := range want {
		if diff := cmp.Diff(ops, refused(t, with("appendOnly", name), name)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatElseBarsUpkeep(t *testing.T) {
	tooNew, readersOnly, uniForm := with(), with(), with()
	tooNew.Protocol.MinWriterVersion = 8
	readersOnly.Protocol.ReaderFeatures = []string{"ofTomorrow"}
	uniForm.Metadata.Configuration = map[string]string{"delta.universalFormat.enabledFormats": "hudi"}
	got := []operations{
		refused(t, tooNew, "writer version 8"), refused(t, readersOnly, "ofTomorrow"), refused(t, uniForm, "UniForm"),
		refused(t, with("liquid"), "liquid"),
	}
	want := []operations{all, all, {features.Vacuum, features.Optimize, features.Restore}, nil}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOldWriterVersionsImplyFeatures(t *testing.T) {
	brings := [][]string{
		1: nil, 2: {"appendOnly", "invariants"}, 3: {"checkConstraints"}, 4: {"changeDataFeed", "generatedColumns"},
		5: {"columnMapping"}, 6: {"identityColumns"},
	}
	for version := 1; version < len(brings); version++ {
		want := slices.Sorted(slices.Values(slices.Concat(brings[:version+1]...)))
		got := features.Names(deltalog.Protocol{MinReaderVersion: 1, MinWriterVersion: version})
		if !slices.Equal(got, want) {
			t.Errorf("version %d has %v, want %v", version, got, want)
		}
	}
	if got := features.Names(with().Protocol); len(got) > 0 {
		t.Errorf("version 7 implies %v", got)
	}
}

func TestInCommitTimestampsNeedTheFeatureAndTheProperty(t *testing.T) {
	for _, c := range []struct {
		feature, property, value string
		want                     bool
	}{
		{"inCommitTimestamp", "delta.enableInCommitTimestamps", "TRUE", true},
		{"inCommitTimestamp-preview", "delta.enableInCommitTimestamps-preview", "true", true},
		{"inCommitTimestamp", "delta.enableInCommitTimestamps", "false", false},
		{"inCommitTimestamp", "other", "true", false},
		{"appendOnly", "delta.enableInCommitTimestamps", "true", false},
	} {
		head := with(c.feature)
		head.Metadata.Configuration = map[string]string{c.property: c.value}
		if got, err := features.InCommitTimestamps(head); got != c.want || err != nil {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
