package sync_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

func TestADamagedLogChangesNothing(t *testing.T) {
	for name, damage := range map[string]func(l *lake, commit []byte){
		"a gap":              func(l *lake, _ []byte) { l.Delete(l.CommitURL(1)) },
		"a truncated commit": func(l *lake, commit []byte) { l.Put(l.CommitURL(1), commit[:len(commit)-9]) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLake(t, byP(), add("a", "1"))
			l.sync()
			l.Commit(remove("a", "1"))
			l.Commit(add("b", "2"))
			commit := l.Get(l.CommitURL(1))
			damage(l, commit)
			for _, l.options.Full = range []bool{true, false} {
				_, err := l.try()
				if _, refused := errors.AsType[*sync.Refusal](err); err == nil || refused {
					t.Fatalf("got %v, want a failure", err)
				}
				l.mentions(err.Error(), root, "00000000000000000001.json")
				l.wroteOnlyState()
			}
			l.Put(l.CommitURL(1), commit)
			l.syncAs(plan.Incremental)
			l.servesLog()
		})
	}
}

func TestAPathThatIsNoTableIsSaidToBeNone(t *testing.T) {
	l := emptyLake(t)
	l.aws.S3.Put(root+"/data.parquet", nil)
	l.aws.Glue.PutTable("default", awstest.Table{Name: "t"})
	if _, err := l.try(); !errors.Is(err, deltalog.ErrNotATable) {
		t.Errorf("got %v", err)
	}
	l.wroteNothing()
}

func TestDeniedIsNotAbsent(t *testing.T) {
	for _, operation := range []string{"GetObject", "ListObjectsV2", "GetTable"} {
		t.Run(operation, func(t *testing.T) {
			l := newLake(t, byP(), add("a", "1"))
			l.sync()
			l.Commit(add("a", "2"))
			l.aws.Intercept(awstest.Always(awstest.Fault{Code: "AccessDenied", Status: 403}, operation))
			if _, err := l.try(); err == nil {
				t.Fatal("no error")
			}
			l.wroteOnlyState()
		})
	}
}

func TestALogThatWasCleanedUp(t *testing.T) {
	for _, layout := range deltatest.Layouts {
		t.Run(string(layout), func(t *testing.T) {
			l := newLake(t, byP(), add("a", "1"))
			l.sync()
			l.Commit(remove("a", "1"), add("b", "2"))
			l.Commit(add("c", "3"))
			l.Checkpoint(layout)
			l.CleanUp(2)
			l.Put(l.URL("_last_checkpoint"), nil)
			l.syncAs(plan.Full)
			l.servesLog()
			l.settled()
		})
	}
}

func TestARecreatedTableStartsOver(t *testing.T) {
	l := newLake(t, byP(), add("a", "1"), add("b", "2"))
	l.sync()
	l.Destroy()
	d := byP("more string")
	d.ID = "another"
	l.Table = deltatest.Create(t, l.aws.S3.Store(), root, d, add("b", "3"))
	if rows, err := l.syncer.Status(t.Context(), root, sync.Target{}); err != nil || rows[0].PublishedVersion != plan.NoVersion {
		t.Errorf("status takes the old table's version 0 for the new one's: %+v, %v", rows, err)
	}
	l.syncAs(plan.Full)
	want := []string{"UpdateTable", "BatchDeletePartition", "DeleteObjects", "UpdateTable", "PutObject", "BatchCreatePartition", "UpdateTable"}
	if diff := cmp.Diff(want, l.writeOrder()); diff != "" {
		t.Errorf("the old files must never stand under the new schema:\n%s", diff)
	}
	l.servesLog()
	l.settled()
}

// writeOrder returns the kinds of write of the last run, the state's aside.
func (l *lake) writeOrder() (order []string) {
	for _, request := range l.aws.Writes() {
		if request.URL() != stateURL && (len(order) == 0 || order[len(order)-1] != request.Operation) {
			order = append(order, request.Operation)
		}
	}
	return order
}

func TestOrderOfWrites(t *testing.T) {
	l := newLake(t, byP(), add("a", "1"), add("b", "2"), add("c", "3"))
	l.sync()
	l.Commit(deltatest.Redefine(byP("more string")), remove("a", "1"), remove("b", "2"), add("d", "4"))
	l.sync()
	want := []string{"UpdateTable", "BatchUpdatePartition", "PutObject", "BatchCreatePartition", "PutObject", "BatchDeletePartition", "DeleteObjects"}
	if diff := cmp.Diff(want, l.writeOrder()); diff != "" {
		t.Error(diff)
	}
}

func TestACopiedTableIsATableOfItsOwn(t *testing.T) {
	l := newLake(t, byP(), add("a", "1"))
	l.sync()
	for _, url := range l.aws.S3.URLs(root + "/") {
		l.Put("s3://lake/Copy-1"+url[len(root):], l.Get(url))
	}
	if _, err := l.syncer.Sync(t.Context(), "s3://lake/Copy-1", l.options); err != nil {
		t.Fatal(err)
	}
	l.servesLog()
	if diff := cmp.Diff(view{"a": {"s3://lake/Copy-1/1"}}, l.view("copy_1")); diff != "" {
		t.Error(diff)
	}
}

func TestStateFromALaterReleaseIsRefused(t *testing.T) {
	l := newLake(t, byP(), add("a", "1"))
	l.sync()
	table := l.table("t")
	table.Parameters["deltasync.format"] = "3"
	l.aws.Glue.PutTable("default", table)
	l.refused(plan.NewerFormat, "default.t", "upgrade")
	l.wroteNothing()

	l.Put(stateURL, []byte(`{"location": 7, "format": 4}`))
	l.refused(plan.NewerFormat, "state.json", "upgrade")
	l.wroteNothing()
}

func TestOldFilesNeverStandUnderATypeThatMisreadsThem(t *testing.T) {
	l := newLake(t, byP("n integer"), add("a", "1"), add("b", "2"))
	l.sync()
	l.Commit(deltatest.Redefine(byP("n decimal(12,2)")), remove("a", "1"), remove("b", "2"), add("a", "3"))
	l.sync()
	want := []string{"UpdateTable", "BatchDeletePartition", "DeleteObjects", "UpdateTable", "PutObject", "BatchCreatePartition", "UpdateTable"}
	if diff := cmp.Diff(want, l.writeOrder()); diff != "" {
		t.Error(diff)
	}
	l.servesLog()
}

func TestAWidenedKeyNeverHasTwoSpellings(t *testing.T) {
	keyed := func(keyType string) deltatest.Definition {
		return deltatest.Definition{Columns: deltatest.Columns("id long", "p "+keyType), PartitionBy: []string{"p"}}
	}
	l := newLake(t, keyed("integer"), add("1", "f"))
	l.sync()
	l.Commit(deltatest.Redefine(keyed("decimal(12,2)")))
	if l.sync(); l.writeOrder()[1] != "BatchDeletePartition" { // The first takes the table offline.
		t.Errorf("it did %v", l.writeOrder())
	}
	l.serves(view{"1.00": {"f"}})
}

func TestStatusDoesNotVouchForAVersionThatIsGone(t *testing.T) {
	l := newLake(t, byP())
	l.Commit(add("a", "1"))
	l.sync()
	l.Delete(l.CommitURL(1))
	if rows, err := l.syncer.Status(t.Context(), root, sync.Target{}); err != nil || rows[0].PublishedVersion != plan.NoVersion {
		t.Errorf("status is %+v, %v", rows, err)
	}
}
