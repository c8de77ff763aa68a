package sync_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	stdsync "sync"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/sync"
)

// The simulation's pin and native entry, which stand beside its live table.
const (
	pinFolder    = root + "/_deltasync/default.pin/"
	pinManifests = pinFolder + "_symlink_format_manifest/"
)

func (w *world) pinOptions(version int64) sync.Options {
	o := w.options
	o.Target, o.Version = sync.Target{Database: "default", Table: "pin"}, &version
	return o
}

func (w *world) nativeOptions() sync.Options {
	o := w.options
	o.Target = sync.Target{Database: "default", Table: "native", Format: ddl.Native}
	return o
}

// syncOtherEntries may move the pin to this version or the one before, and may sync the other entries.
func (w *world) syncOtherEntries(running *stdsync.WaitGroup, step int, committed edition) {
	dice := rand.New(rand.NewPCG(w.seed, uint64(1+step)))
	start := func(name string, o sync.Options) {
		delay := between(dice, 0, 10*time.Second)
		timeout := time.Hour
		if o.Format == ddl.Iceberg && delay%3 == 0 {
			timeout, o.Full = 200*time.Millisecond+delay/20, delay%2 == 0
		}
		running.Go(func() {
			time.Sleep(delay)
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			_, _ = w.run(ctx, &process{name: fmt.Sprint(name, " ", step)}, o)
		})
	}
	if dice.IntN(4) == 0 {
		start("pin", w.pinOptions(max(0, committed.version-dice.Int64N(2))))
	}
	if dice.IntN(3) == 0 {
		start("native", w.nativeOptions())
	}
	for event := range pick(dice, 0, 0, 1, 1, 2) {
		start(fmt.Sprint("iceberg ", event, " of"), w.icebergOptions())
	}
}

// pinned returns the manifests that a pin of the edition should have.
func (e edition) pinned() map[string]string {
	want := map[string]string{}
	for url, content := range e.manifests {
		want[pinManifests+strings.TrimPrefix(url, manifests)] = strings.ReplaceAll(content, copies, pinFolder+"copies/")
	}
	return want
}

// checkPin holds the pin's manifests to its version, whenever its state vouches for them.
func (w *world) checkPin() error {
	var state struct {
		Published *deltalog.Head
		Dirty     bool
	}
	entry, ok := w.store.Entry(pinFolder + "state.json")
	if !ok {
		return nil
	}
	if err := json.Unmarshal(entry.Body, &state); err != nil || state.Published == nil || state.Dirty {
		return err
	}
	i := slices.IndexFunc(w.editions, func(e edition) bool {
		return e.tableID == state.Published.Metadata.ID && e.version == state.Published.Version
	})
	want, have := w.editions[i].pinned(), w.contents(pinManifests)
	if !maps.Equal(want, have) {
		return fmt.Errorf("the pin is clean at version %d, but its manifests differ:\n%s", state.Published.Version, cmp.Diff(want, have))
	}
	for _, content := range have {
		for url := range strings.FieldsSeq(content) {
			if _, ok := w.store.Entry(url); !ok {
				return fmt.Errorf("the pin is clean, but a manifest names %s, which does not exist", url)
			}
		}
	}
	return nil
}

// otherEntriesConverge compares one healthy sync of the pin and of the native entry with their first syncs in fresh.
func (w *world) otherEntriesConverge(fresh *world) error {
	for _, o := range []sync.Options{w.pinOptions(w.editions[len(w.editions)-1].version), w.nativeOptions()} {
		_, errFresh := fresh.run(context.Background(), &process{name: "fresh " + o.Table, healthy: true}, o)
		_, err := w.run(context.Background(), &process{name: "last " + o.Table, healthy: true}, o)
		if err := errors.Join(errFresh, err, w.violation); err != nil {
			return err
		}
		published := func(w *world) []any {
			table, partitions := w.catalogTable(o.Table)
			return []any{table, partitions, w.contents(pinManifests)}
		}
		if diff := cmp.Diff(published(fresh), published(w), cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("the %s differs from a fresh one (-fresh +got):\n%s", o.Table, diff)
		}
	}
	return nil
}
