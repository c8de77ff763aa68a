package worker

import (
	"strings"
	"testing"
)

func TestAnArchivedFileStopsNoStepOfUpkeep(t *testing.T) {
	s := newStack(t, map[string]string{
		"Bucket": "lake", "Database": "db", "ConfigUrl": "s3://ops/c.yaml", "UpkeepSchedule": "rate(1 day)",
	})
	d := deploy(t, s.environment())
	d.S3.Put("s3://ops/c.yaml", []byte(`
rules:
  - match: s3://lake/t
    upkeep: {optimize: true, checkpoint: true, vacuum: true}`))
	d.smallFiles(t, "t")
	d.deliver(t, s.input("SweepRule"))
	for _, url := range d.S3.URLs("s3://lake/t/") {
		if strings.HasSuffix(url, ".again.parquet") {
			d.S3.Archive(url)
		}
	}

	d.becomeUpkeep(s)
	d.deliver(t, s.input("UpkeepRule"))

	expect(t, "outcomes", d.outcomes(t), "unchanged ", "done ", "done ")
	if output := d.output.String(); !strings.Contains(output, ".again.parquet") || !strings.Contains(output, "archived") {
		t.Errorf("the log does not name the file:\n%s", output)
	}
}
