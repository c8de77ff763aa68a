package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/deltasync/deltasync/storage"
)

const (
	anyDepth = "**"
	special  = "*{}"
)

// pattern is the path of a rule: a folder, then segments with wildcards.
type pattern struct {
	place string
	// base is a canonical URL, or empty if the pattern starts with anyDepth.
	base string
	// rest matches what follows base, and has a group for each of names.
	rest  *regexp.Regexp
	names []string
	// levels match the segments after base, up to the first anyDepth.
	levels []*regexp.Regexp
	// deep says that tables may lie at any depth below the levels.
	deep bool
}

var wildcard = regexp.MustCompile(`\*+|` + placeholder.String())

// parsePattern reads a path. A relative one starts from folder, which is empty
// for a file on S3. With subtree, whatever lies below a match matches too.
// Its error reads on from the path.
func parsePattern(text, folder string, subtree bool) (pattern, error) {
	if len(text) > storage.MaxKeyBytes {
		return pattern{}, fmt.Errorf("is longer than %d bytes", storage.MaxKeyBytes)
	}
	if !strings.Contains(text, "://") {
		text = filepath.ToSlash(text)
	}
	text = strings.TrimSuffix(strings.TrimSuffix(text, "/"), "/_delta_log")
	// An accent has two encodings that look the same, so a segment with one is
	// matched rather than taken for the folder's exact name.
	cut := len(text)
	needsMatching := func(r rune) bool { return r > unicode.MaxASCII || strings.ContainsRune(special, r) }
	if i := strings.IndexFunc(text, needsMatching); i >= 0 {
		cut = strings.LastIndexByte(text[:i], '/') + 1
	}
	var p pattern
	if !strings.HasPrefix(text, anyDepth) {
		base, err := parseBase(text[:cut], folder)
		if err != nil {
			return p, err
		}
		p.base = base
	}
	var segments []string
	if cut < len(text) {
		segments = strings.Split(norm.NFC.String(text[cut:]), "/")
	}
	if subtree || !strings.ContainsAny(text, special) {
		segments = append(segments, anyDepth)
	}
	err := p.compile(segments)
	return p, err
}

func parseBase(text, folder string) (string, error) {
	switch {
	case strings.HasSuffix(text, "://"):
		return "", errors.New("must spell out its bucket, since buckets are not searched")
	case strings.Contains(text, "://") || filepath.IsAbs(text):
	case strings.HasPrefix(strings.ToLower(text), "s3:"), folder == "":
		return "", errors.New("is not a URL; write s3://BUCKET/FOLDER")
	default:
		text = filepath.Join(folder, text)
	}
	base, err := storage.ParseURL(text)
	if err != nil {
		return "", fmt.Errorf("cannot be used: %w", err)
	}
	return strings.TrimSuffix(base, "/"), nil
}

func (p *pattern) compile(segments []string) error {
	var whole strings.Builder
	for _, segment := range segments {
		if segment == anyDepth {
			p.deep = true
			whole.WriteString(`(?:/.*?)??`)
			continue
		}
		expression, err := p.translate(segment)
		if err != nil {
			return err
		}
		whole.WriteString("/" + expression)
		if !p.deep {
			p.levels = append(p.levels, anchored(expression))
		}
	}
	p.rest = anchored(whole.String())
	return nil
}

// translate turns one segment into a regular expression.
func (p *pattern) translate(segment string) (string, error) {
	switch {
	case segment == "" || segment == "." || segment == "..":
		return "", errors.New(`has an empty segment, "." or ".."; write the path out`)
	case strings.Contains(segment, anyDepth):
		return "", errors.New("has ** within a segment; put it between slashes, or use *")
	case strings.Contains(segment, "${") || strings.ContainsAny(placeholder.ReplaceAllString(segment, ""), "{}"):
		return "", errors.New("has a malformed placeholder; write one like {table}")
	}
	literals := wildcard.Split(segment, -1)
	expression := regexp.QuoteMeta(literals[0])
	for i, name := range wildcard.FindAllString(segment, -1) {
		name = strings.ToLower(name)
		switch {
		case name == "*":
			expression += `[^/]*?`
		case slices.Contains(p.names, name):
			return "", fmt.Errorf("has %s twice; give each placeholder its own name", name)
		default:
			p.names = append(p.names, name)
			expression += `([^/]+?)`
		}
		expression += regexp.QuoteMeta(literals[i+1])
	}
	return expression, nil
}

func anchored(expression string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)^` + expression + `$`)
}

// relative returns what follows base in a URL: nothing, or a slash and more.
func (p pattern) relative(url string) (string, bool) {
	if p.base == "" {
		return "/" + norm.NFC.String(url), true
	}
	rest, ok := strings.CutPrefix(url, p.base)
	return norm.NFC.String(rest), ok && (rest == "" || rest[0] == '/')
}

func (p pattern) match(url string) (captures, bool) {
	rest, ok := p.relative(url)
	if !ok {
		return nil, false
	}
	groups := p.rest.FindStringSubmatch(rest)
	if groups == nil {
		return nil, false
	}
	found := captures{}
	for i, name := range p.names {
		found[name] = groups[i+1]
	}
	return found, true
}

// mayMatchBelow reports whether a table inside the folder could match.
func (p pattern) mayMatchBelow(folder string) bool {
	rest, ok := p.relative(folder)
	if !ok {
		return strings.HasPrefix(p.base, folder+"/")
	}
	segments := strings.Split(rest, "/")[1:]
	for i := range min(len(segments), len(p.levels)) {
		if !p.levels[i].MatchString(segments[i]) {
			return false
		}
	}
	return p.deep || len(segments) < len(p.levels)
}
