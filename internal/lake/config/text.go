package config

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// plainText undoes what editors and web pages do to a file, and keeps its lines
// where they are.
var plainText = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "\u200b", "", "\x1a", "",
	"“", `"`, "”", `"`)

// lines decodes the file, and reports what YAML would without naming the line.
func (p *parser) lines(data []byte) ([]string, error) {
	if len(data) > maxFileBytes {
		return nil, errorAt(p.file, "the file is larger than %d MiB; is it the right one?", maxFileBytes>>20)
	}
	text, _, err := transform.Bytes(utf.BOMOverride(guessEncoding(data).NewDecoder()), data)
	if err != nil {
		return nil, errorAt(p.file, "the file is not text (%v); save it as UTF-8", err)
	}
	lines := strings.Split(plainText.Replace(string(text)), "\n")
	for i, line := range lines {
		content := strings.TrimLeft(line, " \t")
		switch {
		case content == "" || content[0] == '#' || strings.HasPrefix(line, "```"):
			lines[i] = ""
		case strings.ContainsFunc(line, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			return nil, errorAt(p.line(i+1), "this line has a control character; save the file as plain UTF-8 text")
		case tabIndented.MatchString(line):
			return nil, errorAt(p.line(i+1), "this line is indented with a tab, which YAML forbids; use spaces")
		}
	}
	return lines, nil
}

var tabIndented = regexp.MustCompile(`^[ -]*\t`)

// guessEncoding is for a file without a byte order mark. The manual promises UTF-16 and Windows-1252, which
// BOMOverride alone would not read. YAML starts in ASCII.
func guessEncoding(data []byte) encoding.Encoding {
	switch zero := bytes.IndexByte(data, 0); {
	case zero == 0:
		return utf.UTF16(utf.BigEndian, utf.IgnoreBOM)
	case zero == 1:
		return utf.UTF16(utf.LittleEndian, utf.IgnoreBOM)
	case utf8.Valid(data):
		return utf.UTF8
	}
	return charmap.Windows1252
}
