package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/lake/health"
	"github.com/deltasync/deltasync/internal/units"
)

// Kind is what a task asks for.
type Kind string

const (
	// Sync publishes the table at the task's URL.
	Sync Kind = "sync"
	// Sweep queues a task for each table under the task's URL or, if it has none,
	// under the roots of the rules.
	Sweep Kind = "sweep"
	// Check counts the healthy and unhealthy tables under the task's URL.
	Check Kind = "check"
	// Upkeep does to the table at the task's URL what its rule asks for.
	Upkeep Kind = "upkeep"
	// CopyShare and OptimizeShare do a share of the work that a Sync or an Upkeep has spread.
	CopyShare     Kind = "copy-share"
	OptimizeShare Kind = "optimize-share"
)

// Kinds lists every kind of task.
var Kinds = []Kind{Sync, Sweep, Check, Upkeep, CopyShare, OptimizeShare}

// Task is a piece of work. As JSON it is also a message, which schedules, people
// and the function itself send.
type Task struct {
	Kind Kind   `json:"deltasync"`
	URL  string `json:"url,omitempty"`
	Full bool   `json:"full,omitempty"`
	// All has a Sweep or a Check take every folder that is served, in place of a URL.
	All bool `json:"all,omitempty"`

	// Version is the commit that asked for a Sync, if one did.
	Version *int64 `json:"version,omitempty"`
	// Alternative is the less likely reading of an ambiguous key.
	Alternative string `json:"alternative,omitempty"`

	// SearchEvery lets a Sweep visit the tables that it knows, unless its last search is this old.
	SearchEvery Duration `json:"searchEvery,omitempty"`
	// ThenCheck has a Sweep queue a Check when it ends.
	ThenCheck bool `json:"thenCheck,omitempty"`
	// Mend has a Check mend the drift that it finds.
	Mend bool `json:"mend,omitempty"`
	// Step is where an Upkeep goes on.
	Step config.Step `json:"step,omitempty"`
	// Began is when the search or the step that this task continues began.
	Began time.Time `json:"began,omitzero"`
	// Root and From say where a Sweep that ran out of time goes on.
	Root string `json:"root,omitempty"`
	From string `json:"from,omitempty"`
	// Checked has the totals of the folders before Root, where a Check of all folders goes on.
	Checked *health.Totals `json:"checked,omitempty"`

	// Since is when the task was first requeued as a fresh message.
	Since time.Time `json:"since,omitzero"`
}

// Duration is a length of time that a message gives as text, such as "15m" or "1d". Empty text is zero.
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	parsed, err := units.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// Sweep returns the sweep that a task of that kind asks for.
func (t Task) Sweep() lake.Sweep {
	at := lake.Position{Root: t.Root, From: t.From}
	return lake.Sweep{Folder: t.URL, SearchEvery: time.Duration(t.SearchEvery), Began: t.Began, Position: at}
}

// Continue returns the task that does the rest of this one's sweep.
func (t Task) Continue(rest lake.Sweep) Task {
	t.SearchEvery, t.Began, t.Root, t.From = Duration(rest.SearchEvery), rest.Began, rest.Root, rest.From
	return t
}

// IsUpkeep reports whether the task may change a table's data or log.
func (t Task) IsUpkeep() bool { return t.Kind == Upkeep || t.Kind == OptimizeShare }

// Body returns the task as a message.
func (t Task) Body() string {
	body, _ := json.Marshal(t) // Nothing in a task can fail to encode.
	return string(body)
}

func parseTask(body []byte) ([]Task, error) {
	var t Task
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields() // A sweep with a misspelt url would take in the whole lake.
	if err := decoder.Decode(&t); err != nil {
		return nil, fmt.Errorf("the task is malformed (%w); it takes deltasync, url and full", err)
	}
	switch {
	case !slices.Contains(Kinds, t.Kind):
		return nil, fmt.Errorf("there is no task %q; use sync, sweep, check or upkeep", t.Kind)
	case t.Step != "" && !slices.Contains(config.Steps, t.Step):
		return nil, fmt.Errorf("there is no step %q; use optimize, checkpoint or vacuum", t.Step)
	case t.All && (t.URL != "" || t.Kind != Sweep && t.Kind != Check):
		return nil, errors.New("all is for a sweep or a check that has no url; remove one")
	case t.All:
	case t.SearchEvery > 0 && t.URL == "":
		return nil, errors.New("searchEvery needs a folder in which to keep the list of tables; add url")
	case (t.Kind == Check || t.ThenCheck) && t.URL == "":
		return nil, errors.New("a check needs a folder; add url")
	case t.Kind != Sweep && t.URL == "":
		return nil, fmt.Errorf("the %s task names no table; add url", t.Kind)
	}
	for _, url := range []*string{&t.URL, &t.Alternative} {
		if *url == "" {
			continue
		}
		var err error
		*url, err = parseURL(*url)
		if err != nil {
			return nil, err
		}
	}
	return []Task{t}, nil
}

// parseURL keeps events away from the function's own files.
func parseURL(text string) (string, error) {
	url, err := deltalog.ParseLocation(text)
	if err == nil && !strings.HasPrefix(url, "s3://") {
		return "", fmt.Errorf("%q is not on S3; write it as s3://bucket/path", text)
	}
	return url, err
}
