package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/deltasync/deltasync/internal/worker"
)

// patience is how late a loop may be before the process counts as unhealthy.
const patience = 2 * time.Minute

// pulse has, for each loop, when it will have come round again.
type pulse struct {
	mutex sync.Mutex
	due   map[string]time.Time
}

func (p *pulse) expect(loop string, within time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.due == nil {
		p.due = map[string]time.Time{}
	}
	p.due[loop] = time.Now().Add(within)
}

// rest is for a loop that has nothing to do.
func (p *pulse) rest(loop string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.due, loop)
}

func (p *pulse) late() (loops []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for loop, due := range p.due {
		if time.Since(due) > patience {
			loops = append(loops, loop)
		}
	}
	return loops
}

// listen answers requests until the function that it returns is called.
func (s *server) listen(ctx context.Context) (stop func()) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", s.health)
	routes.Handle("GET /metrics", s.registry.Handler())
	web := &http.Server{
		Handler:      routes,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := web.Serve(s.Listener); !errors.Is(err, http.ErrServerClosed) {
			s.syncs.Failure(ctx, "listen", err)
		}
	}()
	return func() { _ = web.Close() }
}

// health is about the process. A table that is refused or fails is for the metrics, since no restart would help it.
func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	stuck := s.pulse.late()
	if len(s.room.Stuck(worker.MaxInvocation+patience)) > 0 {
		stuck = append(stuck, "sync")
	}
	if len(stuck) > 0 {
		slices.Sort(stuck)
		http.Error(w, "stuck: "+strings.Join(stuck, ", "), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}
