package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

func TestReaderHidesAMessageUntilItIsSettled(t *testing.T) {
	server := awstest.New(t)
	load := func(context.Context) (aws.Config, error) { return server.Config(), nil }
	reader := &queue.Reader{SQS: queue.New(load), URL: server.SQS.CreateQueue("q"), Visibility: 2 * time.Second}
	server.SQS.Send("q", "done")
	server.SQS.Send("q", "failed")
	got, err := reader.Receive(t.Context())
	if err != nil || len(got) != 2 || got[0].Body != "done" || got[0].Receives != 1 {
		t.Fatalf("received %+v: %v", got, err)
	}
	for len(server.Requests("ChangeMessageVisibility")) < 2 {
		time.Sleep(10 * time.Millisecond)
	}

	if err := reader.Delete(t.Context(), got[0].Receipt); err != nil {
		t.Fatal(err)
	}
	if err := reader.Redeliver(t.Context(), got[1].Receipt, time.Hour); err != nil {
		t.Fatal(err)
	}
	time.Sleep(reader.Visibility / 3)
	if left := server.SQS.Messages("q"); len(left) != 1 || left[0].Hidden != time.Hour {
		t.Errorf("the queue has %+v", left)
	}
}
