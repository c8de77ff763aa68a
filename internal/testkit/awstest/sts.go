package awstest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// STS lets the caller assume the roles that a test has added.
type STS struct {
	mu sync.Mutex
	// externalIDs has an entry for each role, which is empty if the role demands none.
	externalIDs map[string]string
	// sessions are by access key.
	sessions map[string]session
	term     time.Duration
}

type session struct {
	role    string
	policy  *sessionPolicy
	expires time.Time
}

// AddRole creates a role that trusts the caller, with an external id unless that is empty.
func (s *STS) AddRole(arn, externalID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.externalIDs[arn] = externalID
}

// SetTerm makes later sessions last that long, whatever they ask for.
func (s *STS) SetTerm(term time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term = term
}

// Signer is who signed a request, and for which region.
type Signer struct {
	// Role is the ARN of the role that was assumed, and empty for the caller's own credentials.
	Role, Region string
}

// Account returns the account that the signer acts in.
func (s Signer) Account() string {
	if s.Role == "" {
		return Account
	}
	return strings.Split(s.Role, ":")[4]
}

var credentialScope = regexp.MustCompile(`Credential=([^/]*)/[0-9]+/([^/]+)/([^/]+)/`)

// scopeOf returns the parts of a request's signature, which an unsigned request leaves to the defaults.
func scopeOf(r *http.Request) (key, region, service string) {
	if scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization")); scope != nil {
		return scope[1], scope[2], scope[3]
	}
	return "", Region, ""
}

func (s *STS) sessionOf(key string) session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[key]
}

// fault is AWS's answer to a request that the session may not make.
func (s session) fault(r Request) Fault {
	switch {
	case s.role != "" && time.Now().After(s.expires):
		return Fault{Code: "ExpiredToken", Message: "The provided token has expired."}
	case s.policy != nil && !s.policy.allows(r):
		return Denied(r)
	}
	return Fault{}
}

func (s *STS) parse(by Signer, body []byte) call {
	form, _ := url.ParseQuery(string(body))
	operation := form.Get("Action")
	return call{
		Request: Request{
			Service: "sts", Operation: operation, Action: "sts:" + operation, AssumedRole: form.Get("RoleArn"),
		},
		run: func(Fault) reply {
			switch operation {
			case "AssumeRole":
				return s.assume(form)
			case "GetCallerIdentity":
				type result struct{ Account string }
				return xmlReply(http.StatusOK, "GetCallerIdentityResponse",
					struct{ GetCallerIdentityResult result }{result{by.Account()}})
			}
			return stsError(http.StatusBadRequest, "InvalidAction", "awstest does not have "+operation)
		},
	}
}

func (s *STS) assume(form url.Values) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	opened := session{role: form.Get("RoleArn")}
	seconds, _ := strconv.Atoi(form.Get("DurationSeconds"))
	policy := form.Get("Policy")
	switch demanded, exists := s.externalIDs[opened.role]; {
	case !exists || demanded != "" && demanded != form.Get("ExternalId"):
		return stsError(http.StatusForbidden, "AccessDenied", "User: arn:aws:iam::"+Account+
			":user/test is not authorized to perform: sts:AssumeRole on resource: "+opened.role)
	case seconds < 900 || seconds > 3600 || len(policy) > 2048:
		return stsError(http.StatusBadRequest, "ValidationError", "The duration or the policy is out of bounds")
	case policy != "" && json.Unmarshal([]byte(policy), &opened.policy) != nil:
		return stsError(http.StatusBadRequest, "MalformedPolicyDocument", "Syntax errors in policy.")
	}
	opened.expires = time.Now().Add(time.Duration(seconds) * time.Second)
	if s.term != 0 {
		opened.expires = time.Now().Add(s.term)
	}
	key := fmt.Sprintf("ASIA%016d", len(s.sessions))
	s.sessions[key] = opened

	type credentials struct {
		AccessKeyID                               string `xml:"AccessKeyId"`
		SecretAccessKey, SessionToken, Expiration string
	}
	type result struct{ Credentials credentials }
	issued := credentials{key, "test", "test", opened.expires.UTC().Format(time.RFC3339)}
	return xmlReply(http.StatusOK, "AssumeRoleResponse", struct{ AssumeRoleResult result }{result{issued}})
}

func stsError(status int, code, message string) reply {
	type detail struct{ Code, Message string }
	return xmlReply(status, "ErrorResponse", struct{ Error detail }{detail{code, message}})
}

// sessionPolicy is a policy whose statements all allow. Only S3's resources are told apart.
type sessionPolicy struct {
	Statement []struct{ Action, NotAction, Resource patterns }
}

func (p *sessionPolicy) allows(r Request) bool {
	keys := r.Keys
	if keys == nil {
		keys = []string{r.Key}
	}
	for _, action := range append([]string{r.Action}, r.Also...) {
		for _, key := range keys {
			if !p.allowsOn(action, "arn:aws:s3:::"+r.Bucket+"/"+key) {
				return false
			}
		}
	}
	return true
}

func (p *sessionPolicy) allowsOn(action, resource string) bool {
	for _, s := range p.Statement {
		if (s.Action.match(action) || s.NotAction != nil && !s.NotAction.match(action)) && s.Resource.match(resource) {
			return true
		}
	}
	return false
}

// patterns is one string or several, in which * matches anything.
type patterns []*regexp.Regexp

// UnmarshalJSON implements json.Unmarshaler.
func (p *patterns) UnmarshalJSON(text []byte) error {
	var globs []string
	err := json.Unmarshal([]byte("["+strings.Trim(string(text), "[]")+"]"), &globs)
	for _, glob := range globs {
		*p = append(*p, regexp.MustCompile("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*")+"$"))
	}
	return err
}

func (p patterns) match(text string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}
