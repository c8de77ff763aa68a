package sync

import (
	"errors"
	"fmt"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
)

// Cause is the kind of a refusal.
type Cause string

// The causes of a refusal. Later releases may add to them.
const (
	// Protocol is a reader feature or version that deltasync does not know.
	Protocol Cause = "protocol"
	// DeletionVectors, ColumnMapping and TypeWidening are served with Materialize.
	DeletionVectors Cause = "deletion vectors"
	ColumnMapping   Cause = "column mapping"
	TypeWidening    Cause = "type widening"
	// Schema is a schema that Hive cannot express.
	Schema Cause = "schema"
	// Unlistable is a partition value or path that a catalog or manifest cannot hold.
	Unlistable Cause = "unlistable"
	// Vacuumed is a pinned version whose files are gone.
	Vacuumed Cause = "vacuumed"
	// NotOurs is a catalog table that belongs to someone else.
	NotOurs Cause = "not ours"
	// OtherTarget is a Delta table that is already published under another name.
	OtherTarget Cause = "other target"
	// NewerFormat is state or a marker that a later release wrote.
	NewerFormat Cause = "newer format"
)

// Refusal is the error for a table that cannot be served with the right rows,
// or whose catalog table is not ours to change. Trying again does not help
// until the table, the catalog or the options change.
type Refusal struct {
	Cause  Cause  `json:"cause"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
	// Version is the Delta version that was examined, or NoVersion.
	Version int64 `json:"version"`
}

func (r *Refusal) Error() string { return "refused: " + r.Reason + "; " + r.Remedy }

// at makes the refusal a verdict on a version, which a run then records.
func (r *Refusal) at(head deltalog.Head) *refused { return r.provenBy(head, "") }

func (r *Refusal) provenBy(head deltalog.Head, witness string) *refused {
	no := &refused{Refusal: *r, Head: head, Witness: witness}
	no.Refusal.Version = head.Version
	return no
}

func (r *refused) Error() string { return r.Refusal.Error() }

// asRefused finds the verdict on a version in an error from reading it.
func asRefused(err error) (*refused, bool) {
	if unsupported, ok := errors.AsType[*deltalog.UnsupportedError](err); ok {
		refusal := Refusal{Cause: Protocol, Reason: unsupported.Reason, Remedy: "change that in the table, or upgrade deltasync and run sync --full"}
		return refusal.at(deltalog.Head{Mark: unsupported.Mark}), true
	}
	if value, ok := errors.AsType[*deltalog.ValueError](err); ok {
		reason := fmt.Sprintf("the partition value %q is not of the type of its column, %q", value.Value, value.Column)
		return unlistable(reason).at(deltalog.Head{Mark: value.Mark}), true
	}
	return errors.AsType[*refused](err)
}

func isRefused(err error) bool {
	_, ok := asRefused(err)
	return ok
}

func needsCopies(path string, how *plain.Misread) *Refusal {
	cause, cure := Cause(how.Cause), "rewrite the old files with REORG TABLE ... APPLY (PURGE)"
	switch cause {
	case DeletionVectors:
		cure = "purge the vectors with REORG TABLE ... APPLY (PURGE)"
	case ColumnMapping:
		cure = "rewrite the table without column mapping"
	}
	return &Refusal{
		Cause:  cause,
		Reason: fmt.Sprintf("with %s, a plain Parquet reader would misread %q (%s)", cause, path, how.Detail),
		Remedy: "serve plain copies with --materialize, add an entry for Athena's own reader with --format native --table NAME, or " + cure,
	}
}

func unexpressible(reason, remedy string) *Refusal {
	return &Refusal{Cause: Schema, Reason: reason, Remedy: remedy}
}

func unlistable(reason string) *Refusal {
	return &Refusal{Cause: Unlistable, Reason: reason, Remedy: "rewrite or delete those rows, or use --format native --table NAME"}
}

func notOurs(reason, remedy string) *Refusal {
	return &Refusal{Cause: NotOurs, Reason: reason, Remedy: remedy, Version: NoVersion}
}

func newerFormat(what string, format int) *Refusal {
	return &Refusal{
		Cause:   NewerFormat,
		Reason:  fmt.Sprintf("%s has format %d, and this release knows only up to %d", what, format, storedFormat),
		Remedy:  "upgrade deltasync",
		Version: NoVersion,
	}
}
