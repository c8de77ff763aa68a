package awstest

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"hash/crc32"
	"net/http"
	"net/url"
	"strings"

	"github.com/deltasync/deltasync/storage"
)

// s3Request is a path-style request.
type s3Request struct {
	Request
	store  *S3
	header http.Header
	query  url.Values
	body   []byte
	bucket Bucket
	fault  Fault
}

type s3Operation struct {
	name, action string
	handle       func(*s3Request) reply
}

func routeS3(method string, onObject bool, query url.Values) s3Operation {
	route := method + " bucket"
	if onObject {
		route = method + " object"
	}
	for _, marker := range []string{"list-type", "delete", "uploads", "uploadId"} {
		if query.Has(marker) {
			route += "?" + marker
		}
	}
	return map[string]s3Operation{
		"PUT bucket":             {"CreateBucket", "CreateBucket", (*s3Request).createBucket},
		"GET bucket?list-type":   {"ListObjectsV2", "ListBucket", (*s3Request).list},
		"POST bucket?delete":     {"DeleteObjects", "DeleteObject", (*s3Request).deleteMany},
		"GET bucket?uploads":     {"ListMultipartUploads", "ListBucketMultipartUploads", (*s3Request).listUploads},
		"GET object":             {"GetObject", "GetObject", (*s3Request).get},
		"HEAD object":            {"HeadObject", "GetObject", (*s3Request).get},
		"PUT object":             {"PutObject", "PutObject", (*s3Request).put},
		"DELETE object":          {"DeleteObject", "DeleteObject", (*s3Request).deleteOne},
		"POST object?uploads":    {"CreateMultipartUpload", "PutObject", (*s3Request).createUpload},
		"PUT object?uploadId":    {"UploadPart", "PutObject", (*s3Request).uploadPart},
		"POST object?uploadId":   {"CompleteMultipartUpload", "PutObject", (*s3Request).completeUpload},
		"DELETE object?uploadId": {"AbortMultipartUpload", "AbortMultipartUpload", (*s3Request).abortUpload},
	}[route]
}

func (s *S3) parse(h *http.Request, body []byte) call {
	r := &s3Request{store: s, header: h.Header, query: h.URL.Query(), body: body}
	r.Bucket, r.Key, _ = strings.Cut(strings.TrimPrefix(h.URL.Path, "/"), "/")
	operation := routeS3(h.Method, r.Key != "", r.query)
	r.Service, r.Operation, r.Action = "s3", operation.name, "s3:"+operation.action
	r.Write = h.Method != http.MethodGet && h.Method != http.MethodHead
	r.Key = cmp.Or(r.Key, r.query.Get("prefix"))
	r.KMSKeyID = h.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")
	conditional := r.Write && h.Header.Get("If-Match") != ""
	if r.Operation == "DeleteObjects" {
		for _, object := range r.deletions().Object {
			r.Keys, conditional = append(r.Keys, object.Key), conditional || object.ETag != ""
		}
		r.Entries = len(r.Keys)
	}
	if conditional {
		r.Also = []string{"s3:GetObject"}
	}
	if h.Header.Get("X-Amz-Acl") != "" {
		r.Also = append(r.Also, "s3:PutObjectAcl")
	}
	return call{r.Request, func(fault Fault) reply {
		if operation.handle == nil || h.ContentLength < 0 || h.Header.Get("X-Amz-Decoded-Content-Length") != "" ||
			h.Header.Get("X-Amz-Copy-Source") != "" {
			return s3Error(http.StatusNotImplemented, "NotImplemented", "awstest does not have this request")
		}
		if refusal, refused := r.check(); refused {
			return refusal
		}
		r.fault = fault
		return operation.handle(r)
	}}
}

// check makes the checks that every request has to pass.
func (r *s3Request) check() (refusal reply, refused bool) {
	r.store.mu.Lock()
	bucket, exists := r.store.buckets[r.Bucket]
	r.store.mu.Unlock()
	r.bucket = bucket
	region, sum := cmp.Or(bucket.Region, Region), r.header.Get("X-Amz-Checksum-Crc32")
	switch {
	case r.Operation == "CreateBucket":
		return reply{}, false
	case !exists:
		return s3Error(http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist"), true
	case !strings.Contains(r.header.Get("Authorization"), "/"+region+"/s3/"):
		refusal = s3Error(http.StatusMovedPermanently, "PermanentRedirect",
			"The bucket must be addressed using the specified endpoint.")
		refusal.header.Set("X-Amz-Bucket-Region", region)
		return refusal, true
	case !r.meetsPolicy():
		return s3Error(http.StatusForbidden, "AccessDenied", "Access Denied"), true
	case len(r.Key) > storage.MaxKeyBytes:
		return s3Error(http.StatusBadRequest, "KeyTooLongError", "Your key is too long"), true
	case sum != "" && sum != checksum(r.body):
		return s3Error(http.StatusBadRequest, "BadDigest",
			"The CRC32 you specified did not match the calculated checksum."), true
	}
	return reply{}, false
}

func (r *s3Request) meetsPolicy() bool {
	meets := func(required bool, header, value string) bool { return !required || r.header.Get(header) == value }
	creates := r.Operation == "PutObject" || r.Operation == "CreateMultipartUpload"
	return meets(r.bucket.RequesterPays, "X-Amz-Request-Payer", "requester") &&
		meets(creates && r.bucket.RequireAES256, "X-Amz-Server-Side-Encryption", "AES256") &&
		meets(creates && r.bucket.RequireOwnerACL, "X-Amz-Acl", "bucket-owner-full-control")
}

func (r *s3Request) createBucket() reply {
	r.store.CreateBucket(r.Bucket, r.bucket)
	return reply{status: http.StatusOK}
}

func checksum(body []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body)))
}

func xmlReply[Body any](status int, root string, body Body) reply {
	var text strings.Builder
	text.WriteString(xml.Header)
	if err := xml.NewEncoder(&text).EncodeElement(body, xml.StartElement{Name: xml.Name{Local: root}}); err != nil {
		panic(err)
	}
	return reply{status, http.Header{"Content-Type": {"application/xml"}}, []byte(text.String())}
}

func s3Error(status int, code, message string) reply {
	return xmlReply(status, "Error", struct{ Code, Message string }{code, message})
}

func quote(etag string) string   { return `"` + etag + `"` }
func unquote(etag string) string { return strings.Trim(etag, `"`) }
