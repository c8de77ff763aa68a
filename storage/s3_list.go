package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	neturl "net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const maxPageKeys = 1000

// List implements Store. It leaves out the empty objects, named with a trailing
// slash, that some tools make to stand for folders.
func (s *S3) List(ctx context.Context, query Query) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		if err := s.list(ctx, query, yield); err != nil {
			yield(Info{}, err)
		}
	}
}

func (s *S3) list(ctx context.Context, query Query, yield func(Info, error) bool) error {
	at, err := parsePrefix(query.Prefix)
	if err != nil {
		return err
	}
	input := listInput(at, query)
	if input.StartAfter != nil && s.client.Options().BaseEndpoint != nil {
		// LocalStack compares StartAfter with the encoded keys, and so loses some.
		input.EncodingType = ""
	}
	for yielded := 0; ; {
		output, err := send(ctx, s, at.bucket, s.client.ListObjectsV2, input)
		if err != nil {
			return s.explain("list", "s3:ListBucket", at, err)
		}
		page, err := readPage(at.bucket, output)
		if err != nil {
			return fmt.Errorf("list %s: %w", query.Prefix, err)
		}
		for _, info := range page {
			if info.URL <= query.After {
				continue
			}
			yielded++
			if !yield(info, nil) || yielded == query.Limit {
				return nil
			}
		}
		if !aws.ToBool(output.IsTruncated) {
			return nil
		}
		if *output.NextContinuationToken == aws.ToString(input.ContinuationToken) {
			return fmt.Errorf("list %s: the same page came twice: check the endpoint", query.Prefix)
		}
		input.ContinuationToken = output.NextContinuationToken
	}
}

func listInput(at address, query Query) *s3.ListObjectsV2Input {
	input := &s3.ListObjectsV2Input{Bucket: &at.bucket, Prefix: &at.key, EncodingType: types.EncodingTypeUrl}
	if after, ok := strings.CutPrefix(query.After, s3Scheme+at.bucket+"/"); ok && after != "" {
		input.StartAfter = &after
	}
	if query.Shallow {
		input.Delimiter = new("/")
	}
	if query.Limit > 0 {
		input.MaxKeys = new(int32(min(query.Limit, maxPageKeys)))
	}
	return input
}

// readPage merges the objects and the folders of a reply.
func readPage(bucket string, output *s3.ListObjectsV2Output) ([]Info, error) {
	// Either would otherwise pass for the end of the listing.
	if output.IsTruncated == nil || *output.IsTruncated && aws.ToString(output.NextContinuationToken) == "" {
		return nil, errors.New("the reply is not a complete S3 listing: check the endpoint")
	}
	page := make([]Info, 0, len(output.Contents)+len(output.CommonPrefixes))
	for _, object := range output.Contents {
		key, err := decodeKey(object.Key, output.EncodingType)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(key, "/") {
			url := address{bucket, key}.url()
			page = append(page, objectInfo(url, object.Size, object.ETag, object.LastModified))
		}
	}
	for _, folder := range output.CommonPrefixes {
		key, err := decodeKey(folder.Prefix, output.EncodingType)
		if err != nil {
			return nil, err
		}
		page = append(page, Info{URL: address{bucket, key}.url()})
	}
	slices.SortFunc(page, func(a, b Info) int { return strings.Compare(a.URL, b.URL) })
	return page, nil
}

// decodeKey goes by what the reply says it did, as not every endpoint encodes.
func decodeKey(key *string, encoding types.EncodingType) (string, error) {
	if encoding != types.EncodingTypeUrl {
		return aws.ToString(key), nil
	}
	return neturl.QueryUnescape(aws.ToString(key))
}
