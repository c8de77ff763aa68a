package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/cenkalti/backoff/v5"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

// Get implements Store. If the connection breaks, reading goes on from the same
// place in the same version of the object, or fails.
func (s *S3) Get(ctx context.Context, url string) (*Object, error) {
	at, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	output, err := s.get(ctx, at, 0, 0, "")
	if err != nil {
		return nil, err
	}
	return &Object{
		Info:       objectInfo(url, output.ContentLength, output.ETag, output.LastModified),
		ReadCloser: s.newDownload(ctx, at, 0, output),
		Stamp:      output.Metadata[stampKey],
	}, nil
}

// ReadAt implements Store.
func (s *S3) ReadAt(ctx context.Context, url string, p []byte, offset int64) error {
	at, err := parseAddress(url)
	if err != nil || len(p) == 0 {
		return err
	}
	if offset < 0 {
		return fmt.Errorf("read %s: negative offset", url)
	}
	output, err := s.get(ctx, at, offset, offset+int64(len(p)), "")
	if err != nil {
		return err
	}
	body := s.newDownload(ctx, at, offset, output)
	defer func() { _ = body.Close() }()
	_, err = io.ReadFull(body, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: %w", url, io.ErrUnexpectedEOF)
	}
	return err
}

// stat asks for one byte, since the reply to HEAD does not say why it failed.
func (s *S3) stat(ctx context.Context, url string) (Info, error) {
	at, err := parseAddress(url)
	if err != nil {
		return Info{}, err
	}
	output, err := s.get(ctx, at, 0, 1, "")
	if errors.Is(err, io.ErrUnexpectedEOF) { // It is empty.
		output, err = s.get(ctx, at, 0, 0, "")
	}
	if err != nil {
		return Info{}, err
	}
	_, _ = io.CopyN(io.Discard, output.Body, 2) // Reading to the end keeps the connection.
	_ = output.Body.Close()
	_, total, _ := strings.Cut(aws.ToString(output.ContentRange), "/")
	size, err := strconv.ParseInt(total, 10, 64)
	if err != nil {
		size = aws.ToInt64(output.ContentLength)
	}
	return objectInfo(url, &size, output.ETag, output.LastModified), nil
}

// get asks for the bytes from start up to end, or for all if end is 0.
func (s *S3) get(ctx context.Context, at address, start, end int64, etag string) (*s3.GetObjectOutput, error) {
	input := &s3.GetObjectInput{Bucket: &at.bucket, Key: &at.key, IfMatch: quoteETag(etag)}
	if end > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-%d", start, end-1))
	}
	output, err := send(ctx, s, at.bucket, s.client.GetObject, input)
	switch {
	case noSuchKey(err):
		return nil, fmt.Errorf("read %s: %w", at.url(), ErrNotFound)
	case awserr.Status(err) == http.StatusRequestedRangeNotSatisfiable:
		return nil, fmt.Errorf("read %s: %w", at.url(), io.ErrUnexpectedEOF)
	case conditionFailed(err):
		return nil, fmt.Errorf("read %s: %w", at.url(), ErrConflict)
	case err != nil:
		return nil, s.explain("read", "s3:GetObject", at, err)
	case start > 0 && !strings.HasPrefix(aws.ToString(output.ContentRange), fmt.Sprintf("bytes %d-", start)):
		_ = output.Body.Close()
		return nil, fmt.Errorf("read %s: the endpoint did not send the range that was asked for", at.url())
	}
	return output, nil
}

// download is the body of a reply, resumed as often as the retry policy allows.
type download struct {
	ctx         context.Context
	store       *S3
	at          address
	etag        string
	body        io.ReadCloser
	offset, end int64 // end is -1 if the reply has no length
	err         error // what ended the download
	broken      bool  // body has to be opened again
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
	pace := &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	n, err := backoff.Retry(d.ctx, func() (int, error) { return d.readOnce(p) },
		backoff.WithBackOff(pace), backoff.WithMaxTries(uint(d.store.attempts)))
	if errors.Is(err, io.EOF) {
		err = io.EOF // Callers compare it with ==.
	}
	d.err = err
	return n, err
}

// readOnce hides the causes of its errors, which would pass for a short or a missing object.
func (d *download) readOnce(p []byte) (int, error) {
	if d.broken {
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
	err = fmt.Errorf("read %s: the download broke off at byte %d (%v): try again", d.at.url(), d.offset, err)
	if d.offset >= d.end || d.etag == "" { // A failed checksum, or nothing to hold the rest to.
		return n, backoff.Permanent(err)
	}
	d.broken = true
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// reopen makes body continue at offset.
func (d *download) reopen() error {
	_ = d.body.Close()
	output, err := d.store.get(d.ctx, d.at, d.offset, d.end, d.etag)
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: it was replaced or deleted during the download: try again", d.at.url())
	}
	if err != nil {
		return err
	}
	d.body, d.broken = output.Body, false
	return nil
}

func (d *download) Close() error {
	d.err = http.ErrBodyReadAfterClose
	return d.body.Close()
}
