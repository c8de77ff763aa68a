package storage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/storage"
)

func TestParseURL(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"a b", "c%20d"} {
		check(t, os.Mkdir(name, 0o777))
	}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")
	here := "file://" + path
	for arg, want := range map[string]string{
		"s3://lake/a/b":           "s3://lake/a/b",
		"s3a://lake/a//":          "s3://lake/a",
		"S3N://lake/":             "s3://lake",
		" s3://lake/a%20b+c?d#e":  "s3://lake/a%20b+c?d#e",
		".":                       here,
		"./x/../t/":               here + "/t",
		here + "/t/":              here + "/t",
		"file:" + path:            here,
		"file://localhost" + path: here,
		here + "/a%20b":           here + "/a b",
		here + "/c%20d":           here + "/c%20d",
	} {
		got, err := storage.ParseURL(arg)
		again, _ := storage.ParseURL(got)
		if err != nil || got != want || again != want {
			t.Errorf("ParseURL(%q) = %q, %v, then %q; want %q", arg, got, err, again, want)
		}
	}
	if !storage.IsLocal(here) || storage.Key(here) != dir || storage.IsLocal("s3://lake/a/b") ||
		storage.Key("s3://lake/a/b") != "a/b" {
		t.Error("IsLocal or Key is wrong")
	}
}

func TestParseURLRefuses(t *testing.T) {
	for arg, want := range map[string]string{
		"":                   "empty",
		"s3://":              "bucket",
		"s3:/lake/t":         "bucket",
		"s3:///t":            "bucket",
		"s3://key:pw@lake/t": "bucket",
		"gs://lake/t":        "neither",
		"https://host/t":     "neither",
		"arn:aws:s3:::lake":  "ARN",
		"file://data/t":      `host "data"`,
		"s3://lake/a\nb":     "line break",
	} {
		if got, err := storage.ParseURL(arg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseURL(%q) = %q, %v; want an error with %q", arg, got, err, want)
		}
	}
}
