//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

func TestServeFollowsALocalFolderUntilSIGTERM(t *testing.T) {
	t.Parallel()
	server, folder := awstest.New(t), t.TempDir()
	check(t, copyFixture("orders", filepath.Join(folder, "orders"), 5))
	last, aside := filepath.Join(folder, "orders/_delta_log/00000000000000000005.json"), filepath.Join(folder, "aside")
	check(t, os.Rename(last, aside))

	reader, writer, err := os.Pipe()
	check(t, err)
	check(t, reader.SetDeadline(time.Now().Add(2*time.Minute)))
	p := deltasync(t, server, "serve", folder, "--database", "flag", "--sweep-interval", "1h", "--json")
	p.Env = append(p.Env, "DELTASYNC_INTERVAL=20ms", "DELTASYNC_DATABASE=variable", "DELTASYNC_SWEEP_INTERVAL=2h")
	p.Stdout = writer
	check(t, p.Start())
	check(t, writer.Close())
	w := &watching{p, t, bufio.NewReader(reader)}
	w.logs(`"msg":"serving".*"listen":"".*"interval":"20ms","sweepInterval":"1h0m0s","upkeepInterval":"0s"`)
	w.passes(`"database":"flag"`)
	check(t, os.Rename(aside, last))
	w.passes(`"previousVersion":4,"version":5`)

	check(t, p.Process.Signal(syscall.SIGTERM))
	w.passes(`"msg":"stopped"`)
	rest, _ := io.ReadAll(w.lines)
	p.expectExit(t, exitDone)
	if len(rest) > 0 || p.stderr.Len() > 0 || len(server.Requests()) > 0 {
		t.Errorf("it also printed %s%s, and asked AWS for %v", rest, &p.stderr, server.Requests())
	}
}

func TestServeRefusesMistakesAtItsStart(t *testing.T) {
	server := newLake(t)
	server.S3.Put("s3://ops/broken.yaml", []byte("rules: {mach: s3://lake}"))
	for args, want := range map[string]string{
		"":                                "serve needs a FOLDER",
		"--config s3://ops/broken.yaml":   "broken.yaml:1",
		"s3://lake --catalog hive":        "--catalog",
		"s3://lake --table orders":        "every table the one name",
		"s3://lake --interval soon":       "--interval",
		"s3://lake --sweep-interval 1ns":  "give at least 10ms",
		"s3://lake --queue commits":       "not a queue's URL",
		"s3://lake --listen 9090":         "write it like :9090",
		"glue:sales.orders":               "give the table's location",
		"s3://lake --upkeep-interval -1h": "--upkeep-interval",
	} {
		p := deltasync(t, server, append([]string{"serve"}, strings.Fields(args)...)...)
		check(t, p.Start())
		if p.expectExit(t, exitUsage); !strings.Contains(p.stderr.String(), want) {
			t.Errorf("serve %s printed %s", args, &p.stderr)
		}
	}
}

func TestWatchSaysOnceThatItDoesNoUpkeep(t *testing.T) {
	server := newLake(t)
	server.S3.Put("s3://ops/c.yaml", []byte("rules: {match: s3://lake, upkeep: [vacuum]}"))
	w := startWatch(t, server, "--recursive", "--config", "s3://ops/c.yaml")
	w.logs(`warning: the settings: the rules ask for upkeep.*deltasync serve`)
	w.logs(`published version 5`)
	awaitRounds(server)
	w.stop()
}

func TestUpkeepReachesATableByItsOwnRule(t *testing.T) {
	server := newLake(t)
	server.S3.Put("s3://ops/c.yaml", []byte(`rules: [{match: "**/tmp"}, {match: s3://lake, kms-key-id: own}]`))
	server.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if r.Operation == "PutObject" && r.KMSKeyID != "own" {
			return awstest.Denied(r)
		}
		return awstest.Fault{}
	})
	p := deltasync(t, server, "checkpoint", orders, "--config", "s3://ops/c.yaml")
	check(t, p.Start())
	if p.expectExit(t, exitDone); len(server.Writes()) == 0 {
		t.Error("it wrote no checkpoint")
	}
}

func TestUnpublishOfTheLastEntryLeavesNothingOfServe(t *testing.T) {
	const own = "s3://home/orders/_deltasync/"
	a := newAccounts(t, "s3://home/orders")
	a.run(exitDone, "sync s3://home/orders")
	a.run(exitDone, "sync s3://home/orders --version 2 --table pin")
	a.S3.Put(own+"upkeep.json", []byte(`{"format":1}`))
	a.S3.Put(own+"full-sweep.json", []byte(`{"format":1}`))
	a.run(exitDone, "unpublish s3://home/orders --table pin")
	a.run(exitDone, "unpublish s3://home/orders --dry-run")
	if _, kept := a.S3.Get(own + "upkeep.json"); !kept {
		t.Error("a table that is still published lost its record")
	}
	if a.run(exitDone, "unpublish s3://home/orders"); len(a.S3.URLs(own)) > 0 {
		t.Errorf("it left %v", a.S3.URLs(own))
	}
}
