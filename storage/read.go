package storage

import (
	"bytes"
	"context"
	"fmt"
)

// Getter is the part of a Store that opens objects.
type Getter interface {
	Get(ctx context.Context, url string) (*Object, error)
}

// ReadAll returns an object's content, and the object, closed.
func ReadAll(ctx context.Context, store Getter, url string) ([]byte, *Object, error) {
	object, err := store.Get(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = object.Close() }()
	// The size is only a claim until the bytes have come.
	const maxUpFront = 256 << 20
	content := bytes.NewBuffer(make([]byte, 0, min(max(object.Size, 0), maxUpFront)+bytes.MinRead))
	if _, err := content.ReadFrom(object); err != nil {
		return nil, nil, fmt.Errorf("read %s: %w", url, err)
	}
	return content.Bytes(), object, nil
}

// tailReader is a store that reads the end of an object in one request.
type tailReader interface {
	ReadTail(ctx context.Context, url string, n int) ([]byte, Info, error)
}

// RangeReader is the part of a Store that opens objects and reads parts of them.
type RangeReader interface {
	Getter
	ReadAt(ctx context.Context, url string, p []byte, offset int64) error
}

// ReadTail returns the last n bytes of an object, or all of a shorter one, and describes
// the whole object. It takes one request if the store has a ReadTail method, and else two.
func ReadTail(ctx context.Context, store RangeReader, url string, n int) ([]byte, Info, error) {
	if reader, ok := store.(tailReader); ok {
		return reader.ReadTail(ctx, url, n)
	}
	info, err := Stat(ctx, store, url)
	if err != nil {
		return nil, Info{}, err
	}
	tail, offset := tailOf(info.Size, n)
	if err := store.ReadAt(ctx, url, tail, offset); err != nil {
		return nil, Info{}, err
	}
	return tail, info, nil
}

// tailOf returns a buffer for the last n of size bytes, and their offset.
func tailOf(size int64, n int) (tail []byte, offset int64) {
	length := max(min(size, int64(n)), 0)
	return make([]byte, length), size - length
}

// Stat describes an object without reading it, or returns ErrNotFound. It goes by the
// store's ReadTail method if there is one, so that no download starts.
func Stat(ctx context.Context, store Getter, url string) (Info, error) {
	if reader, ok := store.(tailReader); ok {
		_, info, err := reader.ReadTail(ctx, url, 0)
		if err != nil || info.ETag != "" { // S3 may tell nothing of an empty object.
			return info, err
		}
	}
	object, err := store.Get(ctx, url)
	if err != nil {
		return Info{}, err
	}
	return object.Info, object.Close()
}
