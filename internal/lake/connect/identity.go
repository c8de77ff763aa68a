package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/layout"
)

// signer is who signs a client's requests.
type signer struct {
	awsconfig.Identity
	// confined keeps a role's writes to S3 within deltasync's own folders, however much more the role allows.
	confined bool
}

func confined(who awsconfig.Identity) signer { return signer{who, who.Role.ARN != ""} }

func unconfined(who awsconfig.Identity) signer { return signer{Identity: who} }

// confinement is a session policy. A session may do only what both it and the role allow.
const confinement = `{"Version":"2012-10-17","Statement":[` +
	`{"Effect":"Allow","NotAction":"s3:*","Resource":"*"},` +
	`{"Effect":"Allow","Action":["s3:Get*","s3:List*"],"Resource":"*"},` +
	`{"Effect":"Allow","Action":["s3:PutObject","s3:PutObjectAcl","s3:DeleteObject","s3:AbortMultipartUpload"],` +
	`"Resource":["arn:PARTITION:s3:::*/` + layout.Own + `/*","arn:PARTITION:s3:::*/` + layout.Manifests + `/*"]}]}`

func (s signer) policy() string {
	if !s.confined {
		return ""
	}
	role, _ := arn.Parse(s.Role.ARN) // The settings have checked it.
	return strings.ReplaceAll(confinement, "PARTITION", role.Partition)
}

// AWS returns the environment's AWS configuration.
func (c *Connector) AWS(ctx context.Context) (aws.Config, error) { return c.load(ctx, c.options) }

// AWSAs returns the AWS configuration of a role and a region.
func (c *Connector) AWSAs(ctx context.Context, who awsconfig.Identity) (aws.Config, error) {
	return c.configure(ctx, unconfined(who))
}

func (c *Connector) load(ctx context.Context, options awsconfig.Options) (aws.Config, error) {
	return c.loaded.get(options.Region, func() (aws.Config, error) {
		// The result is kept for every caller, so it must not depend on this one's deadline.
		return awsconfig.Load(context.WithoutCancel(ctx), options)
	})
}

func (c *Connector) configure(ctx context.Context, s signer) (aws.Config, error) {
	cfg, err := c.AWS(ctx)
	if errors.Is(err, awserr.ErrNoRegion) && s.Region != "" {
		options := c.options
		options.Region = s.Region
		cfg, err = c.load(ctx, options)
	}
	if err != nil {
		return cfg, err
	}
	if s.Role.ARN != "" {
		session := s
		session.Region = "" // One session serves every region.
		cfg.Credentials, err = c.sessions.get(session, func() (aws.CredentialsProvider, error) {
			return s.Role.Assume(cfg, s.policy()), nil
		})
	}
	cfg.Region = cmp.Or(s.Region, cfg.Region)
	return cfg, err
}

// ownAccount returns the account of the environment's credentials. STS tells that to anyone.
func (c *Connector) ownAccount(ctx context.Context, region string) (string, error) {
	if known := c.account.Load(); known != nil {
		return *known, nil
	}
	cfg, err := c.AWSAs(ctx, awsconfig.Identity{Region: region})
	if err != nil {
		return "", err
	}
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		call := awserr.Call{Action: "sts:GetCallerIdentity", Resource: "*"}
		return "", fmt.Errorf("finding the account of these credentials: %w", awserr.Explain(err, call))
	}
	c.account.Store(caller.Account)
	return aws.ToString(caller.Account), nil
}
