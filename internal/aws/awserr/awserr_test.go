package awserr_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

func TestExplainReplies(t *testing.T) {
	const user = "User: arn:aws:iam::1:role/r is not authorized to perform: "
	for name, test := range map[string]struct{ code, message, want string }{
		"bare denial": {"AccessDenied", "Access Denied", "access denied: allow s3:PutObject on arn:aws:s3:::lake/a"},
		"another action": {
			"AccessDenied", user + `s3:ListBucket on resource: "arn:aws:s3:::lake" because no policy allows it`,
			"allow s3:ListBucket on arn:aws:s3:::lake (AWS said",
		},
		"KMS": {
			"AccessDenied", user + "kms:GenerateDataKey on resource: arn:aws:kms:r:1:key/k",
			"allow kms:GenerateDataKey on arn:aws:kms:r:1:key/k, in IAM and in the KMS key's policy",
		},
		"explicit deny": {
			"AccessDenied", user + "s3:PutObject with an explicit deny in a resource-based policy", "--kms-key-id",
		},
		"Lake Formation": {
			"AccessDeniedException", "Insufficient Lake Formation permission(s): Required Alter on t",
			"grant this identity that permission in Lake Formation",
		},
		"disabled key":  {"KMS.DisabledException", "k is disabled.", "the KMS key cannot be used"},
		"expired":       {"ExpiredTokenException", "", "have expired"},
		"clock":         {"RequestTimeTooSkewed", "", "clock"},
		"throttled":     {"SlowDown", "", "kept throttling s3:PutObject"},
		"anything else": {"Odd", "two\nlines \x1b[2J", "Odd: two lines [2J"},
		"very long":     {"Odd", strings.Repeat("é", 5000) + " the point", "é the point"},
	} {
		cause := &smithy.GenericAPIError{Code: test.code, Message: test.message}
		err := awserr.Explain(&smithy.OperationError{Err: cause},
			awserr.Call{Action: "s3:PutObject", Resource: "arn:aws:s3:::lake/a"})
		if got := err.Error(); !strings.Contains(got, test.want) || len(got) > 1300 || awserr.Code(err) != test.code {
			t.Errorf("%s: got %q with code %q, want %q in it", name, got, awserr.Code(err), test.want)
		}
	}
}

func TestOnlyTheCallersDeadlineIsADeadline(t *testing.T) {
	dial := &url.Error{URL: "https://glue.example/x", Err: &net.OpError{Op: "dial", Err: context.DeadlineExceeded}}
	err := awserr.Explain(&smithyhttp.RequestSendError{Err: dial}, awserr.Call{})
	if errors.Is(err, context.DeadlineExceeded) ||
		!strings.Contains(err.Error(), "cannot reach https://glue.example ") {
		t.Errorf("a dial timeout gave %v", err)
	}
	canceled := &smithy.CanceledError{Err: context.DeadlineExceeded}
	if err := awserr.Explain(canceled, awserr.Call{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the caller's deadline gave %v", err)
	}
}
