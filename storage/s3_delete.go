package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
)

const (
	maxDeleteKeys = 1000
	// Each key counts against S3's 3,500 writes a second.
	deleteConcurrency = 3
)

type deleteBatch struct {
	bucket  string
	objects []types.ObjectIdentifier
}

// Delete implements Store. A conflict does not keep the other objects from going.
func (s *S3) Delete(ctx context.Context, objects []Info) error {
	batches, err := deleteBatches(objects)
	if err != nil {
		return err
	}
	var changed atomic.Pointer[address]
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(deleteConcurrency)
	for _, batch := range batches {
		group.Go(func() error {
			if len(batch.objects) == 1 {
				return s.deleteOne(groupCtx, batch.bucket, batch.objects[0], changed.Store)
			}
			return s.deleteMany(groupCtx, batch, changed.Store)
		})
	}
	if err := group.Wait(); err != nil || changed.Load() == nil {
		return err
	}
	return fmt.Errorf("delete %s: %w", changed.Load().url(), ErrConflict)
}

func deleteBatches(objects []Info) ([]*deleteBatch, error) {
	var batches []*deleteBatch
	filling := map[string]*deleteBatch{}
	for _, object := range objects {
		at, err := parseAddress(object.URL)
		if err != nil {
			return nil, err
		}
		// XML would turn such a key into another.
		alone := strings.ContainsFunc(at.key, func(r rune) bool {
			return unicode.IsControl(r) || r == utf8.RuneError || r == 0xFFFE || r == 0xFFFF
		})
		batch := filling[at.bucket]
		if alone || batch == nil || len(batch.objects) == maxDeleteKeys {
			batch = &deleteBatch{bucket: at.bucket}
			batches = append(batches, batch)
		}
		if !alone {
			filling[at.bucket] = batch
		}
		batch.objects = append(batch.objects, types.ObjectIdentifier{Key: &at.key, ETag: quoteETag(object.ETag)})
	}
	return batches, nil
}

func (s *S3) deleteOne(ctx context.Context, bucket string, object types.ObjectIdentifier, conflict func(*address)) error {
	at := address{bucket, *object.Key}
	_, err := send(s, bucket, func(inRegion func(*s3.Options)) (*s3.DeleteObjectOutput, error) {
		return s.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: object.Key, IfMatch: object.ETag}, inRegion)
	})
	if object.ETag != nil && awserr.Code(err) == "NotImplemented" {
		return s.checkThenDelete(ctx, at, *object.ETag, conflict)
	}
	if conditionFailed(err) {
		conflict(&at)
	} else if !noSuchKey(err) {
		return s.explain("delete", "s3:DeleteObject", at, err)
	}
	return nil
}

// checkThenDelete is for endpoints that have no conditional delete, such as
// LocalStack. A write can slip in between its two requests.
func (s *S3) checkThenDelete(ctx context.Context, at address, etag string, conflict func(*address)) error {
	info, err := s.stat(ctx, at.url())
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil:
		return err
	case info.ETag != unquoteETag(&etag):
		conflict(&at)
		return nil
	}
	return s.deleteOne(ctx, at.bucket, types.ObjectIdentifier{Key: &at.key}, conflict)
}

// deleteMany reads the failures that S3 reports key by key inside a 200, and sends
// the passing ones again.
func (s *S3) deleteMany(ctx context.Context, batch *deleteBatch, conflict func(*address)) error {
	for pending, try := batch.objects, 1; ; try++ {
		input := &s3.DeleteObjectsInput{Bucket: &batch.bucket, Delete: &types.Delete{Objects: pending, Quiet: new(true)}}
		output, err := send(s, batch.bucket, func(inRegion func(*s3.Options)) (*s3.DeleteObjectsOutput, error) {
			return s.client.DeleteObjects(ctx, input, inRegion)
		})
		if err != nil {
			return s.explain("delete", "s3:DeleteObject", address{batch.bucket, *pending[0].Key}, err)
		}
		again := map[string]bool{}
		var cause error
		for _, failure := range output.Errors {
			at, err := address{batch.bucket, aws.ToString(failure.Key)}, awserr.Entry(failure.Code, failure.Message)
			switch code := awserr.Code(err); {
			case noSuchKey(err):
			case code == "PreconditionFailed":
				conflict(&at)
			case code == "InternalError" || code == "ServiceUnavailable" || s.retryer.IsErrorRetryable(err):
				again[at.key], cause = true, s.explain("delete", "s3:DeleteObject", at, err)
			default:
				return s.explain("delete", "s3:DeleteObject", at, err)
			}
		}
		pending = slices.DeleteFunc(pending, func(object types.ObjectIdentifier) bool { return !again[*object.Key] })
		if len(pending) == 0 {
			return cause
		}
		if err := backoff.Retry(ctx, s.retryer, try, cause); err != nil {
			return err
		}
	}
}
