package athenaquery_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/athenaquery"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

var oneRow = [][]string{{"42", "x"}, {"second", "row"}}

func TestFirstRow(t *testing.T) {
	busy := awstest.Fault{Code: "TooManyRequestsException"}
	for name, test := range map[string]struct {
		options  athenaquery.Options
		outcomes []awstest.Outcome // the last one repeats
		hook     awstest.Hook
		queries  int
		failure  string
	}{
		"back in the queue": {
			outcomes: []awstest.Outcome{{States: []string{"RUNNING", "QUEUED"}, Rows: oneRow}}, queries: 1,
		},
		"passing failure": {
			outcomes: []awstest.Outcome{{Fail: "internal", Retryable: true}, {Rows: oneRow}}, queries: 2,
		},
		"failure that stays": {
			outcomes: []awstest.Outcome{{Fail: "internal", Retryable: true}}, queries: 4, failure: "internal",
		},
		"lasting failure": {
			outcomes: []awstest.Outcome{{Fail: "COLUMN_NOT_FOUND:\nline 1"}}, queries: 1,
			failure: "query-1 failed: COLUMN_NOT_FOUND: line 1",
		},
		"cancelled by others": {
			outcomes: []awstest.Outcome{{States: []string{"CANCELLED"}}}, queries: 1, failure: "it was cancelled",
		},
		"no row":             {outcomes: []awstest.Outcome{{Rows: [][]string{}}}, queries: 1, failure: "no row"},
		"no room at first":   {hook: awstest.First(awstest.Attempts+1, busy), queries: 1},
		"no room ever":       {hook: awstest.Always(busy), failure: "throttling"},
		"start's reply lost": {hook: awstest.First(1, awstest.Fault{Drop: true, After: true}), queries: 1},
		"denied": {
			hook:    awstest.Always(awstest.Fault{Code: "AccessDeniedException"}),
			failure: "athena:StartQueryExecution on arn:aws:athena:us-east-1:*:workgroup/primary",
		},
		"unknown workgroup":  {options: athenaquery.Options{WorkGroup: "nope"}, failure: "--workgroup"},
		"no result location": {options: athenaquery.Options{WorkGroup: "bare"}, failure: "--output-location"},
		"own result location": {
			options: athenaquery.Options{WorkGroup: "bare", OutputLocation: "s3://results/"}, queries: 1,
		},
		"own account's id": {options: athenaquery.Options{CatalogID: awstest.Account}, queries: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := awstest.New(t)
			server.Athena.SetWorkGroup("bare", "")
			server.Intercept(test.hook)
			server.Athena.Script(func(string) awstest.Outcome {
				if test.outcomes == nil {
					return awstest.Outcome{Rows: oneRow}
				}
				return test.outcomes[min(len(server.Athena.Queries()), len(test.outcomes)-1)]
			})
			row, err := athenaquery.New(server.Config(), test.options).FirstRow(t.Context(), "SELECT 1")
			if test.failure == "" && (err != nil || !slices.Equal(row, oneRow[0])) ||
				test.failure != "" && (err == nil || !strings.Contains(err.Error(), test.failure)) {
				t.Errorf("got %q and error %v, want failure %q", row, err, test.failure)
			}
			if got := len(server.Athena.Queries()); got != test.queries {
				t.Errorf("started %d queries, want %d", got, test.queries)
			}
		})
	}
}

func TestCancellingStopsTheQuery(t *testing.T) {
	server := awstest.New(t)
	server.Athena.Script(func(string) awstest.Outcome { return awstest.Outcome{Hang: true} })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.Intercept(awstest.Always(awstest.Fault{Then: cancel}, "GetQueryExecution"))
	err := athenaquery.New(server.Config(), athenaquery.Options{}).Run(ctx, "SELECT 1")
	if state := server.Athena.Queries()[0].State; !errors.Is(err, context.Canceled) || state != "CANCELLED" {
		t.Errorf("got error %v, and left the query %s", err, state)
	}
}

func TestLongStatementIsNotSent(t *testing.T) {
	server := awstest.New(t)
	err := athenaquery.New(server.Config(), athenaquery.Options{}).
		Run(t.Context(), strings.Repeat(" ", ddl.MaxStatementBytes+1))
	if err == nil || len(server.Requests()) > 0 {
		t.Errorf("got error %v after %d requests", err, len(server.Requests()))
	}
}

func TestAQueryThatNeverEndsIsStopped(t *testing.T) {
	server := awstest.New(t)
	server.Athena.Script(func(string) awstest.Outcome { return awstest.Outcome{Hang: true} })
	runner := athenaquery.New(server.Config(), athenaquery.Options{})
	runner.SetPatience(time.Millisecond)
	err := runner.Run(t.Context(), "SELECT 1")
	state := server.Athena.Queries()[0].State
	if err == nil || !strings.Contains(err.Error(), "did not end within") || state != "CANCELLED" {
		t.Errorf("got error %v, and left the query %s", err, state)
	}
}
