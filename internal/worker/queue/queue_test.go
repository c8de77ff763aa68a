package queue

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func with(cfg aws.Config) *SQS {
	return New(func(context.Context) (aws.Config, error) { return cfg, nil })
}

func TestURLComesFromTheARN(t *testing.T) {
	for arn, want := range map[string]string{
		"arn:aws:sqs:eu-west-1:111122223333:q":     "https://sqs.eu-west-1.amazonaws.com/111122223333/q",
		"arn:aws-cn:sqs:cn-north-1:111122223333:q": "https://sqs.cn-north-1.amazonaws.com.cn/111122223333/q",
	} {
		if got, _, err := with(aws.Config{Region: "us-east-1"}).locate(t.Context(), arn); err != nil || got != want {
			t.Errorf("%s gives %s, %v", arn, got, err)
		}
	}
}

func TestSendRepeatsOnlyFailedEntries(t *testing.T) {
	server := awstest.New(t)
	server.SQS.CreateQueue("q")
	var bodies []string
	for i := range 25 {
		bodies = append(bodies, strconv.Itoa(i))
	}
	server.Intercept(
		awstest.First(1, awstest.Fault{Entry: func(i int) string { return map[int]string{3: "InternalError"}[i] }}),
	)
	if err := with(server.Config()).Send(t.Context(), server.SQS.ARN("q"), bodies, 5*time.Second); err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, m := range server.SQS.Messages("q") {
		if seen[m.Body] || m.Hidden != 5*time.Second {
			t.Errorf("unexpected %+v", m)
		}
		seen[m.Body] = true
	}
	if len(seen) != len(bodies) {
		t.Errorf("%d messages arrived", len(seen))
	}

	server.Intercept(awstest.Always(awstest.Fault{Entry: func(int) string { return "InternalError" }}))
	failed := with(server.Config()).Send(t.Context(), server.SQS.ARN("q"), bodies, 0)
	if failed == nil || !strings.Contains(failed.Error(), "InternalError") {
		t.Errorf("entries that keep failing give %v", failed)
	}
}
