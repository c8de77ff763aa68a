// Package athenaquery runs a statement in Athena and waits for its outcome.
package athenaquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
	"github.com/cenkalti/backoff/v5"

	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/aws/quota"
)

const (
	// defaultPatience is Athena's own limit for a SELECT. DDL could run for ten hours.
	defaultPatience = 30 * time.Minute
	stopTimeout     = 3 * time.Second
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
	patience   time.Duration
	dataSource atomic.Pointer[string]
}

// New returns a runner. It makes no request.
func New(cfg aws.Config, options Options) *Runner {
	options.WorkGroup = cmp.Or(options.WorkGroup, "primary")
	arnPrefix := "arn:" + awserr.Partition(cfg.Region) + ":athena:" + cfg.Region + ":*:"
	client := athena.NewFromConfig(cfg, func(o *athena.Options) {
		o.Retryer = awserr.AlsoRetry(o.Retryer, "InternalServerException")
	})
	return &Runner{client: client, options: options, arnPrefix: arnPrefix, patience: defaultPatience}
}

// Failure is a statement that Athena ran without success.
type Failure struct {
	QueryID string
	// Reason is in Athena's own words.
	Reason    string
	retryable bool
}

func (f *Failure) Error() string {
	text := awserr.OneLine("Athena query " + f.QueryID + " failed: " + f.Reason)
	if awserr.NamesLakeFormation(f.Reason) {
		text += ": grant this identity that permission in Lake Formation, and DESCRIBE on the database default"
	}
	return text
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
	input := &athena.GetQueryResultsInput{QueryExecutionId: id, MaxResults: new(int32(2))}
	output, err := r.client.GetQueryResults(ctx, input)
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
	if len(statement) > quota.StatementBytes {
		return nil, fmt.Errorf("the statement has %d bytes, and Athena takes at most %d",
			len(statement), quota.StatementBytes)
	}
	return backoff.Retry(ctx, func() (*string, error) {
		id, err := r.start(ctx, statement)
		if awserr.Throttled(err) {
			return nil, err
		}
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		err = r.wait(ctx, id)
		if failure, ok := errors.AsType[*Failure](err); ok && failure.retryable {
			return nil, err
		}
		return id, backoff.Permanent(err)
	}, backoff.WithBackOff(pace(150*time.Millisecond)), backoff.WithMaxTries(maxRuns), backoff.WithMaxElapsedTime(0))
}

func pace(first time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: first, Multiplier: 2, RandomizationFactor: 0.25, MaxInterval: time.Second,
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

var (
	errNotAthena = errors.New("the reply is not Athena's: check the endpoint")
	errRunning   = errors.New("the query is still running")
)

func (r *Runner) wait(ctx context.Context, id *string) error {
	poll := func() (*types.QueryExecutionStatus, error) { return r.finalStatus(ctx, id) }
	status, err := backoff.Retry(ctx, poll,
		backoff.WithBackOff(pace(30*time.Millisecond)), backoff.WithMaxElapsedTime(r.patience))
	if errors.Is(err, errRunning) {
		err = fmt.Errorf("query %s in Athena did not end within %v: look at the workgroup's queue, and try again",
			*id, r.patience)
	}
	if err != nil {
		// Left running, it could undo the work of a later run.
		stopCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_, _ = r.client.StopQueryExecution(stopCtx, &athena.StopQueryExecutionInput{QueryExecutionId: id})
		return err
	}
	if status.State == types.QueryExecutionStateSucceeded {
		return nil
	}
	detail := cmp.Or(status.AthenaError, &types.AthenaError{})
	reason := cmp.Or(aws.ToString(status.StateChangeReason), aws.ToString(detail.ErrorMessage))
	if status.State == types.QueryExecutionStateCancelled {
		return &Failure{QueryID: *id, Reason: strings.TrimSuffix("it was cancelled: "+reason, ": ")}
	}
	return &Failure{QueryID: *id, Reason: reason, retryable: detail.Retryable}
}

// finalStatus gives errRunning until the query has ended.
func (r *Runner) finalStatus(ctx context.Context, id *string) (*types.QueryExecutionStatus, error) {
	output, err := r.client.GetQueryExecution(ctx, &athena.GetQueryExecutionInput{QueryExecutionId: id})
	if err != nil {
		return nil, backoff.Permanent(r.explain("GetQueryExecution", err))
	}
	if output.QueryExecution == nil || output.QueryExecution.Status == nil {
		return nil, backoff.Permanent(errNotAthena)
	}
	status := output.QueryExecution.Status
	switch status.State {
	case types.QueryExecutionStateSucceeded, types.QueryExecutionStateFailed, types.QueryExecutionStateCancelled:
		return status, nil
	}
	return nil, errRunning
}

var aboutOutput = regexp.MustCompile(`output ?location|output bucket`)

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
	case aboutOutput.MatchString(said):
		return fmt.Errorf("%w: pass --output-location, "+
			"or give workgroup %q a result location that this identity can write", explained, r.options.WorkGroup)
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
	pages := athena.NewListDataCatalogsPaginator(r.client, &athena.ListDataCatalogsInput{},
		func(o *athena.ListDataCatalogsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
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
	return nil, fmt.Errorf("no data source in Athena is the Glue catalog %s: "+
		"register it with `aws athena create-data-catalog`, or use --catalog glue", r.options.CatalogID)
}
