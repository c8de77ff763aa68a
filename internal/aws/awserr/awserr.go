// Package awserr turns the AWS SDK's errors into one line with the cause and the
// remedy.
package awserr

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Call says what a request needed, for when it is denied.
type Call struct {
	// Action is an IAM action, such as "s3:PutObject".
	Action string
	// Resource is an ARN, or words for several.
	Resource string
	// Grant is what it needs in Lake Formation, if that is known.
	Grant string
}

type explained struct {
	text  string
	cause error
}

func (e *explained) Error() string { return e.text }
func (e *explained) Unwrap() error { return e.cause }

// Reword gives err another text, and keeps it for Code, errors.Is and errors.As.
func Reword(err error, text string) error { return &explained{OneLine(text), err} }

// Explain returns an error that reads well and still matches err in errors.Is and
// errors.As. It returns nil for nil.
func Explain(err error, call Call) error {
	if err == nil {
		return nil
	}
	if credentials, ok := errors.AsType[*CredentialsError](err); ok {
		return credentials
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return Reword(err, explainReply(api, Status(err), call))
	}
	if sent, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		// The cause is left out: a network timeout would pass for the caller's deadline.
		return errors.New(OneLine(explainNetwork(sent.Err)))
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("the reply from AWS stopped halfway: check the network and try again")
	}
	for _, ended := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, ended) {
			return ended
		}
	}
	if _, ok := errors.AsType[*aws.MissingRegionError](err); ok || strings.Contains(err.Error(), "Missing Region") {
		return ErrNoRegion
	}
	if brokenReply(err) {
		return errors.New("the reply from AWS broke off: check the network and try again")
	}
	if unreadable, ok := errors.AsType[*smithy.DeserializationError](err); ok {
		return fmt.Errorf("the reply (HTTP %d) is not one of AWS's (%s): check the endpoint and any proxy",
			Status(err), OneLine(unreadable.Err.Error()))
	}
	return Reword(err, err.Error())
}

// ErrNoRegion says that no setting names a region.
var ErrNoRegion = errors.New("no AWS region is set: pass --region, set AWS_REGION, or give the profile a region")

// Code returns the service's error code, or "" if err is not a service's reply.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Status returns the reply's HTTP status, or 0.
func Status(err error) int {
	if response := Response(err); response != nil {
		return response.StatusCode
	}
	return 0
}

// Response returns the reply that err came with, or nil.
func Response(err error) *http.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil {
		return failed.Response.Response
	}
	return nil
}

// Entry returns the error for one failed entry in a batch's reply.
func Entry(code, message *string) error {
	return &smithy.GenericAPIError{Code: aws.ToString(code), Message: aws.ToString(message)}
}

// Throttled reports whether the service asked for fewer requests.
func Throttled(err error) bool {
	_, ok := retry.DefaultThrottleErrorCodes[Code(err)]
	return ok || Status(err) == http.StatusTooManyRequests
}

// Expired reports whether the service said that the credentials have expired.
func Expired(err error) bool {
	code := Code(err)
	return code == "ExpiredToken" || code == "ExpiredTokenException" || code == "TokenRefreshRequired"
}

// NamesLakeFormation reports whether the text of a denial says that a Lake Formation grant is missing.
func NamesLakeFormation(text string) bool {
	return strings.Contains(strings.ToLower(text), "lake formation")
}

// DeniedByLakeFormation reports whether IAM allowed a request and Lake Formation did not.
func DeniedByLakeFormation(err error) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && api.ErrorCode() == "AccessDeniedException" && NamesLakeFormation(api.ErrorMessage())
}

func explainReply(api smithy.APIError, status int, call Call) string {
	code, message := api.ErrorCode(), strings.TrimSuffix(api.ErrorMessage(), ".")
	said := code
	if message != "" && message != code {
		said += ": " + message
	}
	switch code {
	case "InvalidAccessKeyId", "InvalidClientTokenId", "UnrecognizedClientException", "InvalidToken":
		return "AWS does not accept the credentials (" + said + "): " +
			"renew them, or check the profile and the AWS_* variables"
	case "SignatureDoesNotMatch", "InvalidSignatureException", "RequestTimeTooSkewed":
		return "AWS does not accept the request's signature (" + code + "): " +
			"check the secret key and this machine's clock"
	case "AccessDenied", "AccessDeniedException", "AllAccessDisabled", "Forbidden":
		return explainDenial(message, call)
	case "NotFound", "UnknownError": // the SDK's names for a reply that has no code
		return fmt.Sprintf("the reply (HTTP %d) is not one of AWS's: check the endpoint and any proxy", status)
	case "InvalidObjectState":
		return "the object is archived (" + said + "): restore it, and keep the table out of archive storage classes"
	}
	switch {
	case Expired(api):
		return "the AWS credentials have expired: renew them (for single sign-on, run `aws sso login`)"
	case strings.HasPrefix(code, "KMS.") || code == "GlueEncryptionException":
		return "the KMS key cannot be used (" + said + "): " +
			"check that it exists in this region, is enabled, and is open to this identity"
	case Throttled(api) || status == http.StatusTooManyRequests:
		return "AWS kept throttling " + call.Action + " (" + said + "): try again later, or run fewer syncs at once"
	case status == http.StatusNotImplemented:
		return "the endpoint does not support this request (" + said + "): use AWS itself or a fuller emulator"
	case status >= http.StatusInternalServerError:
		return "AWS kept failing " + call.Action + " (" + said + "): try again later"
	}
	return said
}

var deniedAction = regexp.MustCompile(
	`not authorized to perform: ([\w-]+:\w+)(?: on (?:resource: )?"?(arn:[^\s"]+))?`)

// explainDenial prefers the action that the reply names, since one request can need
// several: a read of a missing key needs s3:ListBucket, and of an encrypted one KMS.
func explainDenial(message string, call Call) string {
	if match := deniedAction.FindStringSubmatch(message); match != nil {
		call.Action, call.Resource = match[1], cmp.Or(match[2], call.Resource)
	}
	lower := strings.ToLower(message)
	remedy := "allow " + call.Action + " on " + call.Resource
	switch {
	case NamesLakeFormation(message):
		remedy = "grant this identity " + cmp.Or(call.Grant, "that permission") + " in Lake Formation, " +
			"which it needs beside " + call.Action + " in IAM"
	case strings.HasPrefix(call.Action, "kms:"):
		remedy += ", in IAM and in the KMS key's policy"
	case strings.Contains(lower, "kms") || strings.Contains(lower, "ciphertext"):
		remedy = "allow kms:Decrypt and kms:GenerateDataKey on the KMS key, in IAM and in the key's policy"
	case strings.Contains(lower, "explicit deny"):
		remedy = "change the policy that denies " + call.Action + " on " + call.Resource
		if call.Action == "s3:PutObject" {
			remedy += ", or pass --kms-key-id if it demands encryption"
		}
	case call.Action == "s3:GetObject" && !strings.Contains(lower, "not authorized"):
		remedy += ", and s3:ListBucket on the bucket"
	}
	if message == "" || lower == "access denied" || lower == "forbidden" {
		return "access denied: " + remedy
	}
	return "access denied: " + remedy + " (AWS said: " + message + ")"
}

func explainNetwork(err error) string {
	endpoint := "AWS"
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
		if target, parseErr := url.Parse(request.URL); parseErr == nil {
			endpoint = target.Scheme + "://" + target.Host
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("cannot trust %s (%v): set AWS_CA_BUNDLE if a proxy signs its certificate", endpoint, err)
	}
	if !Unreachable(err) {
		return fmt.Sprintf("no reply from %s (%v): check the network and try again", endpoint, err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Sprintf("cannot reach %s (%v): check the network, the region, and --endpoint-url or AWS_ENDPOINT_URL",
		endpoint, err)
}

// Unreachable reports whether no connection could be made at all.
func Unreachable(err error) bool {
	op, failed := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return failed && (op.Op == "dial" || op.Op == "proxyconnect") || untrusted || errors.Is(err, http.ErrSchemeMismatch)
}

// OneLine makes a service's text safe to print, and cuts it to a readable length:
// a validation error can quote a whole request.
func OneLine(text string) string {
	const keep = 600
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	text = strings.Join(words, " ")
	if len(text) > 2*keep {
		text = text[:keep] + " ... " + text[len(text)-keep:]
	}
	return strings.ToValidUTF8(text, "")
}

// Partition returns the second field of an ARN in the given region.
func Partition(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}
