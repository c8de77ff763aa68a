package awstest

import (
	"context"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/storage"
)

type listedObject struct {
	Key, LastModified, ETag string
	Size                    int64
}

type listing struct {
	Name, Prefix          string
	EncodingType          string `xml:",omitempty"`
	NextContinuationToken string `xml:",omitempty"`
	KeyCount              int
	IsTruncated           bool
	Contents              []listedObject
	CommonPrefixes        []struct{ Prefix string }
}

func (r *s3Request) list() reply {
	root, delimiter := "s3://"+r.Bucket+"/", r.query.Get("delimiter")
	after, err := hex.DecodeString(r.query.Get("continuation-token"))
	if err != nil || delimiter != "" && delimiter != "/" {
		return s3Error(http.StatusBadRequest, "InvalidArgument", "The continuation token or the delimiter is incorrect")
	}
	if len(after) == 0 {
		after = []byte(r.query.Get("start-after"))
	}
	size := r.pageSize("max-keys")
	query := storage.Query{Prefix: r.URL(), After: root + string(after), Shallow: delimiter != "", Limit: size + 1}
	output := listing{Name: r.Bucket, Prefix: r.encode(r.Key), EncodingType: r.query.Get("encoding-type")}
	var key string
	for info := range r.store.objects.List(context.Background(), query) {
		if output.KeyCount == size {
			output.IsTruncated, output.NextContinuationToken = true, hex.EncodeToString([]byte(key))
			break
		}
		output.KeyCount++
		key = strings.TrimPrefix(info.URL, root)
		if info.ETag == "" {
			output.CommonPrefixes = append(output.CommonPrefixes, struct{ Prefix string }{r.encode(key)})
			continue
		}
		modified := info.Modified.UTC().Format("2006-01-02T15:04:05") + ".000Z" // S3 keeps whole seconds.
		output.Contents = append(output.Contents, listedObject{r.encode(key), modified, quote(info.ETag), info.Size})
	}
	return xmlReply(http.StatusOK, "ListBucketResult", output)
}

func (r *s3Request) pageSize(parameter string) int {
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if asked, err := strconv.Atoi(r.query.Get(parameter)); err == nil {
		return min(asked, r.store.pageSize)
	}
	return r.store.pageSize
}

// encode spells a key as S3 does when asked to, with a space as "+".
func (r *s3Request) encode(key string) string {
	if r.query.Get("encoding-type") != "url" {
		return key
	}
	return strings.ReplaceAll(url.QueryEscape(key), "%2F", "/")
}
