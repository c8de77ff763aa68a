package sync_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/storage"
)

// TestSimulationWithAnOutsider adds to TestSimulation someone who deletes our old
// objects, drops catalog tables and damages the state. Sweeps must still converge.
func TestSimulationWithAnOutsider(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if w := simulate(t, seed, privacy); w.violation != nil {
			t.Fatalf("seed %d: %v\nafter these writes:\n%s", seed, w.violation, strings.Join(w.trace[max(0, len(w.trace)-40):], "\n"))
		}
	}
}

// meddle is one turn of the outsider.
func (w *world) meddle(step uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx, dice := context.Background(), rand.New(rand.NewPCG(w.seed, 1000+step))
	deed := pick(dice, "vacuums", "vacuums", "drops a table", "damages the state", "rests", "rests", "rests")
	w.trace = append(w.trace, time.Now().Format("15:04:05.000")+" the outsider "+deed)
	switch deed {
	case "vacuums":
		cutoff := time.Now().Add(-between(dice, 3*time.Minute, 8*time.Minute))
		var old []storage.Info
		for info := range w.store.List(ctx, storage.Query{Prefix: root + "/_", After: root + "/_deltasync/"}) {
			if info.Modified.Before(cutoff) {
				old = append(old, info)
			}
		}
		_ = w.store.Delete(ctx, old)
	case "drops a table":
		_ = w.glue.DropTable(ctx, ddl.Name{Database: "default", Table: pick(dice, "t", "t", "pin", "native", "iceberg")})
	case "damages the state":
		entry, _ := w.store.Entry(stateURL)
		damaged := pick(dice,
			entry.Body[:len(entry.Body)/2],
			bytes.Replace(entry.Body, []byte(`"version": `), []byte(`"version": 7`), 1),
			bytes.Replace(entry.Body, []byte(`"schemaString": "`), []byte(`"schemaString": "}`), 1))
		_, _ = w.store.Put(ctx, stateURL, damaged, storage.PutOptions{})
	}
}
