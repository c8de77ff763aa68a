package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/deltasync/deltasync/internal/aws/athenaquery"
	"github.com/deltasync/deltasync/storage"
)

const usage = "make aws-test BUCKET=my-bucket[/folder] DATABASE=my_database [ARGS=\"FLAGS\"]"

// These names go into SQL and keys, so they are kept plain.
var (
	bucketPattern   = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[\w=-][\w.=-]*)*$`)
	databasePattern = regexp.MustCompile(`^[a-z0-9_-]{1,255}$`)
	idPattern       = regexp.MustCompile(`^\d{8}_[a-z2-7]{8}$`)
)

type options struct {
	// bucket may have a folder after it.
	bucket, database string
	checks           []check
	list             bool
	// clean is the ID of an earlier run to remove, in place of a new one.
	clean    string
	fixtures string
	s3       storage.S3Options
	athena   athenaquery.Options
}

func parseOptions(args []string, stderr io.Writer) (o options, err error) {
	flags := pflag.NewFlagSet("aws-test", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() { _, _ = fmt.Fprintf(stderr, "Usage: %s\n\n%s", usage, flags.FlagUsages()) }
	flags.StringVar(&o.bucket, "bucket", "", "make the scratch folder in this `BUCKET`, or in a folder of it")
	flags.StringVar(&o.database, "database", "", "make the tables in this Glue `DATABASE`")
	only := flags.StringSlice("only", nil, "run only the checks whose names start with `TEXT`")
	flags.BoolVar(&o.list, "list", false, "print the checks, and run none")
	flags.StringVar(&o.clean, "clean", "", "remove what the run with this `ID` left, and run no check")
	flags.StringVar(&o.athena.WorkGroup, "workgroup", "", "use this Athena workgroup `NAME`, and its result location")
	flags.StringVar(&o.athena.OutputLocation, "output-location", "", "have Athena keep results at this S3 `URL`")
	flags.StringVar(&o.s3.KMSKeyID, "kms-key-id", "", "encrypt objects with this KMS `KEY`")
	flags.BoolVar(&o.s3.SSES3, "sse-s3", false, "ask for AES256 encryption in every write")
	flags.BoolVar(&o.s3.BucketOwnerFullControl, "bucket-owner-full-control", false, "give every object that ACL")
	flags.BoolVar(&o.s3.RequesterPays, "requester-pays", false, "accept the charges of a Requester Pays bucket")
	flags.StringVar(&o.fixtures, "testdata", "testdata", "read the repository's tables from this `FOLDER`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; use %s", flags.Arg(0), usage)
	}
	o.checks, err = selectChecks(*only)
	if err != nil || o.list {
		return o, err
	}
	o.bucket = strings.TrimRight(strings.TrimPrefix(strings.TrimSpace(o.bucket), "s3://"), "/")
	o.database = strings.ToLower(strings.TrimSpace(o.database))
	return o, o.validate(flags.Changed("clean"))
}

func (o options) validate(cleaning bool) error {
	switch {
	case o.bucket == "" || o.database == "":
		return errors.New("name a bucket and a database: " + usage)
	case !bucketPattern.MatchString(o.bucket):
		return fmt.Errorf("%q is not a bucket, or a folder in one with only letters, digits and . _ = -", o.bucket)
	case !databasePattern.MatchString(o.database):
		return fmt.Errorf("%q is not a database name with only letters, digits, _ and -", o.database)
	case cleaning && !idPattern.MatchString(o.clean):
		return fmt.Errorf("%q is not the ID of a run, such as 20260131_k3qz7mfa; a run prints its ID first", o.clean)
	}
	return nil
}

func selectChecks(prefixes []string) ([]check, error) {
	checks := allChecks()
	for _, prefix := range prefixes {
		if !slices.ContainsFunc(checks, func(c check) bool { return strings.HasPrefix(c.name, prefix) }) {
			return nil, fmt.Errorf("no check's name starts with %q; --list prints them", prefix)
		}
	}
	return slices.DeleteFunc(checks, func(c check) bool {
		matches := func(prefix string) bool { return strings.HasPrefix(c.name, prefix) }
		return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, matches)
	}), nil
}
