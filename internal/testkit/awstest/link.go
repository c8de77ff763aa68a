package awstest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Link is another way to a server, with a bandwidth that all its requests and replies share.
type Link struct {
	server         *Server
	http           *httptest.Server
	bytesPerSecond int

	mu sync.Mutex
	// free is when all that has been sent so far has arrived.
	free time.Time
}

// Link starts a link that the caller closes.
func (s *Server) Link(bytesPerSecond int) *Link {
	l := &Link{server: s, bytesPerSecond: bytesPerSecond}
	l.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = slowBody{r.Body, l}
		s.serve(slowWriter{w, l}, r)
	}))
	return l
}

// Close waits for the requests that are under way.
func (l *Link) Close() { l.http.Close() }

// Env is the server's, for a process that goes through the link.
func (l *Link) Env() []string {
	env := l.server.Env()
	for i, pair := range env {
		env[i] = strings.Replace(pair, l.server.URL, l.http.URL, 1)
	}
	return env
}

// packetBytes keeps a large body from holding up the other requests.
const packetBytes = 64 << 10

// carry makes up for a sleep that was a little too long, but saves up no more than that.
func (l *Link) carry(bytes int) {
	l.mu.Lock()
	if earliest := time.Now().Add(-10 * time.Millisecond); l.free.Before(earliest) {
		l.free = earliest
	}
	l.free = l.free.Add(time.Duration(bytes) * time.Second / time.Duration(l.bytesPerSecond))
	arrives := l.free
	l.mu.Unlock()
	time.Sleep(time.Until(arrives))
}

type slowBody struct {
	io.ReadCloser
	link *Link
}

func (b slowBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), packetBytes)])
	b.link.carry(n)
	return n, err
}

type slowWriter struct {
	http.ResponseWriter
	link *Link
}

func (w slowWriter) Write(p []byte) (written int, _ error) {
	for packet := range slices.Chunk(p, packetBytes) {
		w.link.carry(len(packet))
		n, err := w.ResponseWriter.Write(packet)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
