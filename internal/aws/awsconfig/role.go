package awsconfig

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

const (
	// sessionName is what CloudTrail shows in the role's account.
	sessionName = "deltasync"
	// sessionTerm is the most that AWS allows a role which another role assumes.
	sessionTerm = time.Hour
	// renewBefore keeps a request and its retries from outliving their credentials.
	renewBefore = 5 * time.Minute
)

// Identity is who signs a request, and for which region. What is empty is as the environment has it.
type Identity struct {
	Role   Role
	Region string
}

// Role is an IAM role to assume. The zero value is none.
type Role struct {
	ARN        string
	ExternalID string
}

// String leaves out the external id.
func (r Role) String() string { return r.ARN }

// Account returns the account that the role acts in.
func (r Role) Account() string {
	parsed, _ := arn.Parse(r.ARN) // No role has no account.
	return parsed.AccountID
}

var (
	roleARN    = regexp.MustCompile(`^arn:aws[a-z-]*:iam::[0-9]{12}:role/([!-~]+/)?[\w+=,.@-]{1,64}$`)
	externalID = regexp.MustCompile(`^[\w+=,.@:/-]+$`)
	regionName = regexp.MustCompile(`^[a-z]{2,}(-[a-z]+)+-[0-9]+$`)
)

// IsRoleARN reports whether text names an IAM role.
func IsRoleARN(text string) bool { return roleARN.MatchString(text) }

// IsExternalID reports whether STS takes text for an external id.
func IsExternalID(text string) bool {
	return len(text) >= 2 && len(text) <= 1224 && externalID.MatchString(text)
}

// IsRegion reports whether text has the form of the names of AWS's regions.
func IsRegion(text string) bool { return regionName.MatchString(text) }

// Assume returns the role's credentials, which the first request fetches with those of cfg. They hold in
// every region, and are renewed before they expire. A policy, if given, narrows what the role allows.
func (r Role) Assume(cfg aws.Config, policy string) aws.CredentialsProvider {
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), r.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = sessionName, sessionTerm
		if r.ExternalID != "" {
			o.ExternalID = &r.ExternalID
		}
		if policy != "" {
			o.Policy = &policy
		}
	})
	cache := aws.NewCredentialsCache(provider, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
	return &credentials{CredentialsCache: cache, explain: r.explain}
}

func (r Role) explain(err error) error {
	if own, ok := errors.AsType[*awserr.CredentialsError](err); ok {
		return own
	}
	cause := awserr.Explain(err, awserr.Call{Action: "sts:AssumeRole", Resource: r.ARN}).Error()
	denied := awserr.Code(err) == "AccessDenied"
	if denied {
		cause += "; the role must also trust this identity, " + r.describeExternalID() +
			", and a stack must have it in AllowedRoles"
	}
	if r.ExternalID != "" {
		cause = strings.ReplaceAll(cause, "'"+r.ExternalID+"'", "'...'") // STS quotes a value that it rejects.
	}
	return &awserr.CredentialsError{Role: r.ARN, Denied: denied, Err: errors.New(cause)}
}

func (r Role) describeExternalID() string {
	if r.ExternalID == "" {
		return "with no external id unless you give one"
	}
	return "with the external id that you gave"
}
