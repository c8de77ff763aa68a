package serve

import "testing"

func TestAFileThatWasEmptiedLiftsNoExclusion(t *testing.T) {
	b := newBucket(t, "orders", "secret")
	b.S3.Put(rulesURL, []byte("rules: [{exclude: s3://lake/secret}]"))
	r := b.serve(Options{Folders: []string{"s3://lake"}, Every: Intervals{Poll: often, Search: often}})
	r.logs("outcome=synced")
	b.S3.Put(rulesURL, nil)
	r.logs("msg=bad configuration")
	b.rounds("orders", 5)
	r.neverLogged("location=s3://lake/secret")
	b.S3.Put(rulesURL, []byte("# Publish all."))
	r.logs("location=s3://lake/secret", "outcome=synced")
}

func TestRulesThatLeaveNothingToServeAreAFailure(t *testing.T) {
	b := newBucket(t, "orders")
	r := b.serve(Options{Every: Intervals{Poll: often}})
	r.logs("outcome=synced")
	b.S3.Put(rulesURL, []byte("database: sales"))
	r.logs("level=ERROR", "error="+errNoFolders.Error())
}
