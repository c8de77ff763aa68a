package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambdacontext"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/metrics"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

const (
	// sweepURLVariable names the folder of the scheduled sweep, which no commit's event does.
	sweepURLVariable = "DELTASYNC_SWEEP_URL"
	// moreFoldersVariable names any others, as in "logs/,finance/delta/".
	moreFoldersVariable = "DELTASYNC_MORE_FOLDERS"
	// maxTables is the template's batch size, so that no table waits for another.
	maxTables = 10
)

// NewHandler returns the Lambda function that the variables describe.
func NewHandler(getenv func(string) string, log *slog.Logger) *Handler {
	connector := connect.New(awsconfig.Options{OnRetry: LogRetries(log)})
	spreading, err := spreadingOf(getenv)
	h := New(Options{
		// A custom runtime is free to use the function's Handler property.
		Upkeep:    getenv("_HANDLER") == "upkeep",
		Connector: connector,
		Queue:     queue.New(connector.AWS),
		Getenv:    getenv,
		Rules:     &config.Cache{},
		Folders:   func(*config.Config) []string { return sweptFolders(getenv) },
		OneAlarm:  true,
		Spreading: spreading,
		Log:       log,
		Meter:     metrics.CloudWatch{Function: cmp.Or(getenv("AWS_LAMBDA_FUNCTION_NAME"), "deltasync")},
	})
	if err != nil {
		h.Failure(context.Background(), "bad configuration", err)
	}
	return h
}

func sweptFolders(getenv func(string) string) (folders []string) {
	if url := getenv(sweepURLVariable); url != "" {
		folders = append(folders, strings.TrimSuffix(url, "/"))
	}
	for folder := range strings.SplitSeq(getenv(moreFoldersVariable), ",") {
		url := "s3://" + strings.TrimSuffix(folder, "/")
		if folder != "" && !slices.Contains(folders, url) {
			folders = append(folders, url)
		}
	}
	return folders
}

// Invoke answers a batch from SQS with the messages that failed, and any other
// event with an error if it did.
func (h *Handler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	invoked := *h
	if request, ok := lambdacontext.FromContext(ctx); ok {
		invoked.log = h.log.With("requestId", request.AwsRequestID)
	}
	batch := event.Parse(payload)
	// What an earlier invocation gave up on must not keep its place.
	return reply(batch, invoked.Work(ctx, NewRoom(maxTables), batch))
}

// reply takes the error of each message of the batch.
func reply(batch event.Batch, errs []error) ([]byte, error) {
	failures := []events.SQSBatchItemFailure{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		if !batch.Queued {
			return nil, err
		}
		failures = append(failures, events.SQSBatchItemFailure{ItemIdentifier: batch.Messages[i].ID})
	}
	return json.Marshal(events.SQSEventResponse{BatchItemFailures: failures})
}
