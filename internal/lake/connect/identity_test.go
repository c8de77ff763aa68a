package connect_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/storage"
)

const role, table = "arn:aws:iam::111111111111:role/lake", "s3://lake/t"

func withRole(t *testing.T) (*awstest.Server, *connect.Connector, config.Access) {
	server := awstest.New(t)
	server.Setenv(t)
	server.S3.CreateBucket("lake", awstest.Bucket{})
	server.STS.AddRole(role, "secret")
	who := awsconfig.Identity{Role: awsconfig.Role{ARN: role, ExternalID: "secret"}, Region: awstest.Region}
	return server, connect.New(awsconfig.Options{}), config.Access{Bucket: who, Catalog: who}
}

func put(t *testing.T, store storage.Store, url string) error {
	_, err := store.Put(t.Context(), url, nil, storage.PutOptions{})
	return err
}

func TestOnlyUpkeepMayChangeATableThroughARole(t *testing.T) {
	_, c, access := withRole(t)
	for key, own := range map[string]bool{
		"/_deltasync/state.json": true, "/_symlink_format_manifest/p=a/manifest": true,
		"/_delta_log/00000000000000000001.json": false, "/p=a/f.parquet": false, "/x_deltasync/f": false,
	} {
		store := c.Syncer(table, access).Store
		if err := put(t, store, table+key); (err == nil) != own {
			t.Errorf("a sync's write of %s gives %v", key, err)
		}
		if err := put(t, c.Maintainer(table, access).Store, table+key); err != nil {
			t.Errorf("upkeep's write of %s gives %v", key, err)
		}
		if err := store.Delete(t.Context(), []storage.Info{{URL: table + key}}); (err == nil) != own {
			t.Errorf("a sync's delete of %s gives %v", key, err)
		}
	}
}

func TestASessionIsKeptUntilShortlyBeforeItExpires(t *testing.T) {
	for term, sessions := range map[time.Duration]int{time.Hour: 1, time.Minute: 3} {
		server, c, access := withRole(t)
		server.STS.SetTerm(term)
		for range 3 {
			if err := put(t, c.StoreFor(table, access), table+"/_deltasync/f"); err != nil {
				t.Fatal(err)
			}
		}
		if got := len(server.Requests("AssumeRole")); got != sessions {
			t.Errorf("three requests took %d sessions of %v", got, term)
		}
	}
}

func TestARuleCanGiveTheOnlyRegion(t *testing.T) {
	_, c, access := withRole(t)
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	if err := put(t, c.StoreFor(table, access), table+"/_deltasync/f"); err != nil {
		t.Error(err)
	}
}

func TestARejectionIsAskedOnceAndHidesTheExternalID(t *testing.T) {
	server, c, access := withRole(t)
	server.Intercept(func(context.Context, awstest.Request) awstest.Fault {
		return awstest.Fault{Code: "ValidationError", Message: "Value 'secret' at 'externalId' failed"}
	})
	for range 3 {
		err := put(t, c.StoreFor(table, access), table+"/_deltasync/f")
		if err == nil || !strings.Contains(err.Error(), role) || strings.Contains(err.Error(), "secret") {
			t.Errorf("the error is %v", err)
		}
	}
	if requests := server.Requests(); len(requests) != 1 {
		t.Errorf("the requests were %v", requests)
	}
}
