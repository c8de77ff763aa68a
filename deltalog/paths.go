package deltalog

import (
	"bytes"
	"encoding/hex"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// URL locates a [File.Path] of the table at root.
func URL(root, path string) string {
	if IsURL(path) {
		return path
	}
	return root + "/" + path
}

// IsURL reports whether a [File.Path] is absolute: whether it starts like "s3:/".
func IsURL(path string) bool {
	for i := range len(path) {
		switch c := path[i]; {
		case 'a' <= c|0x20 && c|0x20 <= 'z':
		case i > 0 && ('0' <= c && c <= '9' || c == '+' || c == '-' || c == '.'):
		default:
			return i > 0 && strings.HasPrefix(path[i:], ":/")
		}
	}
	return false
}

// ID is the protocol's uniqueId, which with the path identifies a logical file.
// It is empty for nil.
func (d *DeletionVector) ID() string {
	switch {
	case d == nil:
		return ""
	case d.Offset == nil:
		return d.StorageType + d.PathOrInlineDv
	}
	return d.StorageType + d.PathOrInlineDv + "@" + strconv.Itoa(int(*d.Offset))
}

// fileKey identifies a logical file.
type fileKey struct{ path, vector string }

func (f File) key() fileKey { return fileKey{f.Path, f.DeletionVector.ID()} }

// ID identifies a logical file: its path together with its deletion vector.
func (f File) ID() string {
	if f.DeletionVector == nil {
		return f.Path
	}
	return f.Path + "\x00" + f.DeletionVector.ID()
}

// EscapePath turns a relative [File.Path] into the URI that the log holds.
func EscapePath(path string) string {
	// A colon in the first segment would be taken for the end of a scheme.
	return strings.ReplaceAll((&url.URL{Path: path}).EscapedPath(), ":", "%3A")
}

// appendPath appends the File.Path for a URI from the log.
func appendPath(dst []byte, root string, uri []byte) []byte {
	start := len(dst)
	dst = appendUnescaped(dst, uri)
	if isPlain(dst[start:]) {
		return dst
	}
	return append(dst[:start], resolve(root, string(dst[start:]), IsURL(string(uri)))...)
}

// appendUnescaped decodes percent escapes. A plus stays, and so does a percent
// sign that starts no escape, which early writers left as it was.
func appendUnescaped(dst, uri []byte) []byte {
	for {
		i := bytes.IndexByte(uri, '%')
		if i < 0 || i+3 > len(uri) {
			return append(dst, uri...)
		}
		var b [1]byte
		if _, err := hex.Decode(b[:], uri[i+1:i+3]); err != nil {
			dst, uri = append(dst, uri[:i+1]...), uri[i+1:]
		} else {
			dst, uri = append(append(dst, uri[:i]...), b[0]), uri[i+3:]
		}
	}
}

// isPlain is the quick test that a path is relative and needs no cleaning.
func isPlain(path []byte) bool {
	for len(path) > 0 && path[0] != '/' && path[0] != '.' {
		i := bytes.IndexByte(path, '/')
		if i < 0 {
			return true
		}
		if path[i-1] == ':' {
			return false
		}
		path = path[i+1:]
	}
	return false
}

// resolve gives a decoded path its one spelling: relative if it lies under the
// table, and otherwise a storage URL. Schemes that we do not serve are left alone.
func resolve(root, name string, absolute bool) string {
	origin, folder := splitURL(root)
	switch {
	case absolute:
		url := name
		origin, name = splitURL(url)
		if origin != "file://" && !strings.HasPrefix(origin, "s3://") {
			return url
		}
	case !strings.HasPrefix(name, "/"):
		name = folder + "/" + name
	}
	// The root itself is never cleaned: it names real keys, however odd.
	url := origin + name
	if rest, under := strings.CutPrefix(url, root+"/"); under {
		rest = path.Clean("./" + rest)
		if rest != ".." && !strings.HasPrefix(rest, "../") {
			return relative(root, root+"/"+rest)
		}
	}
	return relative(root, origin+path.Clean(name))
}

func relative(root, url string) string {
	if rest, under := strings.CutPrefix(url, root+"/"); under && !IsURL(rest) {
		return rest
	}
	return url
}

// splitURL returns the scheme with the bucket, in canonical form, and the path.
func splitURL(url string) (origin, path string) {
	scheme, path, _ := strings.Cut(url, ":")
	var host string
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		host, _, _ = strings.Cut(rest, "/")
		path = rest[len(host):]
	}
	scheme = strings.ToLower(scheme)
	switch {
	case scheme == "s3a" || scheme == "s3n":
		scheme = "s3"
	case scheme == "file" && host == "localhost":
		host = ""
	}
	return scheme + "://" + host, path
}
