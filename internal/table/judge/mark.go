package judge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/table/state"
)

// maxUnread is how many files that could not be read a mark names. Every run reads the state.
const maxUnread = 100

// newMark returns the mark of a version none of whose files is judged.
func newMark(v Version) state.Judged {
	return state.Judged{Version: undated(v.Mark), Rules: plain.Rules, Schema: digest(v.Metadata.ID, v.Schema)}
}

// undated keeps a mark the same from run to run: a listing and a read differ in how exactly they date a commit.
func undated(mark deltalog.Mark) deltalog.Mark {
	mark.Modified = time.Time{}
	return mark
}

// Mark returns how far the judging of a snapshot has come, given which of its copies exist by now.
// A file counts as judged only once a later run can tell its verdict without its footer.
func (f *Findings) Mark(isMade func(Misread) bool) *state.Judged {
	mark := f.mark
	for _, m := range f.Misread {
		made := isMade(m)
		if !m.logged && (made || m.hadCopy) {
			mark.Copied += checksum(m.File)
		}
		// A file that the log faults is read again anyway, unless some copy passes for its own.
		if !made && (!m.logged || m.hadCopy) && (mark.All || m.position().Compare(mark.Next) < 0) {
			mark.All, mark.Next = false, m.position()
		}
	}
	return &mark
}

// Bytes returns the size of the files that are served through copies.
func (f *Findings) Bytes() (bytes int64) {
	for _, m := range f.Misread {
		bytes += m.File.Size
	}
	return bytes
}

// Follow carries the state's mark and its size of copied files over the commits whose new files gave the findings.
// HasCopy has to know of the copies of each file that the commits touch.
func (j *Judge) Follow(
	v Version, changes *deltalog.Changes, found *Findings, hasCopy HasCopy,
) (_ *state.Judged, copiedBytes int64) {
	s, name, hasCopy := j.State, Namer(v.Schema), j.ifAllowed(hasCopy)
	copiedBytes = s.CopiedBytes
	var copied uint64
	for _, change := range changes.Files {
		if !hasCopy(name(change.Partition), change.File) {
			continue
		}
		sum, size := checksum(change.File), change.Size
		if change.Removed {
			sum, size = -sum, -size
		}
		copiedBytes += size
		if v.Copier.JudgeLog(change.File) == nil {
			copied += sum
		}
	}
	copiedBytes = max(copiedBytes, 0)
	if s.Judged == nil || !state.SameMark(s.Judged.Version, s.Published.Mark) {
		return s.Judged, copiedBytes
	}

	mark := *s.Judged
	mark.Version = undated(v.Mark)
	mark.Copied += copied
	noteUndeclared(&mark, v.Copier)
	mark.MoreUnread = mark.MoreUnread || found.mark.MoreUnread
	unread := slices.Concat(mark.Unread, found.mark.Unread)
	mark.Unread = nil
	noteUnread(&mark, slices.DeleteFunc(unread, func(path string) bool { return isRemoved(changes.Files, path) })...)
	return &mark, copiedBytes
}

func isRemoved(changes []deltalog.FileChange, path string) bool {
	for _, change := range slices.Backward(changes) {
		if change.Path == path {
			return change.Removed
		}
	}
	return false
}

// noteUnread adds to a mark's sorted list, which must be its own, as far as there is room.
func noteUnread(mark *state.Judged, paths ...string) {
	for _, path := range paths {
		switch at, found := slices.BinarySearch(mark.Unread, path); {
		case found:
		case len(mark.Unread) < maxUnread:
			mark.Unread = slices.Insert(mark.Unread, at, path)
		default:
			mark.MoreUnread = true
		}
	}
}

// noteUndeclared adds to a mark the columns that the copier has met in footers and not in the schema.
func noteUndeclared(mark *state.Judged, copier *plain.Copier) {
	labels := slices.Concat(mark.Undeclared, copier.Undeclared())
	slices.Sort(labels)
	mark.Undeclared = slices.Compact(labels)
	if mark.MoreUndeclared || len(mark.Undeclared) > plain.MaxUndeclared {
		mark.Undeclared, mark.MoreUndeclared = nil, true
	}
}

// checksum is a file's share of a mark's Copied.
func checksum(f deltalog.File) uint64 { return xxhash.Sum64String(f.Path) }

// digest sums up all of a table's definition that a verdict depends on. Comments and nullability are not part of it.
func digest(tableID string, schema deltalog.Schema) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %s ", tableID, schema.Mapping)
	spellFields(hash, schema.Data)
	spellFields(hash, schema.Partition)
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func digestOfHead(head deltalog.Head) string {
	schema, err := deltalog.ParseSchema(head)
	if err != nil {
		return ""
	}
	return digest(head.Metadata.ID, schema)
}

func spellFields(w io.Writer, fields []deltalog.Field) {
	_, _ = fmt.Fprintf(w, "%d:", len(fields))
	for _, f := range fields {
		_, _ = fmt.Fprintf(w, "%q %q %d ", f.Name, f.PhysicalName, f.ID)
		spellType(w, &f.Type)
	}
}

func spellType(w io.Writer, t *deltalog.Type) {
	if t == nil {
		return
	}
	_, _ = fmt.Fprintf(w, "%s(%d,%d)", t.Kind, t.Precision, t.Scale)
	spellType(w, t.Element)
	spellType(w, t.Key)
	spellType(w, t.Value)
	spellFields(w, t.Fields)
}
