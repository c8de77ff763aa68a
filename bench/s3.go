package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const tableURL = bucket + "/events"

// syncOn runs the command line against a lake, whose log then holds only its requests.
func (b *bench) syncOn(ctx context.Context, l lake, flags ...string) (sample, error) {
	l.ResetRequests()
	return b.measure(ctx, l.Env(), append([]string{b.binary("cli"), "sync", tableURL}, flags...)...)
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
	var firstRequests []awstest.Request
	first := &side{name: "first sync", run: func(ctx context.Context) (sample, error) {
		l.Close()
		l = newLake()
		if err := l.upload(t, tableURL); err != nil {
			return sample{}, err
		}
		s, err := b.syncOn(ctx, l)
		if err != nil {
			return s, err
		}
		firstRequests = l.Requests()
		return s, l.check(t, tableURL)
	}}
	full := &side{name: "full run, nothing to do", run: func(ctx context.Context) (sample, error) {
		s, err := b.syncOn(ctx, l, "--full")
		if err != nil {
			return s, err
		}
		return s, l.checkNoWrites()
	}}
	if err := b.interleave(ctx, work, 3, first, full); err != nil {
		return err
	}
	fetched := checkpointBytes(firstRequests)
	share := float64(fetched) / float64(checkpoint.Size())
	b.addTimeLimit("First sync of 10,000 partitions, S3 and Glue", first, 10*time.Second)
	b.addTarget("", "at most 25% of the checkpoint fetched",
		fmt.Sprintf("%.0f%%, %s of %s", 100*share, mebibytes(fetched), mebibytes(checkpoint.Size())), share <= 0.25)
	b.addRequests("First sync, 1,000,000 files", firstRequests)
	b.addRequests("Full run of the same, nothing to do", l.Requests())
	return nil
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
	const work = "One-file commit"
	var sides []*side
	var lakes []lake
	for _, s := range []shape{thousand, million, unpartitioned} {
		l := newLake()
		defer l.Close()
		committer, err := b.committer(ctx, l, s)
		if err != nil {
			return err
		}
		sides, lakes = append(sides, committer), append(lakes, l)
	}
	if err := b.interleave(ctx, work, 9, sides...); err != nil {
		return err
	}
	for i, s := range sides {
		b.addTimeLimit(work+", "+s.name, s, 250*time.Millisecond)
		b.addRequests(work+", "+s.name, lakes[i].Requests())
	}
	return nil
}

// committer publishes a table. Each of its runs then commits a file and syncs.
func (b *bench) committer(ctx context.Context, l lake, s shape) (*side, error) {
	t, err := b.table(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := l.upload(t, tableURL); err != nil {
		return nil, err
	}
	if _, err := b.syncOn(ctx, l); err != nil {
		return nil, err
	}
	name, folder, values := thousands(s.files)+" files", "day=2020-01-01/region=r0/", `{"day":"2020-01-01","region":"r0"}`
	if s.partitions == 0 {
		name, folder, values = name+", unpartitioned", "", "{}"
	}
	version := newestVersion
	return &side{name: name, run: func(ctx context.Context) (sample, error) {
		version++
		path := fmt.Sprintf("%spart-00000-%s%06d-c000.snappy.parquet", folder, strings.Repeat("8", 30), version)
		add := fmt.Appendf(nil, `{"add":{"path":%q,"partitionValues":%s,"size":1000000,"modificationTime":1700000000000,"dataChange":true}}`+"\n", path, values)
		l.S3.Put(fmt.Sprintf("%s/_delta_log/%020d.json", tableURL, version), add)
		t.expected.addFile([]byte(path))
		measured, err := b.syncOn(ctx, l)
		if err != nil {
			return measured, err
		}
		return measured, l.check(t, tableURL)
	}}, nil
}
