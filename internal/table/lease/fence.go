package lease

import (
	"context"
	"io"

	"github.com/deltasync/deltasync/storage"
)

// Store returns a store that writes only while the lease is held. Code that plans can
// be given it freely, since a dry run never takes the lease.
func (l *Lease) Store() storage.Store { return fenced{l.store, l} }

type fenced struct {
	storage.Store
	lease *Lease
}

// ReadTail keeps a footer to one request.
func (f fenced) ReadTail(ctx context.Context, url string, n int) ([]byte, storage.Info, error) {
	return storage.ReadTail(ctx, f.Store, url, n)
}

func (f fenced) Put(ctx context.Context, url string, body []byte, options storage.PutOptions) (string, error) {
	if err := f.lease.Check(); err != nil {
		return "", err
	}
	return f.Store.Put(ctx, url, body, options)
}

func (f fenced) Upload(ctx context.Context, url string, write func(io.Writer) error) error {
	if err := f.lease.Check(); err != nil {
		return err
	}
	return f.Store.Upload(ctx, url, write)
}

func (f fenced) AbortUploads(ctx context.Context, prefix string) error {
	if err := f.lease.Check(); err != nil {
		return err
	}
	return f.Store.AbortUploads(ctx, prefix)
}

func (f fenced) Delete(ctx context.Context, objects []storage.Info) error {
	if err := f.lease.Check(); err != nil {
		return err
	}
	return f.Store.Delete(ctx, objects)
}
