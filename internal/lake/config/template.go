package config

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/table/entry"
)

var placeholder = regexp.MustCompile(`\{[A-Za-z][\w-]*\}`)

// braced returns the placeholder of a name.
func braced(name string) string { return "{" + name + "}" }

// placeholders returns those of a template or a path, with their braces.
func placeholders(text string) []string {
	return placeholder.FindAllString(strings.ToLower(text), -1)
}

func checkTemplate(text string) error {
	switch literal := placeholder.ReplaceAllString(text, ""); {
	case strings.ContainsAny(literal, "{}$"):
		return errors.New("has a malformed placeholder; write one like {table}")
	case !entry.ValidName(strings.ToLower(literal)):
		return errors.New("is not a valid name; use at most 255 letters, digits, underscores and hyphens")
	}
	return nil
}

// captures holds the text of a path that each placeholder stands for.
type captures map[string]string

// missing returns the first placeholder of a template that has no text, if any.
func (c captures) missing(template string) string {
	for _, name := range placeholders(template) {
		if _, ok := c[name]; !ok {
			return name
		}
	}
	return ""
}

// suggest names the placeholder that was probably meant, or else all of them.
func (c captures) suggest(name string) string { return suggest(name, slices.Sorted(maps.Keys(c))) }

// fill puts folder names into a lower-case template.
func (c captures) fill(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string { return entry.HiveName(c[name]) })
}
