package awsconfig_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/storage"
)

// wantGivingUp checks that call fails after announcing two retries, in words that are not the caller's deadline.
func wantGivingUp(t *testing.T, endpoint, want string, call func(aws.Config) error) {
	t.Helper()
	var messages []string
	cfg, err := awsconfig.Load(t.Context(), awsconfig.Options{
		Endpoint: endpoint, Timeout: 200 * time.Millisecond,
		OnRetry: func(message string) { messages = append(messages, message) },
	})
	if err != nil {
		t.Fatal(err)
	}
	err = call(cfg)
	wantMessage(t, err, want)
	if errors.Is(err, context.DeadlineExceeded) || !slices.Equal(messages, []string{
		"a request to AWS timed out: trying again (attempt 2 of 3)",
		"a request to AWS timed out: trying again (attempt 3 of 3)",
	}) {
		t.Errorf("got error %v after messages %q", err, messages)
	}
}

func TestAReplyThatStopsIsGivenUpLikeNoReply(t *testing.T) {
	list := func(cfg aws.Config) (err error) {
		for _, err = range storage.NewS3(cfg, storage.S3Options{}).List(t.Context(), storage.Query{Prefix: object}) {
		}
		return err
	}
	getTable := func(cfg aws.Config) error {
		_, err := catalog.NewGlue(cfg, catalog.GlueOptions{}).Table(t.Context(), ddl.Name{Database: "d", Table: "t"})
		return err
	}
	silent := func(ctx context.Context, _ awstest.Request) awstest.Fault {
		<-ctx.Done()
		return awstest.Fault{}
	}
	stalls := awstest.Always(awstest.Fault{CutAfter: 10, Stall: true})
	for name, test := range map[string]struct {
		hook awstest.Hook
		call func(aws.Config) error
		want string
	}{
		"no reply":   {silent, list, "no reply from"},
		"listing":    {stalls, list, "stopped halfway"},
		"Glue reply": {stalls, getTable, "stopped halfway"},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t)
			server.Glue.PutTable("d", awstest.Table{Name: "t"})
			server.Intercept(test.hook)
			wantGivingUp(t, server.URL, test.want, test.call)
			if got := server.Requests(); len(got) != 3 {
				t.Errorf("made requests %v", got)
			}
		})
	}
}

func TestADownloadThatStopsIsGivenUpLikeNoReply(t *testing.T) {
	newServer(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.Header().Set("ETag", `"a"`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	wantGivingUp(t, server.URL, "broke off at byte 0", func(cfg aws.Config) error {
		download, err := storage.NewS3(cfg, storage.S3Options{}).Get(t.Context(), object)
		if err != nil {
			return err
		}
		defer func() { _ = download.Close() }()
		_, err = io.ReadAll(download)
		return err
	})
}
