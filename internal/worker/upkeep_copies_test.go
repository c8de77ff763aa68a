package worker

import (
	"strings"
	"testing"
)

func TestARuleMergesCopiesWithNoMoreRightsThanASync(t *testing.T) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Prefix": "a/", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
	})
	d := deploy(t, s.environment())
	d.S3.Put("s3://ops/c.yaml", []byte("rules: {match: s3://lake/a, upkeep: {optimize: copies}}"))
	d.smallFiles(t, "a/events")
	d.deliver(t, s.input("SweepRule"))

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))
	for _, r := range d.Requests() {
		checkRequest(t, s.roleOf("UpkeepFunction"), r)
		if r.Service == "s3" && !s.role().allows(r.Action, resources(r)...) {
			t.Errorf("a sync may not %v", r)
		}
	}
	d.deliver(t, s.input("UpkeepRule"))

	log := d.output.String()
	expectDocumented(t, log)
	for _, want := range []string{`"copies":true`, `"filesBefore":5`, `"filesAfter":3`} {
		if !strings.Contains(log, want) {
			t.Errorf("the log lacks %s:\n%s", want, log)
		}
	}
	expect(t, "outcomes", d.outcomes(t), "done ", "unchanged ")
}
