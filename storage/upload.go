package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// Uploader is the part of a Store that opens objects and streams new ones.
type Uploader interface {
	Getter
	Upload(ctx context.Context, url string, write func(io.Writer) error) error
}

// newUploader is a store whose uploads can be conditional.
type newUploader interface {
	UploadNew(ctx context.Context, url string, write func(io.Writer) error) error
}

// UploadNew is store.Upload, but gives ErrConflict if the object exists. Unless the store has
// an UploadNew method, it looks after write has returned, and a writer can slip in after that.
func UploadNew(ctx context.Context, store Uploader, url string, write func(io.Writer) error) error {
	if uploader, ok := store.(newUploader); ok {
		return uploader.UploadNew(ctx, url, write)
	}
	return store.Upload(ctx, url, func(w io.Writer) error {
		if err := write(w); err != nil {
			return err
		}
		_, err := Stat(ctx, store, url)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		return fmt.Errorf("write %s: %w", url, ErrConflict)
	})
}
