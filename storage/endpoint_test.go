//go:build endpoint

package storage_test

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/storage"
)

func TestEndpointS3(t *testing.T) {
	if os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Fatal("set AWS_ENDPOINT_URL to the emulator to test against")
	}
	cfg, err := awsconfig.Load(t.Context(), awsconfig.Options{})
	check(t, err)
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
	bucket := "deltasync-" + strings.ToLower(rand.Text())
	input := &s3.CreateBucketInput{Bucket: &bucket}
	if cfg.Region != "us-east-1" {
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{
			LocationConstraint: types.BucketLocationConstraint(cfg.Region),
		}
	}
	_, err = client.CreateBucket(t.Context(), input)
	check(t, err)

	store := storage.NewS3(cfg, storage.S3Options{})
	runContract(t, contract,
		func(t *testing.T) fixture { return fixture{t, store, "s3://" + bucket + "/" + rand.Text()} })

	var left []storage.Info
	for info, err := range store.List(t.Context(), storage.Query{Prefix: "s3://" + bucket + "/"}) {
		check(t, err)
		left = append(left, info)
	}
	check(t, store.Delete(t.Context(), left))
	_, err = client.DeleteBucket(t.Context(), &s3.DeleteBucketInput{Bucket: &bucket})
	check(t, err)
}
