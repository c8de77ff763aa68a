package where

import (
	"fmt"
	"regexp"
	"strings"
)

type tokenKind uint8

const (
	end tokenKind = iota
	// word is anything without quotes: a keyword, a column, a number or a date.
	word
	symbol
	singleQuoted
	backQuoted
	// doubleQuoted is a column to Trino and a string to Spark, so it may be either.
	doubleQuoted
)

type token struct {
	kind tokenKind
	text string
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.text)
}

// is matches a keyword or a symbol.
func (t token) is(text string) bool {
	return (t.kind == word || t.kind == symbol) && strings.EqualFold(t.text, text)
}

var tokenPatterns = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{word, regexp.MustCompile(`^[\pL\pM\pN_.:+-]+`)},
	{symbol, regexp.MustCompile(`^(?:<=>|<=|>=|<>|!=|==|[=<>(),])`)},
	{singleQuoted, regexp.MustCompile(`^'(?:[^']|'')*'`)},
	{doubleQuoted, regexp.MustCompile(`^"(?:[^"]|"")*"`)},
	{backQuoted, regexp.MustCompile("^`(?:[^`]|``)*`")},
}

// tokenize ends its result with a token of the kind end.
func tokenize(text string) (tokens []token, _ error) {
	for text = strings.TrimSpace(text); text != ""; {
		next, length := firstToken(text)
		switch {
		case length == 0 && strings.ContainsAny(text[:1], "'\"`"):
			return nil, fmt.Errorf("the quote at %.40q is not closed", text)
		case length == 0:
			const remedy = "write text in straight quotes, as in 'eu'"
			return nil, fmt.Errorf("%.40q is no column, operator or value; %s", text, remedy)
		}
		tokens, text = append(tokens, next), strings.TrimSpace(text[length:])
	}
	return append(tokens, token{}), nil
}

func firstToken(text string) (_ token, length int) {
	for _, each := range tokenPatterns {
		match := each.pattern.FindString(text)
		switch {
		case match == "":
			continue
		case each.kind == word || each.kind == symbol:
			return token{each.kind, match}, len(match)
		}
		quote, inside := match[:1], match[1:len(match)-1]
		return token{each.kind, strings.ReplaceAll(inside, quote+quote, quote)}, len(match)
	}
	return token{}, 0
}
