package maintain_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/vector"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/internal/testkit/vectortest"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// All kinds of upkeep run in random order over weeks, die at random requests, and meet a writer's
// commits between any two. The table keeps the rows of a model, and each manifest lists rows that one version had.
func TestSimulatedUpkeep(t *testing.T) {
	succeeded := map[string]int{}
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, seed)
			for range 36 {
				s.write()
				if name, err := s.upkeep(); err == nil {
					succeeded[name]++
				}
				s.checkRows()
				time.Sleep(time.Duration(1+s.IntN(72)) * time.Hour)
			}
		})
	}
	for _, name := range []string{"optimize", "merge", "checkpoint", "vacuum", "restore"} {
		if succeeded[name] < 10 {
			t.Errorf("too little was done: %v", succeeded)
		}
	}
}

const simulated = "s3://lake/simulated"

type idRow struct {
	ID int64 `parquet:"id,optional"`
}

type simulation struct {
	*rand.Rand
	t     *testing.T
	seed  uint64
	store *memstore.Store
	// history has the sorted ids of each version.
	history [][]int64
	lastID  int64
	// target is the version that the last restore asked for.
	target int64
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{Rand: rand.New(rand.NewPCG(seed, 4)), t: t, seed: seed, store: memstore.New(), history: [][]int64{nil}}
	deltatest.Create(t, s.store, simulated, deltatest.Definition{
		Columns: deltatest.Columns("id long", "p long"), PartitionBy: []string{"p"}, Features: []string{"deletionVectors"},
		// The zstd decoders that parquet-go pools cannot enter a synctest bubble.
		Configuration: map[string]string{"delta.parquet.compression.codec": "snappy"},
	})
	_, err := (&sync.Syncer{Store: s.store}).Sync(t.Context(), simulated, sync.Options{Target: sync.Target{Catalog: plan.File}, Materialize: true})
	s.must(err)
	return s
}

func (s *simulation) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("seed %d, version %d: %v", s.seed, len(s.history)-1, err)
	}
}

func (s *simulation) upkeep() (name string, err error) {
	writeAt, dieAt := s.Int64N(60), s.Int64N(200)
	var requests atomic.Int64
	m := &maintain.Maintainer{Store: hookstore.Store{Store: s.store, Hook: func(_ hookstore.Request, send func() error) error {
		n := requests.Add(1)
		if n == writeAt {
			s.write()
		}
		if n > dieAt {
			return errKilled
		}
		if err := send(); n != dieAt {
			return err
		}
		return errKilled
	}}}
	ctx := s.t.Context()
	switch name = []string{"optimize", "optimize", "merge", "checkpoint", "vacuum", "restore"}[s.IntN(6)]; name {
	case "optimize":
		_, err = m.Optimize(ctx, simulated, maintain.OptimizeOptions{WritersStopped: true})
	case "merge":
		_, err = m.Optimize(ctx, simulated, maintain.OptimizeOptions{Copies: true})
	case "checkpoint":
		_, err = m.Checkpoint(ctx, simulated, maintain.CheckpointOptions{CleanLog: true})
	case "vacuum":
		_, err = m.Vacuum(ctx, simulated, maintain.VacuumOptions{})
	case "restore":
		s.target = int64(max(0, len(s.history)-2-s.IntN(6)))
		_, err = m.Restore(ctx, simulated, maintain.RestoreOptions{Version: &s.target, WritersStopped: true})
	}
	_, refused := errors.AsType[*sync.Refusal](err)
	if requests.Load() < dieAt && !errors.Is(err, maintain.ErrConflict) && (!refused || name != "restore") {
		s.must(err)
	}
	return name, err
}

var errKilled = errors.New("killed")

// write appends a file, or deletes a row by a vector or with its whole file. It takes the next free version.
func (s *simulation) write() {
	for {
		live := s.live()
		rows := slices.Clone(s.history[len(s.history)-1])
		var lines string
		if len(live) == 0 || s.IntN(3) > 0 {
			lines, rows = s.appendFile(rows)
		} else {
			lines, rows = s.deleteRow(live[s.IntN(len(live))], rows)
		}
		url := fmt.Sprintf("%s/_delta_log/%020d.json", simulated, len(s.history))
		_, err := s.store.Put(s.t.Context(), url, []byte(lines), storage.PutOptions{IfAbsent: true})
		if !errors.Is(err, storage.ErrConflict) {
			s.must(err)
			s.history = append(s.history, rows)
			return
		}
	}
}

func (s *simulation) appendFile(rows []int64) (lines string, _ []int64) {
	s.lastID += 2
	var data bytes.Buffer
	s.must(parquet.Write(&data, []idRow{{s.lastID - 1}, {s.lastID}}))
	p := fmt.Sprint(s.IntN(2))
	a := deltalog.Add{URI: fmt.Sprintf("p=%s/%d.parquet", p, s.lastID), PartitionValues: deltalog.Pairs{{Key: "p", Value: p}}}
	a.Size, a.Rows = int64(data.Len()), 2
	_, err := s.store.Put(s.t.Context(), simulated+"/"+a.URI, data.Bytes(), storage.PutOptions{})
	s.must(err)
	return s.line("add", a), append(rows, s.lastID-1, s.lastID)
}

func (s *simulation) deleteRow(a deltalog.Add, rows []int64) (lines string, _ []int64) {
	lines = s.line("remove", a)
	gone := s.idsOf(a)
	if a.DeletionVector == nil {
		position := s.IntN(len(gone))
		a.DeletionVector, gone = vectortest.Inline(uint64(position)), gone[position:][:1]
		lines += s.line("add", a)
	}
	return lines, slices.DeleteFunc(rows, func(id int64) bool { return slices.Contains(gone, id) })
}

func (s *simulation) line(action string, a deltalog.Add) string {
	now := time.Now().UnixMilli()
	text, err := json.Marshal(map[string]map[string]any{action: {
		"path": a.URI, "partitionValues": a.PartitionValues, "size": a.Size, "dataChange": true, "deletionVector": a.DeletionVector,
		"stats": fmt.Sprintf(`{"numRecords":%d}`, a.Rows), "modificationTime": now, "deletionTimestamp": now,
	}})
	s.must(err)
	return string(text) + "\n"
}

// live also brings the history up to the log, whose further commits are upkeep's.
func (s *simulation) live() (adds []deltalog.Add) {
	ctx, log := s.t.Context(), deltalog.New(s.store, simulated)
	state, err := log.State(ctx, deltalog.Latest)
	s.must(err)
	for version := int64(len(s.history)); version <= state.Version; version++ {
		commit, err := log.ReadCommit(ctx, version)
		s.must(err)
		sameAs := map[string]int64{"OPTIMIZE": version - 1, "RESTORE": s.target}[commit.Info.Operation]
		s.history = append(s.history, s.history[sameAs])
	}
	s.must(state.Replay(ctx, deltalog.Visitor{Add: func(a *deltalog.Add) error {
		adds = append(adds, *a)
		return nil
	}}))
	slices.SortFunc(adds, func(a, b deltalog.Add) int { return strings.Compare(a.Path, b.Path) })
	return adds
}

func (s *simulation) idsOf(a deltalog.Add) (ids []int64) {
	data, _, err := storage.ReadAll(s.t.Context(), s.store, deltalog.URL(simulated, a.Path))
	s.must(err)
	rows, err := parquet.Read[idRow](bytes.NewReader(data), int64(len(data)))
	s.must(err)
	isDeleted := func(uint32) bool { return false }
	if a.DeletionVector != nil {
		deleted, err := vector.Read(s.t.Context(), s.store, simulated, a.DeletionVector, a.Rows)
		s.must(err)
		isDeleted = deleted.Contains
	}
	for i, row := range rows {
		if !isDeleted(uint32(i)) {
			ids = append(ids, row.ID)
		}
	}
	return ids
}

func (s *simulation) checkRows() {
	var ids []int64
	for _, a := range s.live() {
		ids = append(ids, s.idsOf(a)...)
	}
	slices.Sort(ids)
	if want := s.history[len(s.history)-1]; !slices.Equal(ids, want) {
		s.must(fmt.Errorf("the table has %v, want %v", ids, want))
	}
	for p := range 2 {
		manifest, _ := s.store.Entry(fmt.Sprintf("%s/_symlink_format_manifest/p=%d/manifest", simulated, p))
		var listed []int64
		for url := range strings.FieldsSeq(string(manifest.Body)) {
			listed = append(listed, s.idsOf(deltalog.Add{File: deltalog.File{Path: url}})...)
		}
		if !slices.ContainsFunc(s.history, func(version []int64) bool { return holdsAll(version, listed) }) {
			s.must(fmt.Errorf("the manifest of p=%d has %v, which no version has", p, listed))
		}
	}
}

// holdsAll is false if one is wanted twice.
func holdsAll(ids, wanted []int64) bool {
	shared := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return !slices.Contains(wanted, id) })
	return len(shared) == len(wanted)
}
