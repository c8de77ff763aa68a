package plan

// Refusal is the error for a table that cannot be served with the right rows, or that is not safe to change.
// Trying again does not help until the table, the catalog or the options change.
type Refusal struct {
	Cause  Cause  `json:"cause"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
	// CopiesHelp says that the remedy is to allow copies, or more of them.
	CopiesHelp bool `json:"copiesHelp,omitempty"`
	// Version is the Delta version that was examined, or NoVersion.
	Version int64 `json:"version"`
}

func (r *Refusal) Error() string { return "refused: " + r.Reason + "; " + r.Remedy }

// NoVersion stands for the version of a table that has never been published.
const NoVersion int64 = -1

// Cause is the kind of a refusal.
type Cause string

// The causes of a refusal. Later releases may add to them.
const (
	// Protocol is a reader feature or version that deltasync does not know.
	Protocol Cause = "protocol"
	// DeletionVectors, ColumnMapping and TypeWidening are served through copies, unless StopMaterializing is set.
	DeletionVectors Cause = "deletion vectors"
	ColumnMapping   Cause = "column mapping"
	TypeWidening    Cause = "type widening"
	// StoredType is a column that a data file stores in a type which engines misread under the declared
	// one. A copy serves it, unless the declared type cannot hold its values.
	StoredType Cause = "stored type"
	// Calendar is an old date in Spark's legacy calendar, HiddenName a data file whose name starts
	// with "_" or ".", and FieldIDs a file whose ids are not the table's. Copies serve them.
	Calendar   Cause = "calendar"
	HiddenName Cause = "hidden name"
	FieldIDs   Cause = "field ids"
	// WrongCounts is a file whose size or rows are not as the log says, which misleads Iceberg's readers.
	WrongCounts Cause = "wrong counts"
	// CopyLimit is a table with more files to copy than the default allows. Materialize lifts the limit.
	CopyLimit Cause = "copy limit"
	// Unreadable is a new data file whose footer cannot be judged, because it is damaged or encrypted.
	Unreadable Cause = "unreadable"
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

// The causes of a refusal of upkeep, besides those above.
const (
	// UnsafeWriter is a recent writer of a table on S3 that could overwrite a commit.
	UnsafeWriter Cause = "unsafe writer"
	// Retention is a request that reaches past what the table's retention protects.
	Retention Cause = "retention"
	// BadProperty is a table property that does not parse.
	BadProperty Cause = "property"
	// DamagedLog is a log that readers get by with, but that is not safe to build on.
	DamagedLog Cause = "damaged log"
	// LostState is a published table of which it is no longer known what it needs.
	LostState Cause = "lost state"
	// MissingFiles is a table whose newest version lacks a file.
	MissingFiles Cause = "missing files"
	// NotMergeable is a table that is not published in a way that can list merged copies.
	NotMergeable Cause = "not mergeable"
	// UnknownClones is a table whose shallow clones cannot be found or read.
	UnknownClones Cause = "unknown clones"
)

// RefusalPolicy says what becomes of a published table that can no longer be served.
type RefusalPolicy string

const (
	// Fail has every query fail until the table can be served again. It is the default.
	Fail RefusalPolicy = "fail"
	// Freeze goes on serving the last good version, with any rows that have been deleted since.
	Freeze RefusalPolicy = "freeze"
	// Withdraw serves no rows, but keeps the table and its grants.
	Withdraw RefusalPolicy = "withdraw"
)
