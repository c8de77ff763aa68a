package storage

import (
	"errors"
	"fmt"
	neturl "net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

const (
	s3Scheme   = "s3://"
	fileScheme = "file://"
)

var (
	// A scheme has two letters or more, which tells it from a Windows drive.
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]+):/`)
	bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)
)

// ParseURL returns the canonical URL of a location as people write it: s3://,
// s3a://, s3n://, file:// or a local path. The result has no trailing slash.
func ParseURL(arg string) (string, error) {
	switch {
	case strings.TrimSpace(arg) == "":
		return "", errors.New("the location is empty: give s3://bucket/path or a local folder")
	case strings.ContainsAny(arg, "\x00\r\n"):
		return "", fmt.Errorf("location %q has a line break or a NUL in it", arg)
	case strings.HasPrefix(arg, "arn:"):
		return "", fmt.Errorf("location %q is an ARN: write it as s3://bucket/path", arg)
	}
	text := strings.TrimLeft(arg, " \t")
	match := schemePattern.FindStringSubmatch(text)
	if match == nil {
		return localURL(arg)
	}
	rest := text[len(match[1])+len(":"):]
	switch strings.ToLower(match[1]) {
	case "s3", "s3a", "s3n":
		return parseS3(arg, rest)
	case "file":
		return parseFile(arg, rest)
	}
	return "", fmt.Errorf("location %q is neither on S3 nor local: give s3://bucket/path or a local folder", arg)
}

func parseS3(arg, rest string) (string, error) {
	rest, ok := strings.CutPrefix(rest, "//")
	bucket, _, _ := strings.Cut(rest, "/")
	if !ok || !bucketPattern.MatchString(bucket) {
		return "", fmt.Errorf("location %q does not name a bucket: write it as s3://bucket/path", arg)
	}
	return s3Scheme + strings.TrimRight(rest, "/"), nil
}

func parseFile(arg, path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "//"); ok { // Hadoop writes file:/path.
		host, tail, _ := strings.Cut(rest, "/")
		if host != "" && host != "localhost" {
			return "", fmt.Errorf("location %q names the host %q: "+
				"write it as file:///absolute/path, or as a plain path", arg, host)
		}
		path = "/" + tail
	}
	// Our URLs are not escaped but other tools' are, so take the one that exists.
	decoded, err := neturl.PathUnescape(path)
	if err == nil && decoded != path && !exists(path) && exists(decoded) {
		path = decoded
	}
	return localURL(nativePath(path))
}

func exists(urlPath string) bool {
	_, err := os.Stat(nativePath(urlPath))
	return err == nil
}

func localURL(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", fmt.Errorf("location %q: %w", path, err)
	}
	absolute = filepath.ToSlash(absolute)
	if !strings.HasPrefix(absolute, "/") {
		absolute = "/" + absolute
	}
	return fileScheme + strings.TrimRight(absolute, "/"), nil
}

// nativePath turns the path of a file URL into the operating system's form.
func nativePath(path string) string {
	if runtime.GOOS == "windows" && len(path) > 2 && path[0] == '/' && path[2] == ':' {
		path = path[1:]
	}
	return filepath.FromSlash(path)
}

// IsLocal reports whether a canonical URL is on the local file system.
func IsLocal(url string) bool { return strings.HasPrefix(url, fileScheme) }

// Key returns what follows the bucket in an S3 URL, or the path of a local one.
func Key(url string) string {
	if path, ok := strings.CutPrefix(url, fileScheme); ok {
		return nativePath(path)
	}
	_, key, _ := strings.Cut(strings.TrimPrefix(url, s3Scheme), "/")
	return key
}
