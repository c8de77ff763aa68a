package iceberg

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/journal"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/storage"
)

// lastPageTimeout bounds the one write that outlives a cancelled context.
const lastPageTimeout = 5 * time.Second

// progress stores the journal of a generation while that is being written.
type progress struct {
	*generation
	journal *journal.Journal

	mu sync.Mutex
	// reached keeps the runs that continue this one at its version.
	reached func(path string)
	// pages holds the paths of those that were put.
	pages []string
}

func (p *progress) noteFile(f journal.File) error {
	return p.note(func(page *journal.Page) { page.Files = append(page.Files, f) })
}

func (p *progress) noteManifest(m manifests.Manifest) error {
	return p.note(func(page *journal.Page) { page.Manifests = append(page.Manifests, m) })
}

func (p *progress) note(write func(*journal.Page)) error {
	p.run.Pace.Advance()
	page := p.journal.Note(write)
	if page == nil {
		return nil
	}
	content, err := page.Encode()
	if err == nil {
		p.Put(p.newPage(), content)
	}
	return err
}

func (p *progress) newPage() (url string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	path := fmt.Sprintf("%s%s-p%d%s", metadataFolder, p.name, len(p.pages), pageSuffix)
	p.pages = append(p.pages, path)
	p.reached(path)
	return p.folder.url(path)
}

// stop stores the rest of the journal after the writing has ended in an error. It returns the error to report.
func (p *progress) stop(ctx context.Context, cause error) error {
	page := p.journal.Rest()
	if page == nil {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPageTimeout)
	defer cancel()
	content, err := page.Encode()
	if err == nil {
		_, err = p.run.Store.Put(ctx, p.newPage(), content, storage.PutOptions{})
	}
	if err != nil && errors.Is(cause, pace.ErrUnfinished) {
		return err // That error would say that the work is kept.
	}
	return cause
}
