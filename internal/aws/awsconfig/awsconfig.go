// Package awsconfig loads AWS settings the SDK's own way, and fits its connections
// and retries to a run that makes thousands of requests.
package awsconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"

	"github.com/deltasync/deltasync/internal/aws/awserr"
)

// Options override the environment and the shared files. Empty ones do not.
type Options struct {
	Profile  string
	Region   string
	Endpoint string
	// Timeout is how long a request may go without a byte moving. Zero means 30 seconds.
	Timeout time.Duration
	// OnRetry, if set, is told when a request that timed out is tried again. Any
	// goroutine may call it.
	OnRetry func(message string)
}

var regionPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)

// Load makes no network call: credentials are fetched by the first request.
func Load(ctx context.Context, options Options) (aws.Config, error) {
	profile := cmp.Or(options.Profile, os.Getenv("AWS_PROFILE"))
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithSharedConfigProfile(options.Profile),
		config.WithRegion(options.Region),
		config.WithHTTPClient(httpClient(cmp.Or(options.Timeout, defaultTimeout))),
		config.WithLogger(logging.Nop{}),
		config.WithDefaultsMode(aws.DefaultsModeLegacy), // "auto" would call the instance metadata service.
	)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return aws.Config{}, fmt.Errorf("there is no AWS profile %q: "+
			"check --profile and AWS_PROFILE against `aws configure list-profiles`", cmp.Or(missing.Profile, profile))
	}
	if err != nil {
		return aws.Config{}, fmt.Errorf("cannot load the AWS settings (%w): "+
			"check the AWS_* variables and the files in ~/.aws", err)
	}
	if options.Endpoint != "" {
		cfg.BaseEndpoint = &options.Endpoint
		cfg.ConfigSources = append([]any{fixedEndpoint(options.Endpoint)}, cfg.ConfigSources...)
	}
	if err := check(cfg); err != nil {
		return aws.Config{}, err
	}
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		cfg.HTTPClient = client.Freeze() // Otherwise each service client gets a pool of its own.
	}
	adaptive := cfg.RetryMode == aws.RetryModeAdaptive
	cfg.Retryer = func() aws.Retryer { return newRetryer(adaptive, options.OnRetry) }
	if cache, ok := cfg.Credentials.(*aws.CredentialsCache); ok {
		explain := func(err error) error { return &awserr.CredentialsError{Profile: profile, Err: err} }
		cfg.Credentials = &credentials{CredentialsCache: cache, explain: explain}
	}
	return cfg, nil
}

func check(cfg aws.Config) error {
	if cfg.Region == "" {
		return awserr.ErrNoRegion
	}
	if !regionPattern.MatchString(cfg.Region) {
		return fmt.Errorf("%q is not an AWS region: give one such as us-east-1 in --region or AWS_REGION", cfg.Region)
	}
	if cfg.BaseEndpoint == nil {
		return nil
	}
	u, err := url.Parse(*cfg.BaseEndpoint)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%q is not an endpoint's URL: "+
			"give one such as http://localhost:4566 in --endpoint-url or AWS_ENDPOINT_URL", *cfg.BaseEndpoint)
	}
	return nil
}

// fixedEndpoint makes the option win over variables such as AWS_ENDPOINT_URL_S3.
type fixedEndpoint string

func (e fixedEndpoint) GetServiceBaseEndpoint(context.Context, string) (string, bool, error) {
	return string(e), true, nil
}
