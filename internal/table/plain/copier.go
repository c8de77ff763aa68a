// Package plain finds the data files that a plain Parquet reader would misread,
// and writes copies of them that it reads right: without deleted rows, under
// names that it finds, and in the table's current types.
//
// rules.go says which stored types are read right under which declared ones, opens.go what
// engines cannot read at all, and a Reader adds how its format finds columns. A survey holds
// one footer against them. The verdict on a file and the schema of its copy follow from it.
// Stored types and their conversions are package datafile's.
package plain

import (
	"context"
	"io"
	"sync"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/delta/datafile"
	"github.com/deltasync/deltasync/internal/parquet"
	"github.com/deltasync/deltasync/storage"
)

// Store is the part of storage.Store that a Copier uses.
type Store interface {
	datafile.Store
	Get(ctx context.Context, url string) (*storage.Object, error)
	Upload(ctx context.Context, url string, write func(io.Writer) error) error
}

// Copier judges, names and copies the files of one table under one schema, for one
// Reader. It is safe for concurrent use.
type Copier struct {
	reader  Reader
	store   Store
	root    string
	tableID string
	schema  deltalog.Schema
	omitted func() map[string]bool
	// hashedPlaces is for the Shape of merged copies.
	hashedPlaces func() []hashedPlace

	// renamed is the verdict on every file, once a name differs from its physical one.
	renamed      *Misread
	readsFooters bool
	outlines     *outlines
	undeclared   *undeclared
	tails        *parquet.TailSizer

	maxColumnID int32
	// aliased holds the ids of the fields that a copy stores under an Alias.
	aliased map[int32]bool
	// retyping is set in the Copier that For returns for a verdict that Retypes.
	retyping bool
	tags     *sync.Map // tagKey -> schema tag
}

// New returns the Copier for the table at root, as of head, for the Hive reader.
func New(store Store, root string, head deltalog.Head, schema deltalog.Schema) *Copier {
	return NewFor(Hive, store, root, head, schema)
}

// NewFor is New for any Reader.
func NewFor(reader Reader, store Store, root string, head deltalog.Head, schema deltalog.Schema) *Copier {
	c := &Copier{reader: reader, store: store, root: root, tableID: head.Metadata.ID, schema: schema}
	c.omitted = sync.OnceValue(func() map[string]bool { return reader.omitted(schema) })
	c.hashedPlaces = sync.OnceValue(c.hashPlaces)
	c.tags, c.outlines, c.tails = new(sync.Map), new(outlines), new(parquet.TailSizer)
	c.undeclared = newUndeclared(schema.Data)
	if c.mapped() {
		c.maxColumnID = maxColumnID(head.Metadata, schema)
	}
	if c.mapped() && reader.findsByID() {
		c.aliased = aliasedFields(schema)
	}
	c.renamed = reader.judgeSchema(schema)
	c.readsFooters = c.warnsOfFooters()
	return c
}

func (c *Copier) mapped() bool {
	return c.schema.Mapping == deltalog.MappingName || c.schema.Mapping == deltalog.MappingID
}

func (c *Copier) open(ctx context.Context, f deltalog.File, tailBytes int) (*parquet.File, error) {
	return datafile.Open(ctx, c.store, deltalog.URL(c.root, f.Path), tailBytes)
}
