package serve

import (
	"context"
	"time"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/rota"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// fullSweep is the chore of each folder that has tables.
func (s *server) fullSweep() chore {
	return chore{
		name: "full sweep", every: s.Every.FullSweep, pool: lake.NewPool(1, 1), reporter: s.syncs,
		places: func(v *view) (folders []lake.Table) {
			for folder, tables := range v.byFolder {
				if len(tables) > 0 {
					folders = append(folders, lake.At(folder))
				}
			}
			return folders
		},
		rota: func(v *view, folder lake.Table) rota.Rota {
			return v.FullSweepRota(folder.Location, v.byFolder[folder.Location], s.Every.FullSweep)
		},
		do: s.sweepInFull,
	}
}

// sweepInFull has ended once every table has had a try. One that keeps failing must not keep it due.
func (s *server) sweepInFull(ctx context.Context, folder lake.Table, turn *rota.Turn) (ended bool) {
	if turn.First {
		return true // That starts the clock. A new lake's first syncs are full ones anyway.
	}
	listAge := event.Duration(s.listAge())
	s.sweeps.add(event.Task{Kind: event.Sweep, URL: folder.Location, Full: true, SearchEvery: listAge}, 0)
	isUntried := func(l *letter) bool {
		isFresh := l.receives <= 1 && l.task.Since.IsZero()
		return l.task.Full && (l.task.Kind == event.Sweep || isFresh)
	}
	for s.sweeps.has(isUntried) {
		if !sleep(ctx, min(s.Every.FullSweep/4, time.Second)) {
			return false
		}
	}
	return true
}
