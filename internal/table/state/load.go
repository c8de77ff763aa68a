package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/confine"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/retire"
	"github.com/deltasync/deltasync/storage"
)

// Damaged is why a state that makes no sense is ignored.
const Damaged = "the state is damaged"

// Stored is an entry's state together with the object that it was read from.
type Stored struct {
	State
	Entry entry.Entry
	// ETag is empty if there is no such object.
	ETag string
	// Ignored says why the object's content was not used.
	Ignored string
	// CameFrom is the table whose state the object is, if that is another.
	CameFrom string
}

// Recorded returns the entry as its state describes it, whatever it was opened as.
func (s *Stored) Recorded() entry.Entry {
	e := s.Entry
	switch {
	case s.Target != nil:
		e.Target = *s.Target
	case s.Refused != nil:
		e.Target = s.Refused.Target
	}
	// The first layout has the default format beside the live table only in a pin.
	e.Pinned = s.Pin != nil || !e.Main && s.Format == FirstFormat && e.Target.Format == entry.DefaultFormat
	return e
}

// HasName reports whether the state is bound to the name that it was opened under.
func (s *Stored) HasName() bool { return s.Target != nil && entry.Name(*s.Target) == s.Entry.Name() }

// IsPublished reports whether a sync of the entry has finished, in this format or an earlier one.
func (s *State) IsPublished() bool { return s.Published != nil || s.Leftover != nil }

// URL returns where an entry's state lies.
func URL(e entry.Entry) string { return e.Folder() + "/state.json" }

// Load reads an entry's state. One that is missing, damaged, or was copied along
// with its table from another place counts as blank.
func Load(ctx context.Context, store storage.Getter, e entry.Entry) (*Stored, error) {
	s := &Stored{State: State{Format: FirstFormat, Location: e.Root}, Entry: e}
	body, object, err := storage.ReadAll(ctx, store, URL(e))
	if errors.Is(err, storage.ErrNotFound) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	s.ETag = object.ETag

	// A field of the wrong type does not stop decoding, so the format number of a
	// later layout is still found.
	var found State
	err = json.Unmarshal(body, &found)
	switch {
	case found.Format > Format:
		return nil, refusal.Newer(URL(e), found.Format, Format)
	case err != nil || found.Format < 1:
		s.Ignored = Damaged
	case found.Location != e.Root:
		s.Ignored, s.CameFrom = "the table was moved or copied from "+found.Location, found.Location
	default:
		s.State = found
		s.Lease = bounded(found.Lease, object.Modified)
		if board := s.Board(); board != nil {
			s.Lease = &Lease{Expires: board.Bounded(object.Modified).Expires}
		}
		s.dropNonsense()
	}
	return s, nil
}

// dropNonsense forgets what is published if the record of that contradicts itself. The entry keeps its name.
func (s *Stored) dropNonsense() {
	published := s.Published == nil || isConsistent(s.Published.Mark) && hasSchema(*s.Published)
	refused := s.Refused == nil ||
		isConsistent(s.Refused.Head.Mark) && (s.Refused.File == "" || hasSchema(s.Refused.Head))
	if published && refused && !slices.ContainsFunc(s.Retired, leavesFolder) {
		return
	}
	s.Ignored = "the state contradicts itself"
	s.Published, s.Refused, s.Retired, s.Cursor, s.Judged = nil, nil, nil, nil, nil
}

// isConsistent reports whether a mark's file, if it has one, is of its version.
func isConsistent(mark deltalog.Mark) bool {
	return mark.File == "" || strings.HasPrefix(mark.File, fmt.Sprintf("%020d.", mark.Version))
}

func hasSchema(head deltalog.Head) bool {
	_, err := deltalog.ParseSchema(head)
	return err == nil
}

func leavesFolder(copies retire.Group) bool {
	return slices.ContainsFunc(copies.Paths, func(path string) bool { return !confine.Stays(path) })
}

// bounded keeps a holder whose clock runs ahead from blocking the table for long.
func bounded(lease *Lease, written time.Time) *Lease {
	limit := written.Add(2 * LeaseTerm)
	if lease != nil && !written.IsZero() && lease.Expires.After(limit) {
		return &Lease{Expires: limit}
	}
	return lease
}
