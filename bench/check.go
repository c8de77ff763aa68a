package main

import (
	"context"
	"fmt"
	"strings"
)

// checkLake times the health check of a lake, and makes sure that it would have seen a fault.
func (b *bench) checkLake(ctx context.Context) error {
	const work = "Health check of 1,000 tables"
	t, err := b.table(ctx, tiny)
	if err != nil {
		return err
	}
	l, urls, cli := newLake(), tableURLs(1000), b.builds[0]
	defer l.Close()
	if err := l.upload(t, urls...); err != nil {
		return err
	}
	l.SetLatency(0)
	if _, err := b.measure(ctx, l.Env(), cli.path, "sync", bucket, "--recursive"); err != nil {
		return err
	}
	l.SetLatency(latency)
	command := []string{cli.path, "status", bucket, "--recursive", "--check"}
	err = b.interleave(ctx, work, 3, &side{name: cli.name, run: func(ctx context.Context) (sample, error) {
		l.ResetRequests()
		s, err := b.measure(ctx, l.Env(), command...)
		if err != nil {
			return s, err
		}
		if s.output != "1,000 tables: 1,000 healthy.\n" {
			return s, fmt.Errorf("it printed %q", s.output)
		}
		return s, l.checkNoWrites()
	}})
	if err != nil {
		return err
	}
	b.addRequests(work, l.Requests())

	manifests := l.S3.URLs(urls[500] + "/_symlink_format_manifest/")
	l.S3.Delete(manifests[len(manifests)/2])
	s, _ := b.measure(ctx, l.Env(), command...) // It exits 4.
	if !strings.HasSuffix(s.output, "999 healthy, 1 with a problem (1 drifted).\n") {
		return fmt.Errorf("with one manifest deleted, it printed %q", s.output)
	}
	return nil
}
