package journal

import (
	"sync"
	"time"
)

// pageTime is about how much work a run loses if it is killed. One that takes less, and ends well, stores no page.
const pageTime = 15 * time.Second

// Journal collects one run's work. It is safe for concurrent use.
type Journal struct {
	mu     sync.Mutex
	page   Page
	turned time.Time
}

// New starts a journal.
func New(heading Heading) *Journal { return &Journal{page: Page{Heading: heading}, turned: time.Now()} }

// Note has write add to the current page. It returns that page if the time has come to store it.
func (j *Journal) Note(write func(*Page)) *Page {
	j.mu.Lock()
	defer j.mu.Unlock()
	write(&j.page)
	if time.Since(j.turned) < pageTime {
		return nil
	}
	return j.turn()
}

// Rest returns the page that has yet to be stored, or nil if it is blank.
func (j *Journal) Rest() *Page {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.page.Files)+len(j.page.Manifests) == 0 {
		return nil
	}
	return j.turn()
}

func (j *Journal) turn() *Page {
	full := j.page
	j.page, j.turned = Page{Heading: full.Heading}, time.Now()
	return &full
}
