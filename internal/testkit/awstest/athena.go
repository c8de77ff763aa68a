package awstest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/deltasync/deltasync/ddl"
)

const defaultDataSource = "AwsDataCatalog"

// Athena applies the statements of package ddl to Glue, as Hive would. Any other
// statement fails unless a script answers it. The workgroup "primary" has a result
// location to begin with.
type Athena struct {
	catalog func(account, region string) *Glue

	mu         sync.Mutex
	script     func(statement string) Outcome
	workGroups map[string]string
	sources    map[string]string
	queries    []*query
	tokens     map[string]*query
}

// Outcome is what becomes of a statement. With the zero value it is run at once.
type Outcome struct {
	// States are what the first polls see, such as "QUEUED" and "RUNNING".
	States []string
	// Hang keeps it running until it is stopped.
	Hang bool
	// Fail, if set, is why it fails without effect.
	Fail      string
	Retryable bool
	// Rows, if not nil, is its result, without the row of column names.
	Rows [][]string
}

// Query is a statement that was started.
type Query struct {
	ID, Statement, WorkGroup, OutputLocation, DataSource string
	// State is "QUEUED", "RUNNING", "SUCCEEDED", "FAILED" or "CANCELLED".
	State, Reason string
}

type query struct {
	Query
	outcome Outcome
	by      Signer
}

func newAthena(catalog func(account, region string) *Glue) *Athena {
	return &Athena{
		catalog: catalog, tokens: map[string]*query{},
		workGroups: map[string]string{"primary": "s3://athena-results/"},
		sources:    map[string]string{defaultDataSource: Account},
	}
}

// Script sets the function that decides the outcome of later statements.
func (a *Athena) Script(script func(statement string) Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.script = script
}

// SetWorkGroup creates or changes a workgroup. Its result location may be empty.
func (a *Athena) SetWorkGroup(name, outputLocation string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.workGroups[name] = outputLocation
}

// AddDataSource registers another account's Glue catalog under a name.
func (a *Athena) AddDataSource(name, account string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sources[name] = account
}

// Queries returns the statements that were started, in order.
func (a *Athena) Queries() []Query {
	a.mu.Lock()
	defer a.mu.Unlock()
	queries := make([]Query, len(a.queries))
	for i, q := range a.queries {
		queries[i] = q.Query
	}
	return queries
}

// athenaInput has the members of all requests.
type athenaInput struct {
	QueryString, WorkGroup, ClientRequestToken, Name string
	ID                                               string `json:"QueryExecutionId"`
	ResultConfiguration                              struct{ OutputLocation string }
	QueryExecutionContext                            struct{ Catalog string }
	MaxResults                                       int
}

func invalidRequest(format string, args ...any) error {
	return failure("InvalidRequestException", format, args...)
}

func (a *Athena) parse(by Signer, operation string, body []byte) call {
	var in athenaInput
	c := jsonCall("athena", operation, body, &in, func(Fault) (object, error) {
		if operation == "StartQueryExecution" {
			return a.start(by, &in)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.handle(operation, &in)
	})
	c.WorkGroup, c.Statement = in.WorkGroup, in.QueryString
	return c
}

func (a *Athena) handle(operation string, in *athenaInput) (object, error) {
	switch operation {
	case "ListDataCatalogs":
		var sources []object
		for _, name := range slices.Sorted(maps.Keys(a.sources)) {
			sources = append(sources, object{"CatalogName": name, "Type": "GLUE"})
		}
		return object{"DataCatalogsSummary": sources}, nil
	case "GetDataCatalog":
		if a.sources[in.Name] == "" {
			return nil, invalidRequest("DataCatalog %s was not found", in.Name)
		}
		return object{
			"DataCatalog": object{
				"Name":       in.Name,
				"Type":       "GLUE",
				"Parameters": object{"catalog-id": a.sources[in.Name]},
			},
		}, nil
	}
	i := slices.IndexFunc(a.queries, func(q *query) bool { return q.ID == in.ID })
	if i < 0 {
		return nil, invalidRequest("QueryExecution %s was not found", in.ID)
	}
	switch q := a.queries[i]; operation {
	case "GetQueryExecution":
		a.advance(q)
		return q.describe(), nil
	case "GetQueryResults":
		return q.results(cmp.Or(in.MaxResults, 1000))
	case "StopQueryExecution":
		if !q.ended() {
			q.State, q.Reason = "CANCELLED", "Query cancelled by user"
		}
		return nil, nil
	}
	return nil, unknownOperation(operation)
}

func (a *Athena) start(by Signer, in *athenaInput) (object, error) {
	q := &query{by: by, Query: Query{
		Statement:  in.QueryString,
		State:      "QUEUED",
		WorkGroup:  cmp.Or(in.WorkGroup, "primary"),
		DataSource: cmp.Or(in.QueryExecutionContext.Catalog, defaultDataSource),
	}}
	a.mu.Lock()
	script, repeated := a.script, a.tokens[in.ClientRequestToken] != nil
	a.mu.Unlock()
	if script != nil && !repeated {
		q.outcome = script(in.QueryString) // Outside the lock, so that it may call Queries.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	location, known := a.workGroups[q.WorkGroup]
	q.OutputLocation = cmp.Or(in.ResultConfiguration.OutputLocation, location)
	switch first := a.tokens[in.ClientRequestToken]; {
	case q.Statement == "" || len(q.Statement) > ddl.MaxStatementBytes:
		return nil, invalidRequest("queryString must have from 1 to %d bytes", ddl.MaxStatementBytes)
	case len(in.ClientRequestToken) < 32 || len(in.ClientRequestToken) > 128:
		return nil, invalidRequest("clientRequestToken must have from 32 to 128 characters")
	case first != nil && first.Statement != q.Statement:
		return nil, invalidRequest("Idempotent parameters do not match")
	case first != nil:
		return object{"QueryExecutionId": first.ID}, nil
	case !known:
		return nil, invalidRequest("WorkGroup %s is not found.", q.WorkGroup)
	case a.sources[q.DataSource] == "":
		return nil, invalidRequest("Catalog %s was not found", q.DataSource)
	case q.OutputLocation == "":
		return nil, invalidRequest("No output location provided.")
	}
	q.ID = fmt.Sprintf("query-%d", len(a.queries)+1)
	a.queries, a.tokens[in.ClientRequestToken] = append(a.queries, q), q
	if len(q.outcome.States) == 0 {
		a.advance(q)
	}
	return object{"QueryExecutionId": q.ID}, nil
}

func (a *Athena) advance(q *query) {
	switch {
	case q.ended():
	case len(q.outcome.States) > 0:
		q.State, q.outcome.States = q.outcome.States[0], q.outcome.States[1:]
	case q.outcome.Hang:
		q.State = "RUNNING"
	case q.outcome.Fail != "":
		q.State, q.Reason = "FAILED", q.outcome.Fail
	case q.outcome.Rows != nil:
		q.State = "SUCCEEDED"
	default:
		q.State = "SUCCEEDED"
		account := a.sources[q.DataSource]
		if q.DataSource == defaultDataSource {
			account = q.by.Account()
		}
		if err := a.catalog(account, q.by.Region).execute(q.Statement); err != nil {
			q.State, q.Reason = "FAILED", "FAILED: "+err.Error()
		}
	}
}

func (q *query) ended() bool { return q.State != "QUEUED" && q.State != "RUNNING" }

func (q *query) describe() object {
	status := object{"State": q.State}
	if q.Reason != "" {
		status["StateChangeReason"] = q.Reason
	}
	if q.State == "FAILED" {
		status["AthenaError"] = object{"ErrorMessage": q.Reason, "Retryable": q.outcome.Retryable}
	}
	return object{"QueryExecution": object{"QueryExecutionId": q.ID, "Query": q.Statement, "Status": status}}
}

func (q *query) results(most int) (object, error) {
	if q.State != "SUCCEEDED" {
		return nil, invalidRequest("Query did not finish successfully. Final query state: %s", q.State)
	}
	header := []string{"_col0"}
	for i := 1; len(q.outcome.Rows) > 0 && i < len(q.outcome.Rows[0]); i++ {
		header = append(header, fmt.Sprintf("_col%d", i))
	}
	var rows []object
	for _, row := range append([][]string{header}, q.outcome.Rows...) {
		var data []object
		for _, value := range row {
			data = append(data, object{"VarCharValue": value})
		}
		rows = append(rows, object{"Data": data})
	}
	return object{"ResultSet": object{"Rows": rows[:min(len(rows), most)]}}, nil
}
