package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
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
		Info:       Info{URL: url, Size: aws.ToInt64(output.ContentLength), ETag: unquoteETag(output.ETag), Modified: aws.ToTime(output.LastModified)},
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
	return Info{URL: url, Size: size, ETag: unquoteETag(output.ETag), Modified: aws.ToTime(output.LastModified)}, nil
}

// get asks for the bytes from start up to end, or for all if end is 0.
func (s *S3) get(ctx context.Context, at address, start, end int64, etag string) (*s3.GetObjectOutput, error) {
	input := &s3.GetObjectInput{Bucket: &at.bucket, Key: &at.key, IfMatch: quoteETag(etag)}
	if end > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-%d", start, end-1))
	}
	output, err := send(s, at.bucket, func(inRegion func(*s3.Options)) (*s3.GetObjectOutput, error) {
		return s.client.GetObject(ctx, input, inRegion)
	})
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
	breaks      int   // since a byte last came
	err         error
}

func (s *S3) newDownload(ctx context.Context, at address, offset int64, output *s3.GetObjectOutput) *download {
	d := &download{ctx: ctx, store: s, at: at, etag: unquoteETag(output.ETag), body: output.Body, offset: offset, end: -1}
	if output.ContentLength != nil {
		d.end = offset + *output.ContentLength
	}
	return d
}

func (d *download) Read(p []byte) (n int, _ error) {
	for n == 0 && len(p) > 0 && d.err == nil {
		var err error
		if n, err = d.body.Read(p); n > 0 {
			d.offset += int64(n)
			d.breaks = 0
		}
		if errors.Is(err, io.EOF) && d.offset >= d.end {
			d.err = io.EOF
		} else if err != nil {
			d.err = d.resume(err)
		}
	}
	return n, d.err
}

// resume returns nil once body continues at offset. Its errors hide their cause,
// which would pass for a short or a missing object.
func (d *download) resume(cause error) error {
	if err := d.ctx.Err(); err != nil {
		return err
	}
	cause = fmt.Errorf("read %s: the download broke off at byte %d (%v): try again", d.at.url(), d.offset, cause)
	if d.offset >= d.end || d.etag == "" {
		return cause // A failed checksum, or nothing to hold the rest to.
	}
	d.breaks++
	if err := backoff.Retry(d.ctx, d.store.retryer, d.breaks, cause); err != nil {
		return err
	}
	_ = d.body.Close()
	output, err := d.store.get(d.ctx, d.at, d.offset, d.end, d.etag)
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("read %s: it was replaced or deleted during the download: try again", d.at.url())
	} else if err != nil {
		return err
	}
	d.body = output.Body
	return nil
}

func (d *download) Close() error {
	d.err = http.ErrBodyReadAfterClose
	return d.body.Close()
}
