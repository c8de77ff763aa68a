//go:build endpoint

package worker

import (
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/queue"
	"github.com/deltasync/deltasync/storage"
)

// endpoint is a bucket that notifies a queue, on an emulator.
type endpoint struct {
	handler            *Handler
	sqs                *sqs.Client
	bucket             string
	queueURL, queueARN string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEndpoint(t *testing.T, log io.Writer) *endpoint {
	if os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Fatal("set AWS_ENDPOINT_URL to the emulator to test against")
	}
	ctx, connector, name := t.Context(), connect.New(awsconfig.Options{}), "deltasync-"+strings.ToLower(rand.Text())
	cfg, err := connector.AWS(ctx)
	check(t, err)
	env := map[string]string{"DELTASYNC_CATALOG": "file"}
	e := &endpoint{sqs: sqs.NewFromConfig(cfg), bucket: name}
	e.handler = NewHandler(func(name string) string { return env[name] }, slog.New(slog.NewJSONHandler(log, nil)))

	created, err := e.sqs.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "1800"}})
	check(t, err)
	described, err := e.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: created.QueueUrl, AttributeNames: []sqstypes.QueueAttributeName{"QueueArn"}})
	check(t, err)
	e.queueURL, e.queueARN = *created.QueueUrl, described.Attributes["QueueArn"]

	buckets, input := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true }), &s3.CreateBucketInput{Bucket: &name}
	if cfg.Region != "us-east-1" {
		input.CreateBucketConfiguration = &s3types.CreateBucketConfiguration{LocationConstraint: s3types.BucketLocationConstraint(cfg.Region)}
	}
	_, err = buckets.CreateBucket(ctx, input)
	check(t, err)
	// With no filter, the handler also hears of all that it writes itself.
	_, err = buckets.PutBucketNotificationConfiguration(ctx, &s3.PutBucketNotificationConfigurationInput{
		Bucket: &name,
		NotificationConfiguration: &s3types.NotificationConfiguration{
			QueueConfigurations: []s3types.QueueConfiguration{{QueueArn: &e.queueARN, Events: []s3types.Event{"s3:ObjectCreated:*"}}},
		},
	})
	check(t, err)
	return e
}

// drain hands the queue's messages to the handler, until it stays empty for some seconds.
func (e *endpoint) drain(t *testing.T, seconds int32) (failed int) {
	for {
		received, err := e.sqs.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{
			QueueUrl: &e.queueURL, MaxNumberOfMessages: 1, WaitTimeSeconds: seconds,
			MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"ApproximateReceiveCount"},
		})
		check(t, err)
		if len(received.Messages) == 0 {
			return failed
		}
		m := received.Messages[0]
		receipt := queue.Receipt{Queue: e.queueARN, ID: *m.MessageId, Handle: *m.ReceiptHandle}
		receipt.Receives, _ = strconv.Atoi(m.Attributes["ApproximateReceiveCount"])
		if invoke(t, e.handler, eventtest.SQS(eventtest.Message{Receipt: receipt, Body: *m.Body})) != nil {
			failed++
			continue
		}
		_, err = e.sqs.DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: &e.queueURL, ReceiptHandle: m.ReceiptHandle})
		check(t, err)
	}
}

func TestEndpointCommitReachesItsManifest(t *testing.T) {
	var log strings.Builder
	ctx, e := t.Context(), newEndpoint(t, io.MultiWriter(&log, t.Output()))
	table := "s3://" + e.bucket + "/my lake/env=prod/t"
	store, manifest := e.handler.store(table, config.Access{}), table+"/_symlink_format_manifest/p=a/manifest"
	expectFiles := func(when string, failed, files int) {
		t.Helper()
		want := ""
		for i := range files {
			want += fmt.Sprintf("%s/p=a/%d\n", table, i)
		}
		if got, _, err := storage.ReadAll(ctx, store, manifest); err != nil || string(got) != want || failed > 0 {
			t.Fatalf("%s, %d messages failed and the manifest is %q: %v", when, failed, got, err)
		}
	}

	for version, actions := range []string{create("x") + "\n" + action("add", "a", "0"), action("add", "a", "1")} {
		_, err := store.Put(ctx, commitKey(table, version), []byte(actions+"\n"), storage.PutOptions{})
		check(t, err)
		expectFiles("after a commit", e.drain(t, 2), version+1)
	}
	if sql, _, err := storage.ReadAll(ctx, store, table+"/_deltasync/catalog.sql"); !strings.Contains(string(sql), "CREATE EXTERNAL TABLE") {
		t.Errorf("the catalog is %q: %v", sql, err)
	}

	check(t, store.Delete(ctx, []storage.Info{{URL: manifest}}))
	check(t, e.handler.queue.Send(ctx, e.queueARN, []string{`{"deltasync":"sweep","url":"s3://` + e.bucket + `","full":true}`}, 0))
	expectFiles("after a full sweep", e.drain(t, 2), 2)

	check(t, e.handler.queue.Send(ctx, e.queueARN, []string{"not JSON"}, 0))
	if failed := e.drain(t, 12); failed != 2 {
		t.Errorf("a bad message failed %d times before its back-off passed 12 seconds, not twice", failed)
	}
	if syncs := strings.Count(log.String(), `"msg":"sync"`); syncs != 3 {
		t.Errorf("two commits and a sweep made %d syncs", syncs)
	}
}
