package awserr

import "strings"

// CredentialsError says that no request could be signed.
type CredentialsError struct {
	// Profile is the profile that was asked for, if any.
	Profile string
	// Role is the one that could not be assumed, if that is the cause.
	Role string
	// Denied says that STS refused the role, so that trying again does not help.
	Denied bool
	Err    error
}

func (e *CredentialsError) Error() string {
	cause := e.Err.Error()
	login := "aws sso login"
	if e.Profile != "" {
		login += " --profile " + e.Profile
	}
	switch {
	case e.Role != "":
		return OneLine("cannot assume the role " + e.Role + ": " + cause)
	case strings.Contains(cause, "no EC2 IMDS role found"): // the last place where the SDK looks
		return "no AWS credentials were found: " +
			"pass --profile, set AWS_PROFILE, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
	case strings.Contains(cause, "SSO"):
		return OneLine("the AWS single sign-on session is missing or has expired: run `" + login + "`")
	}
	cause = strings.TrimPrefix(cause, "failed to refresh cached credentials, ")
	return OneLine("cannot get AWS credentials (" + cause + "): check the profile and the AWS_* variables")
}

// RetryableError keeps the SDK from asking again at every retry of a request.
func (*CredentialsError) RetryableError() bool { return false }
