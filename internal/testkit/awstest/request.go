package awstest

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// Request is what the server knows of one HTTP request.
type Request struct {
	// N counts from 0, in order of arrival.
	N      int
	Signer Signer
	// Service is "s3", "glue", "athena", "sqs", "dynamodb" or "sts".
	Service   string
	Operation string
	// Action is the IAM action that it needs, and Also any further ones.
	Action string
	Also   []string
	// Write says that it changes something if it succeeds.
	Write bool

	// Key is a listing's prefix, and empty for DeleteObjects, which has Keys.
	Bucket, Key string
	Keys        []string
	KMSKeyID    string
	// CatalogID is empty if the request names none.
	CatalogID, Database, Table string
	WorkGroup, Statement       string
	Queue, AssumedRole         string
	// Entries is the size of a batch.
	Entries int

	// Status and BytesOut are 0 until there is a reply.
	BytesIn, BytesOut, Status int
}

// URL returns the S3 URL of the object, or of the listing's prefix.
func (r Request) URL() string { return "s3://" + r.Bucket + "/" + r.Key }

func (r Request) String() string {
	switch r.Service {
	case "s3":
		return r.Operation + " " + r.URL()
	case "glue":
		return r.Operation + " " + strings.TrimSuffix(r.Database+"."+r.Table, ".")
	}
	return strings.TrimSpace(r.Operation + " " + r.Queue)
}

// Hook sees a request before it takes effect, and says what becomes of it. It may
// sleep or block; ctx ends when the client gives up or the server closes, and the
// request still takes effect then, unless the fault says otherwise. Hooks run
// concurrently.
type Hook func(ctx context.Context, r Request) Fault

// Fault is what goes wrong with a request. The zero value lets it pass.
type Fault struct {
	// Code, if set, is the error code of the reply. Status defaults to the usual one.
	Code, Message string
	Status        int
	// Drop closes the connection in place of a reply.
	Drop bool
	// After lets the request take effect before it fails by Code or Drop.
	After bool
	// Then runs between the effect and the reply, and may block.
	Then func()
	// CutAfter, if not 0, closes the connection after that many bytes of the reply's body.
	CutAfter int
	// Stall, with CutAfter, keeps the connection open and silent until the client gives up.
	Stall bool
	// Raced has CompleteMultipartUpload meet another write. S3 then answers 409, and the upload is gone.
	Raced bool
	// Entry returns an error code for the entry at an index of a batch, or "". Such an
	// entry has no effect. In BatchGetPartition it is left unprocessed.
	Entry func(index int) string
}

func (f Fault) status() int {
	switch {
	case f.Status != 0:
		return f.Status
	case f.Code == "AccessDenied":
		return http.StatusForbidden
	case f.Code == "SlowDown" || f.Code == "ServiceUnavailable":
		return http.StatusServiceUnavailable
	case f.Code == "ConditionalRequestConflict":
		return http.StatusConflict
	case strings.HasPrefix(f.Code, "Internal"):
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

func (f Fault) entry(index int) string {
	if f.Entry == nil {
		return ""
	}
	return f.Entry(index)
}

// Denied is the service's refusal of the request, which the SDK does not retry.
func Denied(r Request) Fault {
	if r.Service == "s3" {
		return Fault{Code: "AccessDenied", Message: "Access Denied"}
	}
	return Fault{
		Code:    "AccessDeniedException",
		Message: "User: arn:aws:iam::" + Account + ":user/test is not authorized to perform: " + r.Action,
	}
}

// Throttled is the service's plea for fewer requests, which the SDK retries.
func Throttled(r Request) Fault {
	if r.Service == "s3" {
		return Fault{Code: "SlowDown", Message: "Please reduce your request rate."}
	}
	return Fault{Code: "ThrottlingException", Message: "Rate exceeded"}
}

// Always is a hook that gives the fault to every request of the operations, or to
// every request if none is named.
func Always(fault Fault, operations ...string) Hook { return First(1<<30, fault, operations...) }

// First is like Always for the first n such requests.
func First(n int, fault Fault, operations ...string) Hook {
	var seen atomic.Int64
	return func(_ context.Context, r Request) Fault {
		if (len(operations) == 0 || slices.Contains(operations, r.Operation)) && seen.Add(1) <= int64(n) {
			return fault
		}
		return Fault{}
	}
}
