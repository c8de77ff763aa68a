package optimize_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestPreviewClusteringSortsWhatDatabricksHasNot(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	tb := newTrackedTable(t, map[string]string{"delta.dataSkippingNumIndexedCols": "0"})
	tb.commit(`{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["columnMapping"],`+
		`"writerFeatures":["columnMapping","rowTracking","domainMetadata","liquid"]}}`,
		fmt.Sprintf(`{"domainMetadata":{"domain":"delta.liquid","removed":false,"configuration":%q}}`,
			`{"clusteringColumns":[{"physicalName":["id"]}]}`))
	for range 3 {
		tb.insert(r)
	}
	live := tb.live()
	tb.commit(strings.Replace(addLine(live[0]), `"size"`, `"tags":{"ZCUBE_ID":"theirs"},"size"`, 1))
	want := tb.rows()

	got := tb.optimize(stopped)

	if !slices.Equal(got.Removed.Paths, []string{live[1].Path, live[2].Path}) || !maps.Equal(want, tb.rows()) {
		t.Errorf("got %+v", got)
	}
	for _, a := range tb.live() {
		by, _ := a.Tags.Get("deltasync.sortedBy")
		_, isInCube := a.Tags.Get("ZCUBE_ID")
		if a.Path != live[0].Path && (by != `["id"]` || isInCube || !strings.Contains(a.Stats, `"minValues":{"id":`)) {
			t.Errorf("the new file is %+v", a)
		}
	}
	tb.mustBeSettled(stopped)
}
