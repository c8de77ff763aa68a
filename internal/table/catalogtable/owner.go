package catalogtable

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/catalog"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

const chooseAnotherName = "choose another name with --database or --table"

// IsMarked reports whether the table carries a marker of deltasync's.
func IsMarked(table *catalog.Table) bool { return table.Parameters[locationParameter] != "" }

// Serves reports whether the table carries a marker of the entry's Delta table. A file catalog lies
// within its Delta table, so it is ours even if the two were moved.
func Serves(e entry.Entry, table *catalog.Table) bool {
	return IsMarked(table) && (table.Parameters[locationParameter] == e.Root || e.Target.Catalog == plan.File)
}

// Owns reports whether the table carries this entry's marker.
func Owns(e entry.Entry, table *catalog.Table) bool {
	marked := MarkerOf(table).Entry(e)
	return Serves(e, table) && (marked == e || marked.Pinned && e.Pinned)
}

func (e *Editor) recognizes(table *catalog.Table) bool {
	return !IsMarked(table) && e.Recognizes != nil && e.Recognizes(e.Entry, table)
}

// IsUnclaimed reports whether the table has no marker, and is not one of ours whose marker an engine has erased.
func (e *Editor) IsUnclaimed(table *catalog.Table) bool {
	return !IsMarked(table) && !e.recognizes(table)
}

// CheckOwner refuses a table, which may be nil, that is neither ours nor one to adopt.
func (e *Editor) CheckOwner(table *catalog.Table, adopt bool) error {
	if table == nil {
		return nil
	}
	format, _ := strconv.Atoi(table.Parameters[formatParameter])
	if format > state.ReformattedFormat {
		return refusal.Newer(table.Name.String(), format, state.ReformattedFormat)
	}
	owner := table.Parameters[locationParameter]
	switch {
	case Owns(e.Entry, table), e.recognizes(table), owner == "" && adopt && e.ReadsOurFiles(table):
		return nil
	case e.Former != nil && Owns(*e.Former, table):
		return nil
	case owner == e.Entry.Root:
		return NameTaken(MarkerOf(table).Entry(e.Entry))
	case owner != "":
		reason := fmt.Sprintf("%s belongs to another Delta table, %s", table.Name, owner)
		return refusal.New(plan.NotOurs, reason, chooseAnotherName+
			", or, if that table has moved here, run deltasync move OLD NEW")
	case e.ReadsOurFiles(table):
		reason := fmt.Sprintf("%s reads this Delta table, but deltasync did not make it", table.Name)
		return refusal.New(plan.NotOurs, reason, "take it over with --adopt, or "+chooseAnotherName)
	}
	reason := fmt.Sprintf("%s is someone else's table, and no %s table of this Delta table",
		table.Name, e.Entry.Target.Format)
	return refusal.New(plan.NotOurs, reason, chooseAnotherName)
}

// ReadsOurFiles reports whether a table, whoever made it, reads this Delta table in the entry's way.
func (e *Editor) ReadsOurFiles(table *catalog.Table) bool {
	if table.Format != e.Entry.Target.Format || !strings.Contains(table.Location, ":") {
		return false
	}
	location, err := storage.ParseURL(table.Location)
	return err == nil && SameLocation(location, e.Location)
}

// NameTaken refuses a name that another entry of the same Delta table has.
func NameTaken(by entry.Entry) *plan.Refusal {
	remedy := chooseAnotherName
	if !by.Pinned && (!by.Main || by.Reformatted()) {
		remedy = fmt.Sprintf("set the format to %s to keep that entry current, or %s", by.Target.Format, remedy)
	}
	reason := fmt.Sprintf("%s is already this Delta table's %s table", by.Name(), roleOf(by))
	return refusal.New(plan.NotOurs, reason, remedy)
}
