// Package state reads and describes state.json, in which runs note what they have published.
//
// The state saves work and keeps runs apart. Without it, a full run gives the same result.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/probe"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/internal/table/share"
	"github.com/deltasync/deltasync/sync/plan"
)

// An entry is stored in the oldest layout that can hold it, so that as many releases as possible can read it.
const (
	// Format numbers the newest layout of the state, which is for an entry with merged copies.
	Format = 3
	// ReformattedFormat is for the state and the catalog table's marker of an entry whose format has been changed.
	ReformattedFormat = 2
	FirstFormat       = 1
)

// ErrInvalid is a request that makes no sense, or that fits several entries.
var ErrInvalid = errors.New("invalid request")

// Checks numbers what a full run looks for. Raising it has every table compared once more.
const Checks = 2

// LeaseTerm is how long a lease lasts. It is a variable so that tests which kill processes need not wait for it.
var LeaseTerm = 30 * time.Second

// lateRequestWindow is longer than AWS works on a request whose sender has given up.
const lateRequestWindow = 2 * time.Minute

// State is the content of state.json. Runs copy it by value, so what its pointers
// and slices refer to is replaced, never changed.
type State struct {
	Format   int    `json:"format"`
	Location string `json:"location"`
	// Writer differs for every put, so that no ETag comes back and a writer can
	// recognise a put of its own.
	Writer string `json:"writer"`

	// Target is set before anything is published, and stays until the table is unpublished.
	Target *plan.Target `json:"target,omitempty"`
	// Region and Identity say which catalog table the published version is in.
	Region   string `json:"region,omitempty"`
	Identity string `json:"identity,omitempty"`
	// Account is that of the last role that published it. Without one, no run asks whose catalog it has.
	Account string `json:"account,omitempty"`
	// Made says that a sync is known to have created the catalog table, and not adopted it.
	Made bool `json:"made,omitempty"`
	// KeepsName says that the name was adopted or chosen by a rename, and so outranks one that rules derive.
	KeepsName bool `json:"keepsName,omitempty"`
	// Pin is the version of a pin.
	Pin *int64 `json:"pin,omitempty"`
	// Leftover is set from the start of a change of format until the other format's files have gone.
	Leftover *Leftover `json:"leftover,omitempty"`
	// Followers, unless zero, says that no more of the Delta table's entries follow the log. It spares a listing.
	Followers int `json:"followers,omitempty"`
	// Policy is that of the last run.
	Policy Policy `json:"policy"`

	Published   *deltalog.Head `json:"published,omitempty"`
	PublishedAt time.Time      `json:"publishedAt,omitzero"`
	// Refused is the last version that was examined, if it could not be published.
	Refused *refusal.Verdict `json:"refused,omitempty"`
	// Withdrawn says that Published is not being served. Queries then find no rows or, with Failing, an error.
	Withdrawn bool        `json:"withdrawn,omitempty"`
	Failing   bool        `json:"failing,omitempty"`
	Retired   retire.List `json:"retired,omitempty"`
	// Notes is what the format's publisher keeps for its next run.
	Notes json.RawMessage `json:"notes,omitempty"`

	Judged *Judged `json:"judged,omitempty"`
	Sample Sample  `json:"footers,omitzero"`
	// CopiedBytes is at least the size of the files that are served through copies.
	CopiedBytes int64 `json:"copiedBytes,omitempty"`
	// Merged is nil unless the entry lists merged copies, or may soon.
	Merged *Merged `json:"merged,omitempty"`

	// Checks is the Checks of the release that made the last full run.
	Checks  int            `json:"checks,omitempty"`
	Windows []probe.Window `json:"windows,omitempty"`
	// ProbedAt is when a run that published a version last looked into the windows.
	ProbedAt time.Time `json:"probedAt,omitzero"`
	// Rejected says which partitions the catalog would not take, if any.
	Rejected string `json:"rejected,omitempty"`
	// Failure is set if the last run failed.
	Failure *Failure `json:"failure,omitempty"`

	// Dirty means that what is published may differ from Published.
	Dirty bool `json:"dirty,omitempty"`
	// SettlesAt is when the last request of a run that failed can have landed.
	// Only a full run that starts after it clears Dirty.
	SettlesAt time.Time `json:"settlesAt,omitzero"`
	Cursor    *Cursor   `json:"cursor,omitempty"`
	Lease     *Lease    `json:"lease,omitempty"`
	// Spread is the board of the workers who hold the lease together or, if there is none, were the last to.
	Spread *share.Board `json:"spread,omitempty"`
}

// Policy is the options that bear on what is published.
type Policy struct {
	Strict bool `json:"strict"`
	// Materialize lifts the limit on copies, and NoCopies forbids them.
	Materialize bool               `json:"materialize"`
	NoCopies    bool               `json:"noCopies,omitempty"`
	TrustLog    bool               `json:"trustLog,omitempty"`
	OnRefusal   plan.RefusalPolicy `json:"onRefusal"`
}

// Failure is the error that ended a run.
type Failure struct {
	Cause string    `json:"cause"`
	Time  time.Time `json:"time"`
}

// Lease is the right to change what is published, as the state records it.
type Lease struct {
	Expires time.Time `json:"expires"`
}

// Active reports whether a run holds the lease, which may be nil.
func (l *Lease) Active() bool { return l != nil && time.Now().Before(l.Expires) }

// Board returns the board of the workers who have the lease, or nil.
func (s *State) Board() *share.Board {
	if s.Lease == nil {
		return nil
	}
	return s.Spread
}

// Cursor lets a run with a deadline continue a full run that was cut short. It
// stays at that run's version, or on a busy table it would start over for ever.
type Cursor struct {
	Mark    deltalog.Mark `json:"mark"`
	Started time.Time     `json:"started"`
	Saved   time.Time     `json:"saved"`
	// Through is the last manifest, in path order, known to be right at Mark, or a page of Iceberg's journal.
	Through string `json:"through"`
	// Merged is a checksum of the merged copies that those manifests list.
	Merged uint64 `json:"merged,omitempty,string"`
}

// NewCursor returns a cursor that vouches for nothing, and only keeps runs at a version.
func NewCursor(mark deltalog.Mark) *Cursor {
	now := time.Now().UTC()
	return &Cursor{Mark: mark, Started: now, Saved: now}
}

// At returns the cursor, which may be nil, if it is of the version with this mark.
func (c *Cursor) At(mark deltalog.Mark) *Cursor {
	if c == nil || !SameMark(c.Mark, mark) {
		return nil
	}
	return c
}

// Covers reports whether the manifest at a path needs no comparing.
func (c *Cursor) Covers(path string) bool { return c != nil && path <= c.Through }

// SameMark reports whether two marks name one version of one table.
func SameMark(a, b deltalog.Mark) bool {
	return a.Version == b.Version && a.File == b.File && a.ETag == b.ETag
}

// PublishedVersion returns the version that is being served, or NoVersion.
func (s *State) PublishedVersion() int64 {
	if s.Published == nil || s.Withdrawn {
		return plan.NoVersion
	}
	return s.Published.Version
}

// UsesCopies reports whether the entry may have copies. One that has none spends no request on them.
func (s *State) UsesCopies() bool {
	return s.Policy.Materialize || s.CopiedBytes > 0 || len(s.Retired) > 0 || s.Merged != nil
}

// Examined returns the last version that a run published or refused, or nil.
func (s *State) Examined() *deltalog.Head {
	if s.Refused != nil {
		return &s.Refused.Head
	}
	return s.Published
}

// ExpectLateRequests notes that requests which were given up on may still land.
func (s *State) ExpectLateRequests() {
	s.Dirty = true
	s.SettlesAt = time.Now().Add(lateRequestWindow).UTC()
}

// Equal compares states as they are stored, since equal times need not be identical.
func (s *State) Equal(other *State) bool {
	a, errA := json.Marshal(s)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}
