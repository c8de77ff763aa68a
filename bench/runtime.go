package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"
)

// functionTimeout is that of template.yaml.
const functionTimeout = 5 * time.Minute

// runtimeAPI is Lambda's side of the runtime API, for one process.
type runtimeAPI struct {
	mu   sync.Mutex
	next func() ([]byte, bool)
	// answered takes the reply to the last event, and reports whether it is a good one.
	answered  func(reply []byte) bool
	firstPoll time.Time
	drained   bool
	failure   error
}

// invoke starts the Lambda binary and hands it each event once it has answered the
// last. It returns what the process cost, and how long it took to poll.
func (b *bench) invoke(
	ctx context.Context, l lake, memoryMB int, events iter.Seq[[]byte],
) (s sample, startUp time.Duration, _ error) {
	next, stop := iter.Pull(events)
	defer stop()
	succeeded := func(reply []byte) bool { return string(reply) == `{"batchItemFailures":[]}` }
	return b.runFunction(ctx, l.Env(), memoryMB, &runtimeAPI{next: next, answered: succeeded})
}

func (b *bench) runFunction(
	ctx context.Context, env []string, memoryMB int, api *runtimeAPI,
) (s sample, startUp time.Duration, _ error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /2018-06-01/runtime/invocation/next", api.poll)
	routes.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", api.answer)
	server := httptest.NewServer(routes)
	s, err := b.measure(ctx, append(env,
		"AWS_LAMBDA_RUNTIME_API="+server.Listener.Addr().String(), "AWS_LAMBDA_FUNCTION_NAME=bench",
		"AWS_LAMBDA_FUNCTION_MEMORY_SIZE="+strconv.Itoa(memoryMB), "DELTASYNC_DATABASE="+database,
	), b.binary("lambda"))
	server.Close()
	switch {
	case !api.drained:
		return s, 0, fmt.Errorf("the function stopped early: %w", err)
	case api.failure != nil:
		return s, 0, fmt.Errorf("%w\n%s", api.failure, s.output)
	}
	return s, api.firstPoll.Sub(s.Started), nil
}

// poll fails once there are no more events, which makes the function exit.
func (a *runtimeAPI) poll(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.firstPoll.IsZero() {
		a.firstPoll = time.Now()
	}
	event, ok := a.next()
	a.drained = !ok || a.failure != nil
	if a.drained {
		w.WriteHeader(http.StatusGone)
		return
	}
	w.Header().Set("Lambda-Runtime-Aws-Request-Id", "bench")
	w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(functionTimeout).UnixMilli(), 10))
	_, _ = w.Write(event) // A function that misses its event stops early.
}

func (a *runtimeAPI) answer(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if reply, err := io.ReadAll(r.Body); err != nil || !a.answered(reply) {
		a.failure = fmt.Errorf("the function's %s was %s", r.PathValue("outcome"), reply)
	}
	w.WriteHeader(http.StatusAccepted)
}
