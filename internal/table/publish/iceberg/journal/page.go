// Package journal notes what a full run has finished, so that another can go on from there. It does no I/O.
//
// A run writes its journal in pages. Each stands alone, and has only what is new since the one before.
// Pages save work and nothing else: one that is lost or damaged has that work done again.
package journal

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/manifests"
	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
	"github.com/deltasync/deltasync/internal/table/refusal"
)

// Format numbers the layout of a page.
const Format = 1

// Page is some of a run's finished work. The objects that it names may not have been stored.
type Page struct {
	Heading
	// Files holds for any version of the table, and Manifests only for the heading's.
	Files     []File        `json:"files"`
	Manifests manifests.Set `json:"manifests"`
}

// Heading says what a run was working on.
type Heading struct {
	Mark deltalog.Mark `json:"mark"`
	// Basis stands for the table and for what was published of it, and Layout for the schema of its manifests.
	Basis  Subject `json:"basis"`
	Layout Subject `json:"layout"`
}

// File is the footer of a data file that was read, or position deletes that were written.
type File struct {
	Of   Subject `json:"of"`
	Rows int64   `json:"rows"`
	Size int64   `json:"size"`
	// Path is that of the position deletes, in the entry's folder.
	Path string `json:"path,omitempty"`
}

// Subject stands for some texts, in few bytes.
type Subject [16]byte

// About returns the subject that the texts make together.
func About(texts ...string) Subject {
	var spelled []byte
	for _, text := range texts {
		spelled = append(append(spelled, text...), 0xff) // UTF-8 never has that byte.
	}
	sum := sha256.Sum256(spelled)
	return Subject(sum[:len(Subject{})])
}

// MarshalText implements encoding.TextMarshaler.
func (s Subject) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Subject) UnmarshalText(text []byte) error {
	if hex.DecodedLen(len(text)) != len(s) {
		return hex.ErrLength
	}
	_, err := hex.Decode(s[:], text)
	return err
}

// storedPage is JSON in gzip, whose checksum shows if it has been altered.
type storedPage struct {
	Format int `json:"format"`
	Page
	// List is a manifest list, with a line for each of the manifests.
	List []byte `json:"list"`
}

// Encode returns the page as it is stored.
func (p *Page) Encode() ([]byte, error) {
	var lines []spec.Manifest
	for _, m := range p.Manifests {
		lines = append(lines, m.Manifest)
	}
	list, err := spec.WriteList(spec.Snapshot{}, lines, nil)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	out := gzip.NewWriter(&content)
	err = cmp.Or(json.NewEncoder(out).Encode(storedPage{Format, *p, list}), out.Close())
	return content.Bytes(), err
}

// Parse reads the page that is stored at url. It gives spec.ErrDamaged if there is none.
func Parse(url string, content []byte) (*Page, error) {
	var stored storedPage
	text, err := unzip(content)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if stored.Format > Format {
		return nil, refusal.Newer(url, stored.Format, Format)
	}
	lines, _, listErr := spec.ReadList(stored.List)
	if err != nil || listErr != nil || len(lines) != len(stored.Manifests) {
		return nil, fmt.Errorf("%w: %s has been altered", spec.ErrDamaged, url)
	}
	for i, line := range lines {
		stored.Manifests[i].Manifest = line
	}
	return &stored.Page, nil
}

func unzip(content []byte) ([]byte, error) {
	in, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(in)
}
