package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/storage"
)

const (
	// maxSends is how often the same commit is sent while its version stays free.
	maxSends = 5
	// lookTimeout bounds the look at a version, which goes on when the caller has given up.
	lookTimeout = 20 * time.Second
)

// put writes a commit unless its version is taken, and reports which.
//
// A put can land and still fail: its reply is lost, or the SDK's retry meets its own
// first try. So after any failure it looks at who has the version. While nobody does,
// an earlier try may still be under way, and only the same bytes may be sent.
func put(ctx context.Context, store storage.Store, url string, body []byte) (won bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	// mayLand says that a try has failed without a clear no.
	mayLand := false
	try := func() (bool, error) {
		_, putErr := store.Put(ctx, url, body, storage.PutOptions{IfAbsent: true, Durable: true})
		if putErr == nil {
			return true, nil
		}
		ours, err := holds(ctx, store, url, body)
		switch {
		case err == nil:
			return ours, nil
		case isDenied(putErr) && errors.Is(err, storage.ErrNotFound):
			return false, backoff.Permanent(putErr)
		}
		mayLand = true
		return false, putErr
	}
	won, err = backoff.Retry(ctx, try, backoff.WithMaxTries(maxSends))
	if err != nil && mayLand {
		return false, fmt.Errorf("%w: %w; see with `deltasync history` whether _delta_log/%s is by %s",
			ErrUnsure, err, path.Base(url), engine)
	}
	return won, err
}

func holds(ctx context.Context, store storage.Store, url string, body []byte) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
	defer cancel()
	stored, _, err := storage.ReadAll(ctx, store, url)
	return bytes.Equal(stored, body), err
}

func isDenied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || awserr.Status(err) == http.StatusForbidden
}
