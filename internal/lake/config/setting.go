package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/sync/plan"
)

// Setting has one name, which is its flag, its key in the file and, through
// Variable, its environment variable.
type Setting struct {
	Name string
	// secret keeps the value out of errors.
	secret bool
	// set checks a value and puts it in a job. Its error reads on from the value.
	set func(job *Job, text string) error
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string {
	return "DELTASYNC_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

// The settings that the code treats apart from the rest.
const (
	catalogKey   = "catalog"
	catalogIDKey = "catalog-id"
	databaseKey  = "database"
	tableKey     = "table"
	formatKey    = "format"
	configKey    = "config"
	kmsKeyIDKey  = "kms-key-id"
	sseS3Key     = "sse-s3"
)

// Settings lists every setting.
var Settings = []Setting{
	{Name: databaseKey, set: func(j *Job, text string) error {
		j.Options.Database = strings.ToLower(text)
		return checkTemplate(text)
	}},
	{Name: tableKey, set: func(j *Job, text string) error {
		j.Options.Table = strings.ToLower(text)
		return checkTemplate(text)
	}},
	{Name: catalogKey, set: func(j *Job, text string) error {
		return choose(&j.Options.Catalog, text, plan.Glue, plan.Athena, plan.File)
	}},
	{Name: formatKey, set: func(j *Job, text string) error {
		return choose(&j.Options.Format, text, FormatNames()...)
	}},
	{Name: "strict", set: func(j *Job, text string) error {
		return parseBool(&j.Options.Strict, text)
	}},
	{Name: "adopt", set: func(j *Job, text string) error {
		return parseBool(&j.Options.Adopt, text)
	}},
	{Name: "materialize", set: func(j *Job, text string) error {
		// A table remembers this setting and the next, so false differs from unset.
		err := parseBool(&j.Options.Materialize, text)
		j.Options.StopMaterializing = !j.Options.Materialize
		return err
	}},
	{Name: "trust-log", set: func(j *Job, text string) error {
		err := parseBool(&j.Options.TrustLog, text)
		j.Options.StopTrustingLog = !j.Options.TrustLog
		return err
	}},
	{Name: "on-refusal", set: func(j *Job, text string) error {
		return choose(&j.Options.OnRefusal, text, plan.Fail, plan.Freeze, plan.Withdraw)
	}},
	{Name: "grace", set: func(j *Job, text string) error {
		return parseGrace(&j.Options.Grace, text)
	}},
	{Name: catalogIDKey, set: func(j *Job, text string) error {
		j.Options.CatalogID = text
		return require(accountID.MatchString(text), "is not an AWS account id; give its 12 digits")
	}},
	{Name: kmsKeyIDKey, set: func(j *Job, text string) error {
		j.Access.S3.KMSKeyID = text
		return require(kmsKey.MatchString(text), "is not a KMS key; give its ARN, its id or alias/NAME")
	}},
	{Name: sseS3Key, set: func(j *Job, text string) error {
		return parseBool(&j.Access.S3.SSES3, text)
	}},
	{Name: "bucket-owner-full-control", set: func(j *Job, text string) error {
		return parseBool(&j.Access.S3.BucketOwnerFullControl, text)
	}},
	{Name: "requester-pays", set: func(j *Job, text string) error {
		return parseBool(&j.Access.S3.RequesterPays, text)
	}},
	{Name: "workgroup", set: func(j *Job, text string) error {
		j.Access.WorkGroup = text
		return require(workGroup.MatchString(text),
			"is not the name of a workgroup; use letters, digits, dots, hyphens and underscores")
	}},
	{Name: "output-location", set: func(j *Job, text string) error {
		j.Access.OutputLocation = text
		isFolder := strings.HasPrefix(text, "s3://") && text != "s3://"
		return require(isFolder, "is not an S3 folder; write s3://BUCKET/FOLDER/")
	}},
	{Name: "dynamodb-table", set: func(j *Job, text string) error {
		j.Access.DynamoDBTable = text
		return require(dynamoDBTable.MatchString(text),
			"is not the name of a DynamoDB table; use 3 to 255 letters, digits, dots, hyphens and underscores")
	}},
	{Name: roleKey, set: func(j *Job, text string) error {
		return parseRole(&j.Access.Bucket, text)
	}},
	{Name: externalIDKey, secret: true, set: func(j *Job, text string) error {
		return parseExternalID(&j.Access.Bucket, text)
	}},
	{Name: regionKey, set: func(j *Job, text string) error {
		return parseRegion(&j.Access.Bucket, text)
	}},
	{Name: catalogRoleKey, set: func(j *Job, text string) error {
		return parseRole(&j.Access.Catalog, text)
	}},
	{Name: catalogExternalIDKey, secret: true, set: func(j *Job, text string) error {
		return parseExternalID(&j.Access.Catalog, text)
	}},
	{Name: catalogRegionKey, set: func(j *Job, text string) error {
		return parseRegion(&j.Access.Catalog, text)
	}},
	{Name: configKey, set: func(*Job, string) error { return nil }},
}

var (
	accountID = regexp.MustCompile(`^[0-9]{12}$`)
	kmsKey    = regexp.MustCompile(`^[\w:/-]+$`)
	workGroup = regexp.MustCompile(`^[\w.-]+$`)

	dynamoDBTable = regexp.MustCompile(`^[\w.-]{3,255}$`)
)

// value is a setting as it was typed, and where.
type value struct {
	text string
	// place is a flag, a variable or "file:line".
	place string
}

// layer holds the checked values that one source gives, by setting.
type layer map[string]value

// add checks a value and keeps it.
func (l layer) add(s Setting, v value) error {
	switch err := s.set(&Job{}, v.text); {
	case err != nil && s.secret:
		return errorAt(v.place, "the value of %s %v", s.Name, err)
	case err != nil:
		return errorAt(v.place, "%s %s %v", s.Name, quote(v.text), err)
	}
	l[s.Name] = v
	return nil
}

// over returns l, with whatever it leaves unset taken from below.
func (l layer) over(below layer) layer {
	merged := layer{}
	maps.Copy(merged, below)
	l.dropForeignIDs(merged)
	maps.Copy(merged, l)
	return merged
}

// job returns the layer's settings. Its names are still templates.
func (l layer) job() Job {
	var job Job
	for _, s := range Settings {
		if v, ok := l[s.Name]; ok {
			_ = s.set(&job, v.text) // add has checked it
		}
	}
	l.completeIdentities(&job.Access)
	return job
}

// checkEncryption refuses two kinds of encryption, since a write can ask for only one.
func (l layer) checkEncryption() error {
	if s3 := l.job().Access.S3; s3.SSES3 && s3.KMSKeyID != "" {
		return errorAt(l[sseS3Key].place,
			"%s cannot go with the KMS key from %s; keep the one that the bucket requires",
			sseS3Key, l[kmsKeyIDKey].place)
	}
	return nil
}

func require(ok bool, problem string) error {
	if !ok {
		return errors.New(problem)
	}
	return nil
}

func choose[T ~string](into *T, text string, choices ...T) error {
	*into = T(strings.ToLower(text))
	if slices.Contains(choices, *into) {
		return nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return fmt.Errorf("is not known; %s", suggest(text, names))
}

func parseBool(into *bool, text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		*into = true
	case "false", "no", "off", "0":
		*into = false
	default:
		return errors.New("is neither true nor false")
	}
	return nil
}

func parseGrace(into *time.Duration, text string) error {
	grace, err := units.ParseDuration(text)
	// To package sync, zero means the default.
	*into = max(grace, time.Nanosecond)
	return isNot(err)
}

// isNot has an error of package units read on from its value.
func isNot(err error) error {
	if err != nil {
		return fmt.Errorf("is %w", err)
	}
	return nil
}
