package connect

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/deltasync/deltasync/storage"
)

// router is a store that hands each request to the store of its URL.
type router struct {
	route func(ctx context.Context, url string) (storage.Store, error)
}

// Routed returns a store that hands each request to the store of its URL, or of its listing's prefix.
func Routed(storeOf func(url string) storage.Store) storage.Store {
	return &router{func(_ context.Context, url string) (storage.Store, error) { return storeOf(url), nil }}
}

// byScheme is for a table, whose log may name files outside it. Only a local table may name local files:
// whoever can write a log on S3 must not be able to have this machine's files copied there.
func byScheme(local bool, s3 func(context.Context) (storage.Store, error)) storage.Store {
	return &router{func(ctx context.Context, url string) (storage.Store, error) {
		const remedy = "copy the file into the table"
		switch {
		case strings.HasPrefix(url, "s3://"):
			return s3(ctx)
		case !storage.IsLocal(url):
			return nil, fmt.Errorf("%q is neither on S3 nor local; %s", url, remedy)
		case !local:
			return nil, fmt.Errorf("%q is a local file, which a table on S3 may not use; %s", url, remedy)
		}
		return storage.Local{}, nil
	}}
}

func (r *router) Get(ctx context.Context, url string) (*storage.Object, error) {
	store, err := r.route(ctx, url)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, url)
}

func (r *router) ReadAt(ctx context.Context, url string, p []byte, offset int64) error {
	store, err := r.route(ctx, url)
	if err != nil {
		return err
	}
	return store.ReadAt(ctx, url, p, offset)
}

func (r *router) ReadTail(ctx context.Context, url string, n int) ([]byte, storage.Info, error) {
	store, err := r.route(ctx, url)
	if err != nil {
		return nil, storage.Info{}, err
	}
	return store.ReadTail(ctx, url, n)
}

func (r *router) List(ctx context.Context, query storage.Query) iter.Seq2[storage.Info, error] {
	store, err := r.route(ctx, query.Prefix)
	if err != nil {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, err) }
	}
	return store.List(ctx, query)
}

func (r *router) Put(ctx context.Context, url string, body []byte, options storage.PutOptions) (string, error) {
	store, err := r.route(ctx, url)
	if err != nil {
		return "", err
	}
	return store.Put(ctx, url, body, options)
}

func (r *router) Upload(ctx context.Context, url string, write func(io.Writer) error) error {
	store, err := r.route(ctx, url)
	if err != nil {
		return err
	}
	return store.Upload(ctx, url, write)
}

func (r *router) UploadNew(ctx context.Context, url string, write func(io.Writer) error) error {
	store, err := r.route(ctx, url)
	if err != nil {
		return err
	}
	return store.UploadNew(ctx, url, write)
}

func (r *router) AbortUploads(ctx context.Context, prefix string) error {
	store, err := r.route(ctx, prefix)
	if err != nil {
		return err
	}
	return store.AbortUploads(ctx, prefix)
}

// Delete goes by the first object. All are in one table, and each store rejects
// the other's URLs.
func (r *router) Delete(ctx context.Context, objects []storage.Info) error {
	if len(objects) == 0 {
		return nil
	}
	store, err := r.route(ctx, objects[0].URL)
	if err != nil {
		return err
	}
	return store.Delete(ctx, objects)
}
