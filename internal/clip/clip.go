// Package clip keeps a message short, however long the users' text in it is.
package clip

import (
	"fmt"
	"strings"
)

// Text leaves out the middle of a long message. Its start names the subject, and its end the remedy.
func Text(message string) string { return middle(message, 500, 300) }

// Error is Text for an error, which still matches in errors.Is and errors.As. It leaves room for a stack.
func Error(err error) error {
	short := middle(err.Error(), 2000, 500)
	if short == err.Error() {
		return err
	}
	return &clipped{short, err}
}

type clipped struct {
	text  string
	cause error
}

func (c *clipped) Error() string { return c.text }
func (c *clipped) Unwrap() error { return c.cause }

func middle(message string, head, tail int) string {
	const worthCutting = 200
	excess := len(message) - head - tail
	if excess < worthCutting {
		return message
	}
	short := fmt.Sprintf("%s... (%d bytes left out) ...%s", message[:head], excess, message[len(message)-tail:])
	return strings.ToValidUTF8(short, "")
}
