package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/sync"
)

type exitCode int

const (
	exitDone    exitCode = 0
	exitFailed  exitCode = 1
	exitUsage   exitCode = 2
	exitRefused exitCode = 3
	exitDrift   exitCode = 4
)

var (
	errDrift       = errors.New("what is published differs from the log")
	errLag         = errors.New("what is published is right, but behind the log")
	errInterrupted = errors.New("interrupted; it is safe to run the command again")
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitCodeOf is the one place where errors become exit codes.
func exitCodeOf(err error) exitCode {
	switch {
	case err == nil:
		return exitDone
	case is[usageError](err), is[*config.Error](err), errors.Is(err, sync.ErrInvalid):
		return exitUsage
	case is[*sync.Refusal](err):
		return exitRefused
	case errors.Is(err, errDrift), errors.Is(err, errLag):
		return exitDrift
	}
	return exitFailed
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// precedence puts first what leaves the most unknown: a run that exits 3 or 4
// has looked at every table.
var precedence = []exitCode{exitUsage, exitFailed, exitRefused, exitDrift, exitDone}

func worse(a, b exitCode) exitCode {
	return precedence[min(slices.Index(precedence, a), slices.Index(precedence, b))]
}

// kind is the code's name in JSON.
func (c exitCode) kind() string {
	return [...]string{"done", "failed", "usage", "refused", "drift"}[c]
}
