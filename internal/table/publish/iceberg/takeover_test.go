package iceberg_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"testing"

	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// One run writes position deletes, and the next their manifest. Without the first one's page, they are abandoned.
func TestNoManifestIsTakenOverThatListsAbandonedPositionDeletes(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.addSlow(6)
		l.leaveJournal()
		first := l.pages()
		l.Delete(l.withSuffix(".avro")...)
		l.leaveJournal()
		l.Delete(first...)
		l.sync(plan.Full)
		l.tidy()
	})
}

// An engine writes its metadata file before it commits, and deletes it if that fails.
func TestNoSnapshotListsWhatALaterRunTakesForAbandoned(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		const engines = location + "/metadata/00007-engine.metadata.json"
		l.addSlow(6)
		l.Put(engines, []byte("{}"))
		l.leaveJournal()
		l.Delete(engines)
		l.sync(plan.Full)
		l.add("a")
		l.leaveJournal()
		l.check()
		l.tidy()
	})
}

func TestAPageOfANewerFormatIsRefused(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.addSlow(2)
		l.sync(plan.Full)
		l.addSlow(2)
		l.leaveJournal()
		var newer bytes.Buffer
		out := gzip.NewWriter(&newer)
		if _, err := out.Write([]byte(`{"basis":[],"format":2}`)); err != nil || out.Close() != nil {
			l.Fatal(err)
		}
		l.Put(l.pages()[0], newer.Bytes())
		l.refused(plan.NewerFormat, "upgrade deltasync")
		l.hasSnapshots(1)
	})
}

func TestAVacuumBetweenPiecesLeavesTheNewestVersion(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.begin(l.meter())
		old := l.Live(l.Version())
		actions := []deltatest.Action{deltatest.Add(l.file("a"))}
		for _, f := range old {
			actions = append(actions, deltatest.Remove(f))
			l.Delete(root + "/" + f.Path)
		}
		l.Commit(actions...)
		ctx, cancel := context.WithTimeout(l.Context(), timeLimit) // Only a run with a deadline resumes a version.
		defer cancel()
		if _, err := l.syncer.Sync(ctx, root, l.options); err != nil {
			l.Fatal(err)
		}
		l.hasSnapshots(l.Version())
		l.tidy()
	})
}

func TestUnpublishingBetweenPiecesLeavesNothing(t *testing.T) {
	inBubble(t, byP(), func(l *lake) {
		l.begin(l.meter())
		if _, err := l.syncer.Unpublish(l.Context(), root, sync.Options{Target: l.target()}); err != nil {
			l.Fatal(err)
		}
		if left := l.urls(folder); len(left) > 0 {
			l.Errorf("it left %q", left)
		}
	})
}
