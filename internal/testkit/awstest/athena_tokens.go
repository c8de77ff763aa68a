package awstest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	tokenPattern  = regexp.MustCompile("(?s)`(?:[^`]|``)*`" + `|'(?:[^'\\]|\\.)*'|\w+|\S`)
	escapePattern = regexp.MustCompile(`(?s)\\(?:u[0-9A-Fa-f]{4}|.)`)
)

// tokens is what is left of a statement. After the first error, nothing is left.
type tokens struct {
	rest []string
	err  error
}

func tokenize(statement string) *tokens {
	return &tokens{rest: tokenPattern.FindAllString(statement, -1)}
}

func (t *tokens) fail(expected string) {
	if t.err == nil {
		t.err = fmt.Errorf("ParseException expected %s at %q", expected,
			strings.Join(t.rest[:min(len(t.rest), 5)], " "))
	}
	t.rest = nil
}

// accept takes the given words if they come next.
func (t *tokens) accept(phrase string) bool {
	words := strings.Fields(phrase)
	for i, word := range words {
		if i >= len(t.rest) || !strings.EqualFold(t.rest[i], word) {
			return false
		}
	}
	t.rest = t.rest[len(words):]
	return true
}

func (t *tokens) expect(phrase string) {
	if !t.accept(phrase) {
		t.fail(phrase)
	}
}

// end returns the first error, which may be that something is left.
func (t *tokens) end() error {
	if len(t.rest) > 0 {
		t.fail("the end")
	}
	return t.err
}

func (t *tokens) quoted(quote byte, what string) string {
	if len(t.rest) == 0 || len(t.rest[0]) < 2 || t.rest[0][0] != quote {
		t.fail(what)
		return ""
	}
	token := t.rest[0]
	t.rest = t.rest[1:]
	return token[1 : len(token)-1]
}

func (t *tokens) identifier() string { return strings.ReplaceAll(t.quoted('`', "a name"), "``", "`") }

func (t *tokens) literal() string {
	return escapePattern.ReplaceAllStringFunc(t.quoted('\'', "a string"), func(escape string) string {
		if text, err := strconv.Unquote(`"` + escape + `"`); err == nil {
			return text
		}
		return escape[1:]
	})
}

func (t *tokens) tableName() (database, table string) {
	database = t.identifier()
	t.expect(".")
	return database, t.identifier()
}

// list reads "(item, item)".
func (t *tokens) list(item func()) {
	t.expect("(")
	for more := true; more; more = t.accept(",") {
		item()
	}
	t.expect(")")
}

func (t *tokens) properties() map[string]string {
	properties := map[string]string{}
	t.list(func() {
		key := t.literal()
		t.expect("=")
		properties[key] = t.literal()
	})
	return properties
}

func (t *tokens) columns() (columns []Column) {
	t.list(func() {
		column := Column{Name: t.identifier(), Type: t.hiveType()}
		if t.accept("COMMENT") {
			column.Comment = t.literal()
		}
		columns = append(columns, column)
	})
	return columns
}

// hiveType returns the type as Glue spells it, without quotes.
func (t *tokens) hiveType() string {
	var text strings.Builder
	for depth := 0; len(t.rest) > 0; {
		token := t.rest[0]
		switch {
		case depth == 0 && (token == "," || token == ")" || token == "COMMENT"):
			return text.String()
		case token == "<" || token == "(":
			depth++
		case token == ">" || token == ")":
			depth--
		case token[0] == '`':
			text.WriteString(t.identifier())
			continue
		}
		text.WriteString(token)
		t.rest = t.rest[1:]
	}
	return text.String()
}
