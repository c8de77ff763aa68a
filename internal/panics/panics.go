// Package panics keeps a bug that one table meets from ending the process.
package panics

import (
	"fmt"
	"runtime/debug"
)

// AsError, when deferred, turns a panic into an error that carries its stack.
func AsError(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("a bug in deltasync, please report it: panic: %v\n%s", cause, debug.Stack())
	}
}
