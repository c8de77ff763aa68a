// Package awstest is an in-process stand-in for S3, Glue, Athena, SQS, DynamoDB and STS, for the
// real SDK to talk to over loopback. It keeps the limits and failure modes that AWS
// documents, which emulators tend to let pass. It checks no signature, and no policy but a session's:
// Requests says who signed and which IAM actions were needed, and Intercept can deny them.
package awstest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
)

const (
	// Region and Account are the caller's.
	Region  = "us-east-1"
	Account = "123456789012"
	// Attempts is how often a client made from Config tries a request.
	Attempts = 4
)

// Server serves all these services at one URL. Its fields reach their state
// directly, without a request.
type Server struct {
	URL      string
	S3       *S3
	Glue     *Glue // the catalog of Account
	Athena   *Athena
	SQS      *SQS
	DynamoDB *DynamoDB
	STS      *STS

	http   *httptest.Server
	client aws.HTTPClient
	stop   context.CancelFunc

	mu       sync.Mutex
	catalogs map[[2]string]*Glue // by account and region
	log      []*Request
	hook     Hook
	latency  time.Duration
}

// TB is the part of testing.TB that this package uses.
type TB interface {
	Cleanup(func())
	Setenv(key, value string)
}

// New starts a server that ends with the test.
func New(t TB) *Server {
	s := Start()
	t.Cleanup(s.Close)
	return s
}

// Start starts a server that the caller closes.
func Start() *Server {
	s := &Server{S3: newS3(), catalogs: map[[2]string]*Glue{}, client: awsconfig.HTTPClient().Freeze()}
	s.Glue, s.Athena = s.GlueOf(Account), newAthena(s.GlueIn)
	s.STS = &STS{externalIDs: map[string]string{}, sessions: map[string]session{}}
	ctx, stop := context.WithCancel(context.Background())
	s.http, s.stop = httptest.NewUnstartedServer(http.HandlerFunc(s.serve)), stop
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.URL = "http://" + s.http.Listener.Addr().String()
	s.SQS, s.DynamoDB = newSQS(s.URL), &DynamoDB{tables: map[string]map[itemKey]Item{}}
	s.http.Start()
	return s
}

// Close ends the context of blocked hooks, and waits for them.
func (s *Server) Close() {
	s.stop()
	s.http.CloseClientConnections()
	s.http.Close()
}

// GlueOf returns an account's catalog in the caller's region.
func (s *Server) GlueOf(account string) *Glue { return s.GlueIn(account, Region) }

// GlueIn returns an account's catalog in a region.
func (s *Server) GlueIn(account, region string) *Glue {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{account, region}
	if s.catalogs[key] == nil {
		s.catalogs[key] = newGlue(account)
	}
	return s.catalogs[key]
}

// Config returns settings for clients in this process, which hardly wait between
// attempts. For the product's own retry policy, use Setenv and awsconfig.Load.
func (s *Server) Config() aws.Config {
	return aws.Config{
		Region:                     Region,
		BaseEndpoint:               &s.URL,
		Credentials:                credentials.NewStaticCredentialsProvider("test", "test", ""),
		HTTPClient:                 s.client,
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenSupported,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenSupported,
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxAttempts, o.RateLimiter = Attempts, ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(
					func(int, error) (time.Duration, error) { return time.Millisecond, nil },
				)
			})
		},
	}
}

// Env returns KEY=value pairs that point a child process at the server and away
// from the user's own AWS settings. Append them to os.Environ().
func (s *Server) Env() []string {
	env := []string{
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_SESSION_TOKEN=",
		"AWS_PROFILE=",
		"AWS_DEFAULT_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_ENDPOINT_URL=" + s.URL,
	}
	for _, service := range []string{"S3", "GLUE", "ATHENA", "SQS", "DYNAMODB", "STS"} {
		if name := "AWS_ENDPOINT_URL_" + service; os.Getenv(name) != "" {
			env = append(env, name+"="+s.URL)
		}
	}
	return env
}

// Setenv applies Env to this process for the length of the test.
func (s *Server) Setenv(t TB) {
	for _, pair := range s.Env() {
		key, value, _ := strings.Cut(pair, "=")
		t.Setenv(key, value)
	}
}

// SetLatency makes every later request take that much longer.
func (s *Server) SetLatency(latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = latency
}

// Intercept sets the hook for later requests. Nil removes it.
func (s *Server) Intercept(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Requests returns the requests in order of arrival, each retry as one more. Given
// operations, such as "PutObject", it returns only those.
func (s *Server) Requests(operations ...string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	var requests []Request
	for _, request := range s.log {
		if len(operations) == 0 || slices.Contains(operations, request.Operation) {
			requests = append(requests, *request)
		}
	}
	return requests
}

// Writes returns the requests that would change something.
func (s *Server) Writes() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool { return !r.Write })
}

// ResetRequests empties the log, and numbers requests from 0 again.
func (s *Server) ResetRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

// call is a parsed request that has not yet taken effect.
type call struct {
	Request
	run func(Fault) reply
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (s *Server) parse(r *http.Request, body []byte, by Signer) call {
	if _, _, signedFor := scopeOf(r); signedFor == "sts" {
		return s.STS.parse(by, body)
	}
	service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	switch service {
	case "AWSGlue":
		return parseGlue(s.GlueIn, by, operation, body)
	case "AmazonAthena":
		return s.Athena.parse(by, operation, body)
	case "DynamoDB_20120810":
		return s.DynamoDB.parse(operation, body)
	case "AmazonSQS":
		return s.SQS.parse(operation, body)
	}
	return s.S3.parse(r, body)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body := make([]byte, max(r.ContentLength, 0))
	if _, err := io.ReadFull(r.Body, body); err != nil {
		panic(http.ErrAbortHandler) // Half a request has no effect.
	}
	key, region, _ := scopeOf(r)
	session := s.STS.sessionOf(key)
	by := Signer{session.role, region}
	c := s.parse(r, body, by)
	c.Signer, c.BytesIn = by, len(body)
	logged := c.Request

	s.mu.Lock()
	logged.N, c.N = len(s.log), len(s.log)
	s.log = append(s.log, &logged)
	hook, latency := s.hook, s.latency
	s.mu.Unlock()

	if latency > 0 {
		select {
		case <-time.After(latency):
		case <-r.Context().Done():
		}
	}
	fault := session.fault(c.Request)
	if hook != nil && fault.Code == "" {
		fault = hook(r.Context(), c.Request)
	}
	answer := c.answer(fault)
	if fault.Drop {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	logged.Status, logged.BytesOut = answer.status, len(answer.body)
	s.mu.Unlock()
	answer.send(r.Context(), w, fault)
}

func (c call) answer(fault Fault) (answer reply) {
	if fault.After || fault.Code == "" && !fault.Drop {
		answer = c.run(fault)
	}
	if fault.Then != nil {
		fault.Then()
	}
	switch {
	case fault.Code == "":
		return answer
	case c.Service == "sts":
		return stsError(fault.status(), fault.Code, fault.Message)
	case c.Service == "s3":
		return s3Error(fault.status(), fault.Code, fault.Message)
	}
	return jsonError(fault.status(), fault.Code, fault.Message)
}

func (r reply) send(ctx context.Context, w http.ResponseWriter, fault Fault) {
	if r.status != http.StatusNoContent {
		w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	}
	for name, values := range r.header {
		w.Header()[name] = values
	}
	w.WriteHeader(r.status)
	if fault.CutAfter > 0 && fault.CutAfter < len(r.body) {
		_, _ = w.Write(r.body[:fault.CutAfter])
		_ = http.NewResponseController(w).Flush()
		if fault.Stall {
			<-ctx.Done()
		}
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(r.body)
}
