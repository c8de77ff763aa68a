package state

import (
	"time"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/entry"
)

// Leftover is a format of which an entry may have files and partitions, though it is served in another.
//
// A change of format first notes the new one here. Its one update of the catalog table then swaps the two.
// So while the state is dirty, only that table can tell which is which.
type Leftover struct {
	Format ddl.Format `json:"format"`
	// Since is when queries last had a use for it.
	Since time.Time `json:"since"`
	// Judged is how far a change to it had come with the data files when it was cut short.
	Judged *Judged `json:"judged,omitempty"`
}

// Reformatted returns the state as it is once the catalog table has another format.
// It keeps what is the entry's, and forgets all that was the old format's.
func (s Stored) Reformatted(to ddl.Format) *Stored {
	target := *s.Target
	left := &Leftover{Format: target.Format, Since: time.Now().UTC()}
	var judged *Judged
	if s.Leftover != nil && s.Leftover.Format == to {
		judged = s.Leftover.Judged
	}
	target.Format, s.Entry = to, s.Entry.In(to)
	s.State = State{
		Format: Format, Location: s.Location, Writer: s.Writer,
		Target: &target, Region: s.Region, Identity: s.Identity, Account: s.Account,
		Made: s.Made, KeepsName: s.KeepsName,
		Leftover: left, Policy: s.Policy, Judged: judged,
		Dirty: true, SettlesAt: s.SettlesAt, Lease: s.Lease,
	}
	return &s
}

// FormatFor returns the oldest layout that can hold the state of an entry.
func (s *State) FormatFor(e entry.Entry) int {
	if s.Merged != nil {
		return Format
	}
	if s.Leftover != nil || s.Target != nil && e.In(s.Target.Format).Reformatted() {
		return ReformattedFormat
	}
	return FirstFormat
}
