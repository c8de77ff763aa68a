package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const tableURL = bucket + "/events"

// syncOn runs a command line against a lake, whose log then holds only its requests.
func (b *bench) syncOn(ctx context.Context, cli build, l lake, flags ...string) (sample, error) {
	l.ResetRequests()
	return b.measure(ctx, l.Env(), append([]string{cli.path, "sync", tableURL}, flags...)...)
}

// s3Runs is one build's first sync into an empty lake, and its full run after that.
type s3Runs struct {
	first, full                 *side
	firstRequests, fullRequests []awstest.Request
}

func (b *bench) firstSyncOnS3(ctx context.Context) error {
	const work = "S3 and Glue, 1,000,000 files"
	t, err := b.table(ctx, million)
	if err != nil {
		return err
	}
	checkpoint, err := os.Stat(filepath.Join(t.folder, checkpointFile))
	if err != nil {
		return err
	}
	l := newLake()
	defer func() { l.Close() }()
	var all []*s3Runs
	var sides, firsts, fulls []*side
	for _, cli := range b.builds {
		runs := b.newS3Runs(cli, &l, t)
		all = append(all, runs)
		sides = append(sides, runs.first, runs.full)
		firsts = append(firsts, runs.first)
		fulls = append(fulls, runs.full)
	}
	err = b.interleave(ctx, work, 3, sides...)
	if err != nil {
		return err
	}
	b.compareBuilds(work, firsts)
	b.compareBuilds(work, fulls)
	for _, runs := range all {
		fetched := checkpointBytes(runs.firstRequests)
		percent := 100 * float64(fetched) / float64(checkpoint.Size())
		b.addFigure("Checkpoint fetched from S3, "+runs.first.name,
			fmt.Sprintf("%.0f%%, %s of %s", percent, mebibytes(fetched), mebibytes(checkpoint.Size())))
		b.addRequests(work+", "+runs.first.name, runs.firstRequests)
		b.addRequests(work+", "+runs.full.name, runs.fullRequests)
	}
	return nil
}

// newS3Runs returns sides whose first sync replaces the lake with a new one.
func (b *bench) newS3Runs(cli build, l *lake, t table) *s3Runs {
	runs := &s3Runs{}
	runs.first = &side{name: cli.name + ", first sync", run: func(ctx context.Context) (sample, error) {
		l.Close()
		*l = newLake()
		err := l.upload(t, tableURL)
		if err != nil {
			return sample{}, err
		}
		s, err := b.syncOn(ctx, cli, *l)
		if err != nil {
			return s, err
		}
		runs.firstRequests = l.Requests()
		return s, l.check(t, tableURL)
	}}
	runs.full = &side{name: cli.name + ", full run with nothing to do", run: func(ctx context.Context) (sample, error) {
		s, err := b.syncOn(ctx, cli, *l, "--full")
		if err != nil {
			return s, err
		}
		runs.fullRequests = l.Requests()
		return s, l.checkNoWrites()
	}}
	return runs
}

func checkpointBytes(requests []awstest.Request) (n int64) {
	for _, request := range requests {
		if request.URL() == tableURL+"/"+checkpointFile {
			n += int64(request.BytesOut)
		}
	}
	return n
}

func (b *bench) oneFileCommit(ctx context.Context) error {
	for _, s := range []shape{thousand, million, unpartitioned} {
		err := b.oneFileCommitOn(ctx, s)
		if err != nil {
			return err
		}
	}
	return nil
}

// oneFileCommitOn gives each build a lake of its own.
func (b *bench) oneFileCommitOn(ctx context.Context, s shape) error {
	work := "One-file commit, " + thousands(s.files) + " files"
	if s.partitions == 0 {
		work += ", unpartitioned"
	}
	var sides []*side
	var lakes []lake
	for _, cli := range b.builds {
		l := newLake()
		defer l.Close()
		committer, err := b.committer(ctx, cli, l, s)
		if err != nil {
			return err
		}
		sides = append(sides, committer)
		lakes = append(lakes, l)
	}
	err := b.interleave(ctx, work, 9, sides...)
	if err != nil {
		return err
	}
	b.compareBuilds(work, sides)
	for i, each := range sides {
		b.addRequests(work+", "+each.name, lakes[i].Requests())
	}
	return nil
}

// committer publishes a table. Each of its runs then commits a file and syncs.
func (b *bench) committer(ctx context.Context, cli build, l lake, s shape) (*side, error) {
	t, err := b.table(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := l.upload(t, tableURL); err != nil {
		return nil, err
	}
	if _, err := b.syncOn(ctx, cli, l); err != nil {
		return nil, err
	}
	folder, values := "day=2020-01-01/region=r0/", `{"day":"2020-01-01","region":"r0"}`
	if s.partitions == 0 {
		folder, values = "", "{}"
	}
	version := newestVersion
	return &side{name: cli.name, run: func(ctx context.Context) (sample, error) {
		version++
		path := fmt.Sprintf("%spart-00000-%s%06d-c000.snappy.parquet", folder, strings.Repeat("8", 30), version)
		add := fmt.Appendf(nil, `{"add":{"path":%q,"partitionValues":%s,"size":1000000,`+
			`"modificationTime":1700000000000,"dataChange":true}}`+"\n", path, values)
		l.S3.Put(fmt.Sprintf("%s/_delta_log/%020d.json", tableURL, version), add)
		t.expected.addFile([]byte(path))
		measured, err := b.syncOn(ctx, cli, l)
		if err != nil {
			return measured, err
		}
		return measured, l.check(t, tableURL)
	}}, nil
}
