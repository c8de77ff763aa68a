// Package athenaquery runs a statement in Athena and waits for its outcome.
package athenaquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/backoff"
)

const (
	firstPoll   = 40 * time.Millisecond
	slowestPoll = time.Second
	stopTimeout = 3 * time.Second
	// maxRuns bounds how often a statement is started, when Athena calls its failure
	// passing or has no room for it even after the SDK's own retries.
	maxRuns = 4
)

// Options say where statements run. All may be empty.
type Options struct {
	WorkGroup      string
	OutputLocation string
	// CatalogID is the account whose Glue catalog the statements are about.
	CatalogID string
}

// Runner is safe for concurrent use.
type Runner struct {
	client     *athena.Client
	options    Options
	arnPrefix  string
	dataSource atomic.Pointer[string]
}

// New returns a runner. It makes no request.
func New(cfg aws.Config, options Options) *Runner {
	options.WorkGroup = cmp.Or(options.WorkGroup, "primary")
	arnPrefix := "arn:" + awserr.Partition(cfg.Region) + ":athena:" + cfg.Region + ":*:"
	client := athena.NewFromConfig(cfg, func(o *athena.Options) { o.Retryer = awserr.AlsoRetry(o.Retryer, "InternalServerException") })
	return &Runner{client: client, options: options, arnPrefix: arnPrefix}
}

// Failure is a statement that Athena ran without success.
type Failure struct {
	QueryID string
	// Reason is in Athena's own words.
	Reason    string
	retryable bool
}

func (f *Failure) Error() string {
	return awserr.OneLine("Athena query " + f.QueryID + " failed: " + f.Reason)
}

// Run executes a statement that is safe to repeat. If ctx ends first, it asks
// Athena to stop the statement, which may yet take effect.
func (r *Runner) Run(ctx context.Context, statement string) error {
	_, err := r.run(ctx, statement)
	return err
}

// FirstRow runs a SELECT and returns the first row of its result, with "" for NULL.
func (r *Runner) FirstRow(ctx context.Context, query string) ([]string, error) {
	id, err := r.run(ctx, query)
	if err != nil {
		return nil, err
	}
	output, err := r.client.GetQueryResults(ctx, &athena.GetQueryResultsInput{QueryExecutionId: id, MaxResults: new(int32(2))})
	if err != nil {
		return nil, r.explain("GetQueryResults", err)
	}
	if output.ResultSet == nil || len(output.ResultSet.Rows) < 2 { // The column names come first.
		return nil, fmt.Errorf("query %s in Athena returned no row", *id)
	}
	var row []string
	for _, datum := range output.ResultSet.Rows[1].Data {
		row = append(row, aws.ToString(datum.VarCharValue))
	}
	return row, nil
}

func (r *Runner) run(ctx context.Context, statement string) (id *string, err error) {
	if len(statement) > ddl.MaxStatementBytes {
		return nil, fmt.Errorf("the statement has %d bytes, and Athena takes at most %d", len(statement), ddl.MaxStatementBytes)
	}
	for try := 1; ; try++ {
		if id, err = r.start(ctx, statement); err == nil {
			err = r.wait(ctx, id)
		}
		failure, failed := errors.AsType[*Failure](err)
		if passing := failed && failure.retryable || id == nil && awserr.Throttled(err); !passing || try == maxRuns {
			return id, err
		}
		if err := backoff.Retry(ctx, r.client.Options().Retryer, try, err); err != nil {
			return nil, err
		}
	}
}

// start leaves the request token to the SDK: it is then new for each run of a
// statement, and the same for the retries of one request.
func (r *Runner) start(ctx context.Context, statement string) (*string, error) {
	input := &athena.StartQueryExecutionInput{QueryString: &statement, WorkGroup: &r.options.WorkGroup}
	if r.options.OutputLocation != "" {
		input.ResultConfiguration = &types.ResultConfiguration{OutputLocation: &r.options.OutputLocation}
	}
	if r.options.CatalogID != "" {
		source, err := r.findDataSource(ctx)
		if err != nil {
			return nil, err
		}
		input.QueryExecutionContext = &types.QueryExecutionContext{Catalog: source}
	}
	output, err := r.client.StartQueryExecution(ctx, input)
	if err != nil {
		return nil, r.explain("StartQueryExecution", err)
	}
	if output.QueryExecutionId == nil {
		return nil, errNotAthena
	}
	return output.QueryExecutionId, nil
}

var errNotAthena = errors.New("the reply is not Athena's: check the endpoint")

func (r *Runner) wait(ctx context.Context, id *string) error {
	for poll := 1; ; poll++ {
		status, err := r.status(ctx, id, backoff.Delay(poll, firstPoll, slowestPoll))
		if err != nil {
			// Left running, it could undo the work of a later run.
			stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
			_, _ = r.client.StopQueryExecution(stopCtx, &athena.StopQueryExecutionInput{QueryExecutionId: id})
			cancel()
			return err
		}
		failure := &Failure{QueryID: *id, Reason: aws.ToString(status.StateChangeReason)}
		if detail := status.AthenaError; detail != nil {
			failure.Reason, failure.retryable = cmp.Or(failure.Reason, aws.ToString(detail.ErrorMessage)), detail.Retryable
		}
		switch status.State { // RUNNING can go back to QUEUED, so only these three are final.
		case types.QueryExecutionStateSucceeded:
			return nil
		case types.QueryExecutionStateFailed:
			return failure
		case types.QueryExecutionStateCancelled:
			return &Failure{QueryID: *id, Reason: strings.TrimSuffix("it was cancelled: "+failure.Reason, ": ")}
		}
	}
}

func (r *Runner) status(ctx context.Context, id *string, after time.Duration) (*types.QueryExecutionStatus, error) {
	if err := backoff.Sleep(ctx, after); err != nil {
		return nil, err
	}
	output, err := r.client.GetQueryExecution(ctx, &athena.GetQueryExecutionInput{QueryExecutionId: id})
	if err != nil {
		return nil, r.explain("GetQueryExecution", err)
	}
	if output.QueryExecution == nil || output.QueryExecution.Status == nil {
		return nil, errNotAthena
	}
	return output.QueryExecution.Status, nil
}

func (r *Runner) explain(operation string, err error) error {
	resource := r.arnPrefix + "workgroup/" + r.options.WorkGroup
	switch operation {
	case "ListDataCatalogs":
		resource = "*"
	case "GetDataCatalog":
		resource = r.arnPrefix + "datacatalog/*"
	}
	explained := awserr.Explain(err, awserr.Call{Action: "athena:" + operation, Resource: resource})
	if awserr.Code(err) != "InvalidRequestException" {
		return explained
	}
	switch said := strings.ToLower(err.Error()); {
	case strings.Contains(said, "output location") || strings.Contains(said, "outputlocation") || strings.Contains(said, "output bucket"):
		return fmt.Errorf("%w: pass --output-location, or give workgroup %q a result location that this identity can write", explained, r.options.WorkGroup)
	case strings.Contains(said, "workgroup"):
		return fmt.Errorf("%w: check --workgroup (%q) and the region", explained, r.options.WorkGroup)
	}
	return explained
}

// findDataSource returns Athena's name for the account's catalog. Without it the
// statements would change the caller's own catalog.
func (r *Runner) findDataSource(ctx context.Context) (*string, error) {
	if name := r.dataSource.Load(); name != nil {
		return name, nil
	}
	for pages := athena.NewListDataCatalogsPaginator(r.client, &athena.ListDataCatalogsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, r.explain("ListDataCatalogs", err)
		}
		for _, source := range page.DataCatalogsSummary {
			if source.Type != types.DataCatalogTypeGlue {
				continue
			}
			output, err := r.client.GetDataCatalog(ctx, &athena.GetDataCatalogInput{Name: source.CatalogName})
			if err != nil {
				return nil, r.explain("GetDataCatalog", err)
			}
			if output.DataCatalog != nil && output.DataCatalog.Parameters["catalog-id"] == r.options.CatalogID {
				r.dataSource.Store(source.CatalogName)
				return source.CatalogName, nil
			}
		}
	}
	return nil, fmt.Errorf("no data source in Athena is the Glue catalog %s: register it with `aws athena create-data-catalog`, or use --catalog glue", r.options.CatalogID)
}
