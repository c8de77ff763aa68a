package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

// mergedScript writes the stream, and runs Trino.
const mergedScript = "bench/merged.py"

// streamQueries read every column of every row, and one file's worth of rows.
var streamQueries = []struct{ name, sql string }{
	{"a scan", "SELECT checksum((id, at, user, session, kind, page, quantity, amount, paid, coupon)) FROM %s"},
	{"a selective filter", "SELECT checksum((id, session, amount)) FROM %s WHERE id BETWEEN 612345 AND 612444"},
}

// streamTables are the same stream twice. Only the second is merged.
var streamTables = []struct{ name, side string }{{"plain", "plain manifests"}, {"merged", "merged copies"}}

// stream is a lake with those tables.
type stream struct {
	*bench
	lake lake
	// dataFile is the content of one of the files.
	dataFile []byte
}

func (b *bench) mergedCopies(ctx context.Context) error {
	s := &stream{bench: b, lake: newLake()}
	defer s.lake.Close()
	s.lake.judged = true
	if err := s.publish(ctx); err != nil {
		return err
	}
	merged, err := s.run(ctx, "optimize", "merged", "--copies") // A second run would find nothing to do.
	if err != nil {
		return err
	}
	const work = "Merging 10,000 files into copies"
	b.addSides(work, &side{name: "deltasync", samples: []sample{merged}})
	b.addRequests(work, s.lake.Requests())
	if err := s.query(ctx); err != nil {
		return err
	}
	return s.commit(ctx)
}

func (s *stream) script(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.python(), append([]string{mergedScript}, args...)...)
	command.Env, command.Stderr = append(os.Environ(), "PYTHONPATH=e2e"), os.Stderr
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) } // So that it stops Trino.
	return command
}

func (s *stream) run(ctx context.Context, command, table string, flags ...string) (sample, error) {
	s.lake.ResetRequests()
	return s.measure(ctx, s.lake.Env(), append([]string{s.builds[0].path, command, bucket + "/" + table}, flags...)...)
}

func (s *stream) publish(ctx context.Context) error {
	folder := filepath.Join(s.scratch, "stream")
	if _, err := output(s.script(ctx, "write", folder)); err != nil {
		return err
	}
	for _, table := range streamTables {
		err := eachFile(folder, func(path string, content []byte) {
			s.lake.S3.Put(bucket+"/"+table.name+"/"+path, content)
			s.dataFile = content // The log comes first.
		})
		if err == nil {
			_, err = s.run(ctx, "sync", table.name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compare measures one piece of work on both tables, with the requests of its last run.
func (s *stream) compare(
	ctx context.Context, work string, runs int, do func(ctx context.Context, table string) (sample, error),
) error {
	sides, requests := make([]*side, len(streamTables)), make([][]awstest.Request, len(streamTables))
	for i, table := range streamTables {
		sides[i] = &side{name: table.side, run: func(ctx context.Context) (sample, error) {
			s.lake.ResetRequests()
			measured, err := do(ctx, table.name)
			requests[i] = s.lake.Requests()
			return measured, err
		}}
	}
	if err := s.interleave(ctx, work, runs, sides...); err != nil {
		return err
	}
	s.addRatio(work, sides[0], sides[1])
	for i, each := range sides {
		s.addRequests(work+", "+each.name, requests[i])
	}
	return nil
}

// query fails unless both tables give the same answers.
func (s *stream) query(ctx context.Context) (err error) {
	engine, err := startEngine(s.script(ctx, "trino", s.lake.URL, s.scratch))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.stop()) }()
	for _, q := range streamQueries {
		want, err := engine.ask(fmt.Sprintf(q.sql, database+".merged")) // This also warms it up.
		if err != nil {
			return err
		}
		work := "Trino, " + q.name + " of 10,000 files"
		err = s.compare(ctx, work, 1, func(_ context.Context, table string) (sample, error) {
			got, err := engine.ask(fmt.Sprintf(q.sql, database+"."+table))
			if err == nil && got.Rows != want.Rows {
				err = fmt.Errorf("%s gives %s, and gave %s through merged copies", q.name, got.Rows, want.Rows)
			}
			return sample{Wall: got.Wall}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) commit(ctx context.Context) error {
	const work = "One-file commit, a stream of 10,000 files"
	versions := map[string]int{}
	return s.compare(ctx, work, 9, func(ctx context.Context, table string) (sample, error) {
		versions[table]++
		url, path := bucket+"/"+table, fmt.Sprintf("part=9/new-%d.snappy.parquet", versions[table])
		s.lake.S3.Put(url+"/"+path, s.dataFile)
		s.lake.S3.Put(fmt.Sprintf("%s/_delta_log/%020d.json", url, versions[table]), fmt.Appendf(nil,
			`{"add":{"path":%q,"partitionValues":{"part":"9"},"size":%d,"modificationTime":%d,"dataChange":true}}`+"\n",
			path, len(s.dataFile), time.Now().UnixMilli()))
		return s.run(ctx, "sync", table)
	})
}

// engine is a running Trino.
type engine struct {
	command *exec.Cmd
	queries io.WriteCloser
	answers *json.Decoder
}

type answer struct {
	Wall time.Duration
	Rows string
}

func startEngine(command *exec.Cmd) (*engine, error) {
	queries, inErr := command.StdinPipe()
	answers, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &engine{command, queries, json.NewDecoder(answers)}, command.Start()
}

func (e *engine) ask(sql string) (a answer, _ error) {
	if _, err := fmt.Fprintln(e.queries, sql); err != nil {
		return a, err
	}
	if err := e.answers.Decode(&a); err != nil {
		return a, fmt.Errorf("%s got no answer: %w", sql, err)
	}
	return a, nil
}

func (e *engine) stop() error { return errors.Join(e.queries.Close(), e.command.Wait()) }
