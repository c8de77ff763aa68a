package commit_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/internal/upkeep/commit"
)

func TestLosingToOurOwnCommitsEndsToo(t *testing.T) {
	store, tries := memstore.New(), 0
	table := deltatest.Create(t, store, root, plain)
	racing := hookstore.Store{Store: store, Hook: func(r hookstore.Request, send func() error) error {
		if r.Writes() {
			tries++
			table.Commit(deltatest.Raw(`{"commitInfo":{"engineInfo":"deltasync"}}`))
		}
		return send()
	}}
	_, err := commit.Write(t.Context(), open(t, racing, root), adding("a"), byAnyone)
	const want = 25 + share.MaxCount
	if !errors.Is(err, commit.ErrConflict) || tries != want || !strings.Contains(err.Error(), fmt.Sprint(want, " times")) {
		t.Errorf("after %d tries: %v", tries, err)
	}
}

// All shares have read one version, and Spark has claimed the next and died.
func TestSharesThatRaceThroughDynamoDBAllCommitOnce(t *testing.T) {
	const count = 8
	l := newLockedTable(t, newLockServer(t), "t")
	var shares sync.WaitGroup
	start := make(chan struct{})
	for i := range count {
		table := l.open(nil)
		shares.Go(func() {
			<-start
			if _, err := commit.Write(t.Context(), table, adding(fmt.Sprint(i)), besideOthers); err != nil {
				t.Error(err)
			}
		})
	}
	(&rival{lockedTable: l, operation: "THEIRS"}).advance(claimed)
	close(start)
	shares.Wait()
	if got, want := strings.Join(l.history(), " "), "THEIRS"+strings.Repeat(" OURS", count); got != want {
		t.Errorf("the history is %s", got)
	}
	for _, item := range l.DynamoDB.Items(logTable, l.path) {
		if item["complete"].S != "true" {
			t.Errorf("%v is incomplete", item)
		}
	}
	if left := l.S3.URLs(l.Table.URL(".tmp/")); len(left) != count+1 {
		t.Errorf("the temporary files are %q, want only those that items name", left)
	}
}
