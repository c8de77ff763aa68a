package awstest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/glue"
	gluetypes "github.com/aws/aws-sdk-go-v2/service/glue/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/storage"
)

// The suites of storage and catalog show what the server accepts. These tests show
// that it also refuses what AWS would.

// outcome is the error code of a call, or "" for success.
func outcome[Output any](_ Output, err error) string {
	if code := awserr.Code(err); code != "" || err == nil {
		return code
	}
	return err.Error()
}

func want(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestGlueChecksColumns(t *testing.T) {
	server := awstest.New(t)
	server.Glue.CreateDatabase("db")
	client := glue.NewFromConfig(server.Config())
	create := func(hiveType, comment string) string {
		defer server.Glue.DropTable("db", "t")
		descriptor := &gluetypes.StorageDescriptor{
			Columns: []gluetypes.Column{{Name: new("c"), Type: &hiveType, Comment: &comment}},
		}
		return outcome(client.CreateTable(t.Context(), &glue.CreateTableInput{
			DatabaseName: new("DB"), TableInput: &gluetypes.TableInput{Name: new("T"), StorageDescriptor: descriptor},
		}))
	}
	for _, good := range []string{"int", "decimal(38,38)", "array<map<date,struct<1 é.$:binary,b:array<int>>>>"} {
		want(t, good, create(good, ""), "")
	}
	for _, bad := range []string{
		"", "integer", "long", "decimal(5, 2)", "decimal(39,0)", "struct<>", "struct<a-b:int>", "struct<`a`:int>",
		"struct<a:int,>", "array<int", "array<int>>", "map<array<int>,int>", "map<int>",
	} {
		want(t, bad, create(bad, ""), "InvalidInputException")
	}
	want(t, "line break", create("int", "a\nb"), "ValidationException")
	want(t, "long comment", create("int", strings.Repeat("x", 256)), "ValidationException")
}

func TestGlueChecksBatches(t *testing.T) {
	server := awstest.New(t)
	server.Glue.PutTable("db", awstest.Table{Name: "t", PartitionKeys: []awstest.Column{{Name: "k", Type: "string"}}})
	client := glue.NewFromConfig(server.Config())
	add := func(n int, values ...string) string {
		return outcome(client.BatchCreatePartition(t.Context(), &glue.BatchCreatePartitionInput{
			DatabaseName: new(
				"db",
			),
			TableName:          new("t"),
			PartitionInputList: slices.Repeat([]gluetypes.PartitionInput{{Values: values}}, n),
		}))
	}
	want(t, "100 adds", add(100, "a"), "")
	want(t, "101 adds", add(101, "a"), "ValidationException")
	want(t, "empty value", add(1, ""), "ValidationException")
	want(t, "two values", add(1, "a", "b"), "InvalidInputException")
	want(t, "26 drops", outcome(client.BatchDeletePartition(t.Context(), &glue.BatchDeletePartitionInput{
		DatabaseName: new(
			"db",
		),
		TableName:          new("t"),
		PartitionsToDelete: slices.Repeat([]gluetypes.PartitionValueList{{Values: []string{"a"}}}, 26),
	})), "ValidationException")
}

func TestS3Refusals(t *testing.T) {
	server := awstest.New(t)
	server.S3.Put("s3://lake/a", nil)
	client := s3.NewFromConfig(server.Config(), func(o *s3.Options) { o.UsePathStyle = true })
	put := func(key string, match, noneMatch *string) string {
		return outcome(
			client.PutObject(t.Context(),
				&s3.PutObjectInput{Bucket: new("lake"), Key: &key, IfMatch: match, IfNoneMatch: noneMatch}),
		)
	}
	want(t, "match on a missing key", put("b", new("x"), nil), "NoSuchKey")
	want(t, "match any", put("a", new("*"), nil), "NotImplemented")
	want(t, "none match an ETag", put("a", nil, new("x")), "NotImplemented")
	want(t, "long key", put(strings.Repeat("k", 1025), nil, nil), "KeyTooLongError")
	want(t, "1001 deletions", outcome(client.DeleteObjects(t.Context(), &s3.DeleteObjectsInput{
		Bucket: new(
			"lake",
		),
		Delete: &s3types.Delete{Objects: slices.Repeat([]s3types.ObjectIdentifier{{Key: new("a")}}, 1001)},
	})), "MalformedXML")
}

func TestETagIsOpaqueUnderKMS(t *testing.T) {
	const md5OfNothing = "d41d8cd98f00b204e9800998ecf8427e"
	server := awstest.New(t)
	store := storage.NewS3(server.Config(), storage.S3Options{})
	for _, kms := range []bool{false, true} {
		server.S3.CreateBucket("lake", awstest.Bucket{KMS: kms})
		etag, err := store.Put(t.Context(), "s3://lake/a", nil, storage.PutOptions{})
		if err != nil || (etag == md5OfNothing) == kms {
			t.Errorf("KMS %v: ETag %q, error %v", kms, etag, err)
		}
	}
}

func TestABlockedRequestLandsAfterItsSenderLeft(t *testing.T) {
	server := awstest.New(t)
	server.S3.CreateBucket("lake", awstest.Bucket{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	landed := make(chan struct{})
	server.Intercept(func(request context.Context, _ awstest.Request) awstest.Fault {
		cancel()
		<-request.Done()
		return awstest.Fault{Then: func() { close(landed) }}
	})
	_, err := storage.NewS3(server.Config(), storage.S3Options{}).
		Put(ctx, "s3://lake/a", []byte("late"), storage.PutOptions{})
	<-landed
	if body, _ := server.S3.Get("s3://lake/a"); err == nil || string(body) != "late" {
		t.Errorf("got error %v, and the object holds %q", err, body)
	}
	logged := server.Writes()[0]
	want(t, "log", fmt.Sprint(logged, " ", logged.Action, " ", logged.BytesIn), "PutObject s3://lake/a s3:PutObject 4")
}

func TestSQS(t *testing.T) {
	server, ctx := awstest.New(t), t.Context()
	url := server.SQS.CreateQueue("q")
	client := sqs.NewFromConfig(server.Config())
	want(t, "lookup", outcome(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("q")})), "")
	want(t, "no queue", outcome(client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("nope")})),
		"QueueDoesNotExist")
	want(
		t,
		"delayed",
		outcome(
			client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &url, MessageBody: new("later"), DelaySeconds: 60}),
		),
		"",
	)

	var entries []sqstypes.SendMessageBatchRequestEntry
	for i := range 11 {
		entries = append(entries,
			sqstypes.SendMessageBatchRequestEntry{Id: new(fmt.Sprint(i)), MessageBody: new(fmt.Sprint("body ", i))})
	}
	want(t, "11 entries",
		outcome(client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &url, Entries: entries})),
		"TooManyEntriesInBatchRequest")
	server.Intercept(
		awstest.First(1, awstest.Fault{Entry: func(i int) string { return map[int]string{0: "InternalError"}[i] }}),
	)
	sent, err := client.SendMessageBatch(ctx, &sqs.SendMessageBatchInput{QueueUrl: &url, Entries: entries[:3]})
	if err != nil || len(sent.Failed) != 1 || len(sent.Successful) != 2 {
		t.Fatalf("sent %+v, error %v", sent, err)
	}
	got, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: &url, MaxNumberOfMessages: 10})
	if err != nil || len(got.Messages) != 2 {
		t.Fatalf("received %+v, error %v", got, err)
	}
	want(
		t,
		"delete",
		outcome(
			client.DeleteMessage(ctx,
				&sqs.DeleteMessageInput{QueueUrl: &url, ReceiptHandle: got.Messages[0].ReceiptHandle}),
		),
		"",
	)
	want(
		t,
		"bad handle",
		outcome(
			client.ChangeMessageVisibility(ctx,
				&sqs.ChangeMessageVisibilityInput{QueueUrl: &url, ReceiptHandle: new("x")}),
		),
		"ReceiptHandleIsInvalid",
	)
	want(t, "change", outcome(client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{
		QueueUrl: &url,
		Entries: []sqstypes.ChangeMessageVisibilityBatchRequestEntry{
			{Id: new("a"), ReceiptHandle: got.Messages[1].ReceiptHandle, VisibilityTimeout: 5},
		},
	})), "")
	if left := server.SQS.Messages("q"); len(left) != 2 || left[1].Body != "body 2" || left[1].Hidden != 5*time.Second {
		t.Errorf("left %+v", left)
	}
}
