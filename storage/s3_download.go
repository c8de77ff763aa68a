package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/cenkalti/backoff/v5"
)

// download is the body of a reply, resumed as often as the retry policy allows.
type download struct {
	ctx         context.Context
	store       *S3
	at          address
	etag        string
	body        io.ReadCloser
	offset, end int64 // end is -1 if the reply has no length
	err         error // what ended the download
	broken      error // what broke off body, until it is opened again
	breaks      int   // within this Read
}

func (s *S3) newDownload(ctx context.Context, at address, offset int64, output *s3.GetObjectOutput) *download {
	d := &download{ctx: ctx, store: s, at: at, offset: offset, end: -1}
	d.etag, d.body = unquoteETag(output.ETag), output.Body
	if output.ContentLength != nil {
		d.end = offset + *output.ContentLength
	}
	return d
}

func (d *download) Read(p []byte) (int, error) {
	if d.err != nil || len(p) == 0 {
		return 0, d.err
	}
	n, err := backoff.Retry(d.ctx, func() (int, error) { return d.readOnce(p) },
		backoff.WithBackOff(d), backoff.WithMaxTries(uint(d.store.retryer.MaxAttempts())))
	if errors.Is(err, io.EOF) {
		err = io.EOF // Callers compare it with ==.
	}
	d.err = err
	return n, err
}

// Reset implements backoff.BackOff.
func (d *download) Reset() { d.breaks = 0 }

// NextBackOff implements backoff.BackOff. A broken body gets the pauses and the patience of a failed request.
func (d *download) NextBackOff() time.Duration {
	d.breaks++
	pause, err := d.store.retryer.RetryDelay(d.breaks, d.broken)
	if err != nil {
		return backoff.Stop
	}
	return pause
}

// readOnce hides the causes of its errors, which would pass for a short or a missing object.
func (d *download) readOnce(p []byte) (int, error) {
	if d.broken != nil {
		if err := d.reopen(); err != nil {
			return 0, backoff.Permanent(err)
		}
	}
	n, err := d.body.Read(p)
	d.offset += int64(n)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF) && d.offset >= d.end:
		return n, backoff.Permanent(io.EOF)
	case d.ctx.Err() != nil:
		return n, backoff.Permanent(d.ctx.Err())
	}
	failure := fmt.Errorf("read %s: the download broke off at byte %d (%v): try again", d.at.url(), d.offset, err)
	if d.offset >= d.end || d.etag == "" { // A failed checksum, or nothing to hold the rest to.
		return n, backoff.Permanent(failure)
	}
	d.broken = err
	if n > 0 {
		return n, nil
	}
	return 0, failure
}

// reopen makes body continue at offset.
func (d *download) reopen() error {
	_ = d.body.Close()
	output, err := d.store.getRange(d.ctx, d.at, d.offset, d.end, d.etag)
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: it was replaced or deleted during the download: try again", d.at.url())
	}
	if err != nil {
		return err
	}
	d.body, d.broken = output.Body, nil
	return nil
}

func (d *download) Close() error {
	d.err = http.ErrBodyReadAfterClose
	return d.body.Close()
}

// fill reads p and closes the download.
func (d *download) fill(p []byte) error {
	defer func() { _ = d.Close() }()
	_, err := io.ReadFull(d, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: %w", d.at.url(), io.ErrUnexpectedEOF)
	}
	return err
}
