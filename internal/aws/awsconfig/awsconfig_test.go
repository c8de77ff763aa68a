package awsconfig_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/storage"
)

const object = "s3://lake/a"

func newServer(t *testing.T) *awstest.Server {
	server := awstest.New(t)
	server.Setenv(t)
	for _, name := range []string{
		"AWS_DEFAULT_REGION", "AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	} {
		t.Setenv(name, "")
	}
	server.S3.Put(object, []byte("x"))
	return server
}

func read(ctx context.Context, options awsconfig.Options) error {
	cfg, err := awsconfig.Load(ctx, options)
	if err == nil {
		_, _, err = storage.ReadAll(ctx, storage.NewS3(cfg, storage.S3Options{}), object)
	}
	return err
}

func wantMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "operation error") {
		t.Errorf("got error %v, want one that says %q", err, want)
	}
}

func TestBadSettings(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	profiles := filepath.Join(t.TempDir(), "config")
	sso := "[profile work]\nsso_session = s\nsso_account_id = 1\nsso_role_name = r\n" +
		"[sso-session s]\nsso_region = us-east-1\nsso_start_url = " + closed.URL + "\n"
	if err := os.WriteFile(profiles, []byte(sso), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		env     map[string]string
		options awsconfig.Options
		want    string
	}{
		"no region":    {env: map[string]string{"AWS_REGION": ""}, want: "no AWS region is set"},
		"not a region": {options: awsconfig.Options{Region: "US East"}, want: "is not an AWS region"},
		"no credentials": {
			env:  map[string]string{"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
			want: "no AWS credentials were found",
		},
		"unknown profile": {options: awsconfig.Options{Profile: "nope"}, want: `no AWS profile "nope"`},
		"in AWS_PROFILE":  {env: map[string]string{"AWS_PROFILE": "nope"}, want: `no AWS profile "nope"`},
		"not signed in": {
			env: map[string]string{"AWS_CONFIG_FILE": profiles}, options: awsconfig.Options{Profile: "work"},
			want: "aws sso login --profile work",
		},
		"no scheme":       {options: awsconfig.Options{Endpoint: "localhost:4566"}, want: "is not an endpoint's URL"},
		"nothing listens": {options: awsconfig.Options{Endpoint: closed.URL}, want: "cannot reach " + closed.URL},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t)
			for key, value := range test.env {
				t.Setenv(key, value)
			}
			wantMessage(t, read(t.Context(), test.options), test.want)
			if requests := server.Requests(); len(requests) > 0 {
				t.Errorf("sent %v", requests)
			}
		})
	}
}

func TestLoadMakesNoRequest(t *testing.T) {
	server := newServer(t)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
	t.Setenv("AWS_DEFAULTS_MODE", "auto")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	if _, err := awsconfig.Load(t.Context(), awsconfig.Options{}); err != nil || len(server.Requests()) > 0 {
		t.Errorf("got error %v after requests %v", err, server.Requests())
	}
}

func TestEndpointPrecedence(t *testing.T) {
	general, special := newServer(t), awstest.New(t)
	special.S3.Put(object, nil)
	t.Setenv("AWS_ENDPOINT_URL_S3", special.URL)
	byVariable := read(t.Context(), awsconfig.Options{})
	byOption := read(t.Context(), awsconfig.Options{Endpoint: general.URL})
	if err := errors.Join(byVariable, byOption); err != nil {
		t.Fatal(err)
	}
	if len(general.Requests()) != 1 || len(special.Requests()) != 1 {
		t.Errorf("the option's endpoint got %v, and the variable's %v", general.Requests(), special.Requests())
	}
}

func TestAttempts(t *testing.T) {
	for name, test := range map[string]struct {
		code, maxAttempts, want string
		requests                int
	}{
		"expired credentials": {"ExpiredToken", "", "have expired", 3},
		"unknown key":         {"InvalidAccessKeyId", "", "does not accept the credentials", 1},
		"AWS_MAX_ATTEMPTS":    {"InternalError", "2", "kept failing", 2},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t)
			t.Setenv("AWS_MAX_ATTEMPTS", test.maxAttempts)
			server.Intercept(awstest.Always(awstest.Fault{Code: test.code}))
			wantMessage(t, read(t.Context(), awsconfig.Options{}), test.want)
			if got := len(server.Requests()); got != test.requests {
				t.Errorf("made %d requests, want %d", got, test.requests)
			}
		})
	}
}

// 192 retries at once are about twice what the SDK's quota allows.
func TestABurstOfThrottlingFailsNothing(t *testing.T) {
	server := newServer(t)
	cfg, err := awsconfig.Load(t.Context(), awsconfig.Options{})
	if err != nil {
		t.Fatal(err)
	}
	store := storage.NewS3(cfg, storage.S3Options{})
	server.Intercept(awstest.First(192, awstest.Fault{Code: "SlowDown"}))
	var group errgroup.Group
	for i := range 192 {
		group.Go(func() error {
			_, err := store.Put(t.Context(), fmt.Sprint(object, i), nil, storage.PutOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

func TestConnectionsAreKept(t *testing.T) {
	const concurrent = 64
	newServer(t)
	var connections atomic.Int32
	var rounds [2]sync.WaitGroup
	var arrived atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		round := &rounds[(arrived.Add(1)-1)/concurrent]
		round.Done()
		round.Wait()
		_, _ = io.WriteString(w, "x")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	cfg, err := awsconfig.Load(t.Context(), awsconfig.Options{Endpoint: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	for round := range rounds {
		rounds[round].Add(concurrent)
		store := storage.NewS3(cfg, storage.S3Options{}) // Clients share the pool.
		var group errgroup.Group
		for range concurrent {
			group.Go(func() error { _, _, err := storage.ReadAll(t.Context(), store, object); return err })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
	}
	if got := connections.Load(); got != concurrent {
		t.Errorf("opened %d connections, want %d", got, concurrent)
	}
}

func TestAnEndpointThatIsNotS3HasNoAbsentObjects(t *testing.T) {
	newServer(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	err := read(t.Context(), awsconfig.Options{Endpoint: server.URL})
	wantMessage(t, err, "check the endpoint")
	if errors.Is(err, storage.ErrNotFound) {
		t.Error("a web server's 404 passed for a missing key")
	}
}
