package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/deltasync/deltasync/internal/aws/athenaquery"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/panics"
	"github.com/deltasync/deltasync/storage"
)

const (
	// concurrency stays well below the 20 statements that Athena runs at once for an account.
	concurrency  = 4
	checkTimeout = 5 * time.Minute
	// patience is how long a step may go on after an interrupt. One that is cut short can
	// still take effect after the cleaning.
	patience = 30 * time.Second
)

// check is a claim about AWS, and a way to try it.
type check struct {
	name, claim string
	// open says that deltasync works whether or not the claim is true.
	open bool
	// try returns if the claim holds.
	try func(*trial)
}

type verdict int

const (
	holds verdict = iota
	refuted
	// broken is a check that could not be carried out, and so says nothing about its claim.
	broken
	stopped
)

type result struct {
	check
	verdict verdict
	detail  string
}

func (r result) failed() bool { return r.verdict == broken || r.verdict == refuted && !r.open }

// trial is one check under way. Like those of testing.T, its methods may end the goroutine.
type trial struct {
	*scratch
	result      result
	ctx         context.Context
	interrupted func() error
}

func attemptAll(ctx context.Context, s *scratch, checks []check, progress func(string)) []result {
	results := make([]result, len(checks))
	var done atomic.Int64
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i, c := range checks {
		group.Go(func() error {
			results[i] = attempt(ctx, s, c)
			progress(fmt.Sprintf("%d of %d checks done", done.Add(1), len(checks)))
			return nil
		})
	}
	_ = group.Wait() // No check returns an error.
	return results
}

func attempt(interrupt context.Context, s *scratch, c check) result {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(interrupt), checkTimeout)
	defer cancel()
	stopWatching := context.AfterFunc(interrupt, func() { time.AfterFunc(patience, cancel) })
	defer stopWatching()

	t := &trial{scratch: s, result: result{check: c}, ctx: ctx, interrupted: interrupt.Err}
	var bug error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer panics.AsError(&bug)
		t.step()
		c.try(t)
	}()
	<-done
	if bug != nil {
		return result{c, broken, bug.Error()}
	}
	return t.result
}

// step returns the context for the next request, or ends the trial after an interrupt.
func (t *trial) step() context.Context {
	if t.interrupted() != nil {
		t.end(stopped, "")
	}
	return t.ctx
}

func (t *trial) end(v verdict, detail string) {
	t.result.verdict, t.result.detail = v, detail
	runtime.Goexit()
}

// refute ends the trial with what shows its claim to be false.
func (t *trial) refute(format string, args ...any) { t.end(refuted, fmt.Sprintf(format, args...)) }

// note records something to print beside a claim that holds.
func (t *trial) note(format string, args ...any) {
	t.result.detail = strings.TrimPrefix(t.result.detail+"; "+fmt.Sprintf(format, args...), "; ")
}

// must ends the trial without an answer if err is not nil.
func (t *trial) must(err error) {
	if err != nil {
		t.step()
		t.end(broken, err.Error())
	}
}

// Helper and Fatalf implement deltatest.T.
func (t *trial) Helper()                           {}
func (t *trial) Fatalf(format string, args ...any) { t.must(fmt.Errorf(format, args...)) }

// aboutAccess matches the failures that tell of this identity or workgroup, and not of AWS.
var aboutAccess = regexp.MustCompile(`(?i)access.?denied|permission.denied|not authorized|lake formation|was cancelled`)

// rejection returns why a service refused a request or statement, or "" if it did not. Any
// other error ends the trial, so that a missing permission never passes for an answer.
func (t *trial) rejection(err error) string {
	if err == nil {
		return ""
	}
	if aboutAccess.MatchString(err.Error()) || awserr.Throttled(err) || awserr.Expired(err) {
		t.must(err)
	}
	if failure, ok := errors.AsType[*athenaquery.Failure](err); ok {
		return awserr.OneLine("Athena: " + failure.Reason)
	}
	if awserr.Code(err) == "" || awserr.Status(err) == 403 || awserr.Status(err) >= 500 {
		t.must(err)
	}
	return awserr.Explain(err, awserr.Call{}).Error()
}

// accepted refutes the claim if the service refused.
func (t *trial) accepted(err error) {
	if reason := t.rejection(err); reason != "" {
		t.refute("%s", reason)
	}
}

func (t *trial) put(url string, body []byte) (etag string) {
	etag, err := t.store.Put(t.step(), url, body, storage.PutOptions{})
	t.must(err)
	return etag
}
