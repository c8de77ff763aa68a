package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a mistake in a flag, a variable or the file.
type Error struct {
	// Place is the flag, the variable, or the file and its line.
	Place   string
	Problem string
}

func (e *Error) Error() string { return e.Place + ": " + e.Problem }

func errorAt(place, format string, args ...any) error {
	return &Error{Place: place, Problem: fmt.Sprintf(format, args...)}
}

// quote makes what was typed safe to print, and short.
func quote(text string) string {
	const most = 120
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// suggest names the choice that was probably meant, or else all of them.
func suggest(typed string, choices []string) string {
	if meant := closest(typed, choices); meant != "" {
		return "did you mean " + meant + "?"
	}
	last := len(choices) - 1
	if last == 0 {
		return "use " + choices[0]
	}
	return "use " + strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// closest returns the choice within a few edits of what was typed, if any.
func closest(typed string, choices []string) string {
	typed = strings.ToLower(typed)
	meant, fewest := "", 3
	for _, choice := range choices {
		if len(typed) > 2*len(choice) {
			continue
		}
		edits := levenshtein.ComputeDistance(typed, choice)
		if edits < fewest {
			meant, fewest = choice, edits
		}
	}
	return meant
}
