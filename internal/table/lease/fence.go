package lease

import (
	"context"
	"io"
	"iter"

	"github.com/deltasync/deltasync/storage"
)

// Store returns a store that writes only while the lease is held. Code that plans can
// be given it freely, since a dry run never takes the lease.
func (l *Lease) Store() storage.Store { return Fence(l.store, l.Check) }

// Fence returns a store that writes only while check gives no error.
func Fence(store storage.Store, check func() error) storage.Store { return fenced{store, check} }

// The store is a field, not embedded, so that a new method which writes cannot slip past.
type fenced struct {
	store storage.Store
	check func() error
}

func (f fenced) Get(ctx context.Context, url string) (*storage.Object, error) {
	return f.store.Get(ctx, url)
}

func (f fenced) ReadAt(ctx context.Context, url string, p []byte, offset int64) error {
	return f.store.ReadAt(ctx, url, p, offset)
}

func (f fenced) ReadTail(ctx context.Context, url string, n int) ([]byte, storage.Info, error) {
	return f.store.ReadTail(ctx, url, n)
}

func (f fenced) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	return f.store.List(ctx, query)
}

func (f fenced) Put(ctx context.Context, url string, body []byte, options storage.PutOptions) (string, error) {
	if err := f.check(); err != nil {
		return "", err
	}
	return f.store.Put(ctx, url, body, options)
}

func (f fenced) Upload(ctx context.Context, url string, write func(io.Writer) error) error {
	if err := f.check(); err != nil {
		return err
	}
	return f.store.Upload(ctx, url, write)
}

func (f fenced) UploadNew(ctx context.Context, url string, write func(io.Writer) error) error {
	if err := f.check(); err != nil {
		return err
	}
	return f.store.UploadNew(ctx, url, write)
}

func (f fenced) AbortUploads(ctx context.Context, prefix string) error {
	if err := f.check(); err != nil {
		return err
	}
	return f.store.AbortUploads(ctx, prefix)
}

func (f fenced) Delete(ctx context.Context, objects []storage.Info) error {
	if err := f.check(); err != nil {
		return err
	}
	return f.store.Delete(ctx, objects)
}
