// Package config decides how each table of a lake is published, from flags,
// then DELTASYNC_* variables, then a YAML file of settings and rules.
package config

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync"
)

// Config is safe for concurrent use.
type Config struct {
	// overrides are the flags and variables; defaults, the file's top level.
	overrides, defaults layer
	rules               []rule
	digest              string
}

// Table says what to do with one Delta table.
type Table struct {
	// Jobs has one job for each catalog table, and is never empty.
	Jobs []Job
	// Skip says why the rules leave the table out. Jobs is then for the user who
	// names the table all the same.
	Skip string
	// Upkeep is set only by the table's own rule, since it deletes and rewrites data.
	Upkeep Upkeep
}

// Job is one sync. A setting that nobody gave is left zero, so that the table
// keeps the target that it remembers.
type Job struct {
	Options sync.Options
	Access  Access
}

// Access is how a job reaches AWS.
type Access struct {
	// Bucket signs the requests to S3 and DynamoDB, and Catalog those to Glue and Athena.
	Bucket, Catalog awsconfig.Identity

	S3             storage.S3Options
	WorkGroup      string
	OutputLocation string
	// DynamoDBTable is the one that writers commit through, if any.
	DynamoDBTable string
}

// Opener returns the store that holds a URL.
type Opener func(url string, access Access) storage.Store

// Read checks the flags that were given and the variables, and reads the file
// that they name. A mistake in any of them is an *Error.
func Read(ctx context.Context, open Opener, flags map[string]string, getenv func(string) string) (*Config, error) {
	c := &Config{overrides: layer{}}
	for _, s := range Settings {
		v := value{strings.TrimSpace(flags[s.Name]), "--" + s.Name}
		// Like AWS_REGION, --region is where the run is at home. It must not move every rule's tables there.
		if v.text == "" || s.Name == regionKey {
			v = value{strings.TrimSpace(getenv(s.Variable())), s.Variable()}
		}
		if v.text == "" {
			continue
		}
		err := c.overrides.add(s, v)
		if err != nil {
			return nil, err
		}
	}
	if err := c.overrides.checkEncryption(); err != nil {
		return nil, err
	}
	if file, ok := c.overrides[configKey]; ok {
		err := c.readFile(ctx, open, file)
		if err != nil {
			return nil, err
		}
	}
	if err := c.checkExternalIDs(); err != nil {
		return nil, err
	}
	return c, nil
}

// Digest changes when the file does. It is empty if there is none.
func (c *Config) Digest() string { return c.digest }

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// File is the file as it was named, and empty if there is none.
func (c *Config) File() string { return c.overrides[configKey].text }

func (c *Config) readFile(ctx context.Context, open Opener, file value) error {
	url, err := storage.ParseURL(file.text)
	if err != nil {
		return errorAt(file.place, "%v", err)
	}
	// Roles are for tables, so the file is read with the caller's own credentials.
	access := c.Access(url)
	access.Bucket.Role = awsconfig.Role{}
	object, err := open(url, access).Get(ctx, url)
	if errors.Is(err, storage.ErrNotFound) {
		return errorAt(file.place, "there is no file %s; check the path", quote(file.text))
	}
	if err != nil {
		return fmt.Errorf("reading the configuration: %w", err)
	}
	defer func() { _ = object.Close() }()
	data, err := io.ReadAll(io.LimitReader(object, maxFileBytes+1))
	if err != nil {
		return fmt.Errorf("reading the configuration from %s: %w", file.text, err)
	}
	c.digest = digestOf(data)
	p := parser{file: file.text}
	if storage.IsLocal(url) {
		p.folder = filepath.Dir(storage.Key(url))
	}
	c.defaults, c.rules, err = p.parse(data)
	return err
}
