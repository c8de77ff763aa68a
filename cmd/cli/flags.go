package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deltasync/deltasync/internal/cli/timestamp"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync"
)

// The flags that are settings have no variable here. Package config reads those
// that were given, checks them, and fills in the rest from the environment and
// the config file.

// addNamingFlags adds the settings that say which catalog table is meant.
func addNamingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("database", "", "catalog database `NAME` (default: as last synced, or \"default\")")
	flags.String("table", "", "catalog table `NAME` (default: as last synced, or the folder's name)")
	addCatalogFlags(cmd)
}

// addCatalogFlags adds the naming settings but for the name itself.
func addCatalogFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addChoice(cmd, "catalog", "`KIND` of catalog: glue (the default on S3), athena, or file (local default)",
		"glue", "athena", "file")
	flags.String("catalog-id", "", "use the Glue catalog of this AWS `ACCOUNT`")
	usage := fmt.Sprintf("`KIND` of table: %s (default: as last synced, or %s)",
		strings.Join(formatNames(), ", "), sync.DefaultFormat)
	addChoice(cmd, "format", usage, formatNames()...)
	flags.String("config", "", "read settings and rules from this YAML `FILE`, local or on S3")
}

func formatNames() (names []string) {
	for _, name := range config.FormatNames() {
		names = append(names, string(name))
	}
	return names
}

// addServingFlags adds the settings that decide whether a table is refused.
func addServingFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("strict", false, "refuse a table rather than leave out a column")
	cmd.Flags().Bool("materialize", false,
		"copy misread files past the limit of 100 GiB; with =false, copy none")
	cmd.Flags().Bool("trust-log", false, "list data files without reading their footers, until --trust-log=false")
}

// addKeepingFlags adds the settings that say what becomes of that which is no longer current.
func addKeepingFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("grace", "", "keep a copy or old Iceberg metadata for this `DURATION` after its last use (default 1h)")
	addChoice(cmd, "on-refusal",
		"`POLICY` for a refused table: fail its queries (default), freeze its rows, or withdraw them",
		"fail", "freeze", "withdraw")
}

func addDynamoDBFlag(cmd *cobra.Command) {
	cmd.Flags().String("dynamodb-table", "", "commit through this DynamoDB `TABLE` where the writers do")
}

func addAthenaFlags(cmd *cobra.Command) {
	cmd.Flags().String("workgroup", "", "run Athena statements in the workgroup `NAME`")
	cmd.Flags().String("output-location", "", "have Athena keep results at this S3 `URL`")
}

// addWriteFlags adds the settings that a bucket's policy may demand of a write.
func addWriteFlags(cmd *cobra.Command) {
	cmd.Flags().String("kms-key-id", "", "encrypt what is written to S3 with this KMS `KEY`")
	cmd.Flags().Bool("sse-s3", false, "ask for S3's own encryption in each write")
	cmd.Flags().Bool("bucket-owner-full-control", false, "give each write the ACL of that name")
}

// addRoleFlags adds the settings that say who signs the requests. Every command takes them.
func addRoleFlags(flags *pflag.FlagSet) {
	flags.String("role-arn", "", "reach the tables as the IAM role with this `ARN`")
	flags.String("external-id", "", "give this `ID` when assuming that role")
	flags.String("catalog-role-arn", "", "reach the catalog as the role with this `ARN` instead, or none")
	flags.String("catalog-external-id", "", "give this `ID` when assuming the catalog's role")
	flags.String("catalog-region", "", "use the catalog of the region `NAME`")
}

// addAccessConfigFlag is for a command that publishes nothing.
func addAccessConfigFlag(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "take the table's role and region from this YAML `FILE`")
}

func addRecursiveFlag(cmd *cobra.Command) {
	cmd.Flags().BoolP("recursive", "r", false, "take every table under each TABLE, or under the config file's rules")
}

func isRecursive(cmd *cobra.Command) bool {
	recursive, _ := cmd.Flags().GetBool("recursive")
	return recursive
}

func addChoice(cmd *cobra.Command, name, usage string, choices ...string) {
	cmd.Flags().String(name, "", usage)
	complete := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// tableName is the name that this run gives to every table, if it gives one.
func tableName(cmd *cobra.Command) string {
	flag, _ := cmd.Flags().GetString("table")
	return cmp.Or(strings.TrimSpace(flag), strings.TrimSpace(os.Getenv("DELTASYNC_TABLE")))
}

func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("%s takes one TABLE, not %d", cmd.Name(), len(args))
	}
	return someArguments(cmd, args)
}

func someArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && !isRecursive(cmd) {
		return fmt.Errorf("%s needs a TABLE, such as s3://lake/orders or a local folder", cmd.Name())
	}
	return nil
}

// versionValue is decimal even with leading zeros, as in a commit's file name.
// An integer flag would read those as octal.
type versionValue struct{ version **int64 }

func (v versionValue) Type() string { return "version" }

func (v versionValue) String() string {
	if *v.version == nil {
		return ""
	}
	return strconv.FormatInt(**v.version, 10)
}

func (v versionValue) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 {
		return errors.New("a Delta version is a whole number from 0 up")
	}
	*v.version = &n
	return nil
}

type timeValue struct{ time *time.Time }

func (v timeValue) Type() string { return "time" }

func (v timeValue) String() string {
	if v.time.IsZero() {
		return ""
	}
	return v.time.Format(time.RFC3339Nano)
}

func (v timeValue) Set(text string) (err error) {
	*v.time, err = timestamp.Parse(text)
	return err
}

type durationValue struct{ duration *time.Duration }

func (v durationValue) Type() string { return "duration" }

func (v durationValue) String() string {
	if *v.duration == 0 {
		return ""
	}
	return v.duration.String()
}

func (v durationValue) Set(text string) (err error) {
	*v.duration, err = units.ParseWait(text)
	return err
}

type endpointValue struct{ url *string }

func (v endpointValue) Type() string   { return "url" }
func (v endpointValue) String() string { return *v.url }

func (v endpointValue) Set(text string) error {
	u, err := url.Parse(text)
	valid := err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
	if text != "" && !valid {
		return errors.New("write it like http://localhost:4566")
	}
	*v.url = text
	return nil
}
