package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/history"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/journal"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/internal/table/state"
)

// footer is what a manifest needs of a data file's footer.
type footer struct{ rows, size int64 }

// inherited is what runs that did not finish have left for a rebuild.
type inherited struct {
	// footers is by the data file's URL.
	footers map[journal.Subject]footer
	// deletes has the position deletes that the version needs, and that no published manifest lists.
	deletes   map[manifests.ID]journal.File
	manifests manifests.Set
	// generation is the highest number among those runs. The one that publishes their
	// objects may have no lower, or later runs would take these for abandoned.
	generation int64
}

// headingOf describes the work on a version. Any snapshot that is published changes the basis, and so ends
// all pages: an object that a snapshot has had is the history's to keep or to retire, and no rebuild's to take.
func (p publisher) headingOf(v *version, published *history.Ledger) journal.Heading {
	basis := []string{p.folder.location(), v.head.Metadata.ID}
	if published != nil && published.Current() != nil {
		basis = append(basis, strconv.FormatInt(published.Current().ID, 10))
		basis = slices.Concat(basis, p.pathsOf(published.Data), p.pathsOf(published.Deletes))
	}
	schema, _ := json.Marshal(v.Schema()) // Nothing in these can fail.
	partitioning, _ := json.Marshal(v.Spec)
	layout := journal.About(strconv.Itoa(history.Format), string(schema), string(partitioning))
	return journal.Heading{Mark: v.head.Mark, Basis: journal.About(basis...), Layout: layout}
}

// resume has a rebuild take over what earlier ones finished, as far as that is still there and right.
// It returns the paths of the pages that count, and of all that those name.
func (p publisher) resume(ctx context.Context, r *rebuild, have *observed, want *desired) (map[string]bool, error) {
	r.heading = p.headingOf(r.version, have.ledger)
	isSound := p.soundness(have)
	pages, err := p.readPages(ctx, have, isSound)
	if err == nil {
		err = p.dropUnrelated(ctx, pages, r.heading)
	}
	if err != nil || len(pages) == 0 {
		return nil, err
	}
	p.inherit(r, pages, want, isSound)
	return p.namedBy(pages), p.adoptManifests(ctx, r, isSound)
}

func (p publisher) namedBy(pages map[string]*journal.Page) map[string]bool {
	named := map[string]bool{}
	for path, page := range pages {
		named[path] = true
		for _, f := range page.Files {
			named[f.Path] = true
		}
		for _, m := range page.Manifests {
			named[p.folder.path(m.URL)] = true
		}
	}
	return named
}

// soundness reports whether an object can be counted on. One that has been retired may be deleted at any time.
type soundness func(path string, size int64) bool

func (p publisher) soundness(have *observed) soundness {
	retired := map[string]bool{}
	for _, group := range p.notes().Retired {
		for _, path := range group.Paths {
			retired[path] = true
		}
	}
	return func(path string, size int64) bool {
		object, exists := have.stored[path]
		return exists && object.Size == size && !retired[path]
	}
}

// readPages returns those that are whole, by their paths.
func (p publisher) readPages(ctx context.Context, have *observed, isSound soundness) (map[string]*journal.Page, error) {
	var paths []string
	for path, object := range have.stored {
		if isOurs(path) && strings.HasSuffix(path, pageSuffix) && isSound(path, object.Size) {
			paths = append(paths, path)
		}
	}
	var mu sync.Mutex
	pages := map[string]*journal.Page{}
	err := pace.Parallel(ctx, len(paths), maxOpenManifests, func(i int) error {
		url := p.folder.url(paths[i])
		content, err := p.readIfExists(ctx, url)
		if err != nil {
			return err
		}
		page, err := journal.Parse(url, content)
		if err != nil {
			return ignoreDamage(err)
		}
		mu.Lock()
		defer mu.Unlock()
		pages[paths[i]] = page
		return nil
	})
	return pages, err
}

// dropUnrelated leaves the pages that have the same basis, and are of a version that is still in the log.
func (p publisher) dropUnrelated(ctx context.Context, pages map[string]*journal.Page, now journal.Heading) error {
	maps.DeleteFunc(pages, func(_ string, page *journal.Page) bool { return page.Basis != now.Basis })
	inLog := []deltalog.Mark{now.Mark}
	for _, page := range pages {
		isSame := func(mark deltalog.Mark) bool { return state.SameMark(mark, page.Mark) }
		if slices.ContainsFunc(inLog, isSame) {
			continue
		}
		switch _, err := p.log.Tail(ctx, page.Mark); {
		case err == nil:
			inLog = append(inLog, page.Mark)
		case errors.Is(err, deltalog.ErrDiverged):
			maps.DeleteFunc(pages, func(_ string, other *journal.Page) bool { return isSame(other.Mark) })
		default:
			return err
		}
	}
	return nil
}

// inherit gives a rebuild what the pages have for it. Where two have the same, every run makes the same choice.
func (p publisher) inherit(r *rebuild, pages map[string]*journal.Page, want *desired, isSound soundness) {
	all := inherited{footers: map[journal.Subject]footer{}, deletes: map[manifests.ID]journal.File{}}
	written := map[journal.Subject]journal.File{}
	for _, path := range sortedKeys(pages) {
		page := pages[path]
		all.generation = max(all.generation, generationOf(path))
		for _, f := range page.Files {
			if f.Path == "" {
				all.footers[f.Of] = footer{f.Rows, f.Size}
			} else if isSound(f.Path, f.Size) {
				written[f.Of] = f
			}
		}
		if state.SameMark(page.Mark, r.heading.Mark) && page.Layout == r.heading.Layout {
			all.manifests = append(all.manifests, page.Manifests...)
		}
	}
	for id, vector := range want.vectors {
		f, exists := written[journal.About(p.listedURL(id.Path, want.copies[id]), vector)]
		if _, isReused := r.reused.Load(id); exists && !isReused {
			all.deletes[id], r.live = f, append(r.live, f.Path)
		}
	}
	r.inherited = all
}

// adoptManifests reads each inherited manifest, and has it stand for the draft that would list the same.
func (p publisher) adoptManifests(ctx context.Context, r *rebuild, isSound soundness) error {
	var mu sync.Mutex
	found := r.inherited.manifests
	_, err := p.run.Pace.NoDeadline().Each(ctx, "reading manifests", len(found), maxOpenManifests, func(i int) error {
		m, path := found[i], p.folder.path(found[i].URL)
		if !isSound(path, m.Length) {
			return nil
		}
		set, digest, err := r.data, m.Digest, error(nil)
		if m.Content == spec.Data {
			_, err = r.version.manifests.Check(ctx, m)
		} else {
			set = r.deletes
			digest, err = p.digestOfLiveDeletes(ctx, r, m)
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil && set.Adopt(m, digest) {
			r.live = append(r.live, path)
		}
		return ignoreDamage(err)
	})
	return err
}

// digestOfLiveDeletes counts only those position deletes of a manifest that the rebuild itself would list.
// Any others are lost or about to be deleted, and without them the digest fits no draft.
func (p publisher) digestOfLiveDeletes(
	ctx context.Context, r *rebuild, m manifests.Manifest,
) (sum manifests.Digest, _ error) {
	entries, err := r.version.manifests.Read(ctx, m)
	for _, e := range entries {
		live := p.folder.url(r.inherited.deletes[e.ID()].Path)
		if published, exists := r.reused.Load(e.ID()); exists {
			live = published.(manifests.Entry).URL
		}
		if e.URL == live {
			sum += manifests.DigestOf(e.Key, e.Copy, vectorOf(e.URL))
		}
	}
	return sum, err
}

func ignoreDamage(err error) error {
	if errors.Is(err, spec.ErrDamaged) {
		return nil
	}
	return err
}
