//go:build endpoint

package catalog_test

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/glue"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/aws/awserr"
)

func TestEndpointGlue(t *testing.T) {
	if os.Getenv("AWS_ENDPOINT_URL") == "" {
		t.Fatal("set AWS_ENDPOINT_URL to the emulator to test against")
	}
	cfg, err := awsconfig.Load(t.Context(), awsconfig.Options{})
	check(t, err)
	runContract(t, contract, func(t *testing.T) fixture {
		database := "deltasync_" + strings.ToLower(rand.Text())
		t.Cleanup(func() {
			_, err := glue.NewFromConfig(cfg).
				DeleteDatabase(context.Background(), &glue.DeleteDatabaseInput{Name: &database})
			if awserr.Code(err) != "EntityNotFoundException" {
				check(t, err)
			}
		})
		return fixture{t, catalog.NewGlue(cfg, catalog.GlueOptions{}), orders(database)}
	})
}
