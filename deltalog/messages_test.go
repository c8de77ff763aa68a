package deltalog_test

import (
	"strings"
	"testing"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

func TestLongTextFromTheLogIsCutInErrors(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	mapped := map[string]string{"delta.columnMapping.mode": "name"}
	for name, d := range map[string]deltatest.Definition{
		"a missing partition column": {Columns: deltatest.Columns("id long"), PartitionBy: []string{long}},
		"a value of the wrong type":  {Columns: deltatest.Columns(long + " date"), PartitionBy: []string{long}},
		"an unknown feature":         {Features: []string{long}},
		"an unmapped column": {
			Columns: deltatest.Columns(long + " long"), Features: []string{"columnMapping"}, Configuration: mapped,
		},
		"an unknown mapping": {
			Features: []string{"columnMapping"}, Configuration: map[string]string{"delta.columnMapping.mode": long},
		},
		"an unknown widening": {Columns: []deltatest.Column{{Name: long, Type: "long", WidenedFrom: long}}},
	} {
		f := create(t, d, deltatest.Add(deltatest.File{Path: long, Values: map[string]string{long: long}}))
		err := f.failure(deltalog.Latest)
		if err == nil || !strings.Contains(err.Error(), long[:50]) || len(err.Error()) > 1000 {
			t.Errorf("%s: got %.1500v", name, err)
		}
	}
}
