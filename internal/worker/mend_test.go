package worker

import "testing"

func TestASweepMendsTheDriftThatItsCheckFinds(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake", "Database": "db"})
	d := deploy(t, s.environment())
	d.load(t, "orders", "orders")
	d.deliver(t, s.input("SweepRule"))
	partitions := d.Glue.Partitions("db", "orders")
	d.Glue.DropPartition("db", "orders", partitions[0].Values...)

	d.ResetRequests()
	d.deliver(t, `{"deltasync":"check","url":"s3://lake"}`)
	expect(t, "a check alone", measured(t, d.output.String(), "check"), "HealthyTables=0", "UnhealthyTables=1", "TablesDrifted=1")
	expect(t, "its writes", d.Writes())

	d.output.Reset()
	d.deliver(t, s.input("SweepRule"))
	expect(t, "a sweep", measured(t, d.output.String(), "check"), "HealthyTables=1", "UnhealthyTables=0")
	expect(t, "partitions", []int{len(d.Glue.Partitions("db", "orders"))}, len(partitions))
	var mended []string
	for _, l := range parseLog(t, d.output.String()) {
		if l.Msg == "mended" {
			mended = append(mended, l.Location)
		}
	}
	expect(t, "mended", mended, "s3://lake/orders")
	expectDocumented(t, d.output.String())
}

func TestASweepFindsALostDataFile(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake"})
	d := deploy(t, s.environment())
	d.load(t, "orders", "orders")
	d.deliver(t, s.input("SweepRule"))
	d.S3.Delete(d.S3.URLs("s3://lake/orders/order_date=2025-03-03/")...)
	d.deliver(t, s.input("SweepRule"))
	expect(t, "health", measured(t, d.output.String(), "check"), "HealthyTables=0", "UnhealthyTables=1", "TablesFilesLost=1")
}
