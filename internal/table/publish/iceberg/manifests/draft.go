package manifests

import (
	"errors"
	"slices"
	"sync"

	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// DraftMemory is the most that the unfinished manifests of a Rebuild hold. A log lists files in any order, so
// all may be unfinished until its end. Those that do not fit wait for another pass. It is a variable for tests.
var DraftMemory int64 = 208 << 20

// ErrOtherFiles means that a Rebuild was given other files than it was planned for.
var ErrOtherFiles = errors.New("the log listed other files when it was read again; try again")

// draft is a manifest that a Rebuild writes.
type draft struct {
	// files is how many it will list, digest is theirs, and sources is as for newWriter.
	files   int
	digest  Digest
	sources map[string]string

	mu sync.Mutex
	// writer is set from its first entry until its last, and written from then on.
	writer  *writer
	written *Manifest
	memory  int64
	// skipped says that this pass leaves it out.
	skipped bool
}

func (r *Rebuild) draftOf(key Key) *draft {
	if len(r.set) == 0 {
		return nil
	}
	return r.drafts[r.set.Find(key)]
}

// NoteCopy says, before Start, that a copy stands for a file.
func (r *Rebuild) NoteCopy(id ID, copyURL string) {
	if d := r.draftOf(id.Key); d != nil {
		d.sources[copyURL] = id.Path
	}
}

// Adopt offers, before Start, a manifest that was written for the same snapshot, with the digest of
// its files. It reports whether that is one which was still to be written.
func (r *Rebuild) Adopt(m Manifest, digest Digest) bool {
	d := r.draftOf(m.First)
	if d == nil || d.written != nil || d.files != m.Files() || d.digest != digest {
		return false
	}
	d.written, d.skipped = &m, true
	return true
}

// Start says what is written, where to, and whom to tell of each manifest.
func (r *Rebuild) Start(
	s *Store, content spec.Content, snapshot spec.Snapshot, to Output, finished func(Manifest) error,
) {
	r.start = func(sources map[string]string) (*writer, error) { return s.newWriter(content, snapshot, sources) }
	r.to, r.finished = to, finished
}

// Needs reports whether Add has to be given the file with this key, in this pass.
func (r *Rebuild) Needs(key Key) bool {
	d := r.draftOf(key)
	if d == nil {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.skipped
}

// Add takes the entry of a file that it Needs. A manifest is stored as soon as it is complete.
func (r *Rebuild) Add(e Entry) error {
	err := r.add(r.draftOf(e.Key), e)
	if r.memory.Load() > DraftMemory {
		r.makeRoom()
	}
	return err
}

func (r *Rebuild) add(d *draft, e Entry) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.skipped:
		return nil
	case d.written != nil:
		return ErrOtherFiles
	case d.writer == nil:
		d.writer, err = r.start(d.sources)
	}
	if err == nil {
		err = d.writer.add(e)
	}
	if err != nil {
		return err
	}
	if d.writer.files < d.files {
		r.account(d, int64(d.writer.out.Memory()))
		return nil
	}
	written, _, err := d.writer.finish(r.to)
	d.written, d.writer = &written, nil
	r.account(d, 0)
	if err != nil {
		return err
	}
	return r.finished(written)
}

func (r *Rebuild) account(d *draft, memory int64) {
	if memory != d.memory {
		r.memory.Add(memory - d.memory)
		d.memory = memory
	}
}

// makeRoom gives up the last drafts for this pass. It spares one that holds all the memory, so each pass finishes some.
func (r *Rebuild) makeRoom() {
	r.making.Lock()
	defer r.making.Unlock()
	for _, d := range slices.Backward(r.drafts) {
		if r.memory.Load() <= DraftMemory {
			return
		}
		if d == nil {
			continue
		}
		d.mu.Lock()
		if d.writer != nil && d.memory < r.memory.Load() {
			d.writer, d.skipped = nil, true
			r.account(d, 0)
		}
		d.mu.Unlock()
	}
}

// EndPass is called once Add has been offered every file. While it HasDrafts, they have to be offered again.
func (r *Rebuild) EndPass() error {
	for _, d := range r.drafts {
		if d == nil {
			continue
		}
		if d.written == nil && !d.skipped {
			return ErrOtherFiles
		}
		d.skipped = d.written != nil
	}
	return nil
}

// Set returns the new set, after the last pass.
func (r *Rebuild) Set() Set {
	for i, d := range r.drafts {
		if d != nil {
			r.set[i] = *d.written
		}
	}
	return r.set
}
