// Package vacuum finds and deletes the files in a table's folder that no retained version needs.
//
// It goes by a listing, since the log knows nothing of what failed writers left. A listed file
// is deleted only if it is older than the cutoff and nothing holds it.
package vacuum

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/table/refusal"
	"github.com/deltasync/deltasync/internal/upkeep"
)

// MissingFiles is the cause of refusing a table whose newest version names a file that is not there.
const MissingFiles refusal.Cause = "missing files"

// Options says what a vacuum keeps.
type Options struct {
	// Retain is nil for the table's own retention. Force allows a shorter one.
	Retain *time.Duration
	Force  bool
	// Now is when the retention ends. It must not be later than the table was opened.
	Now time.Time
	// Published is called once the table has passed every other check, and only if it has unused files.
	Published func(ctx context.Context, cutoff time.Time) (*Usage, error)
}

// Plan is what a vacuum deletes, and what it leaves of the unused files.
type Plan struct {
	Retention time.Duration
	Cutoff    time.Time
	// Recent is within the retention. Spared is listed by a catalog table, or needed by a pin.
	// Neither has paths.
	Recent, Spared upkeep.Files
	// NestedTables is the folders that were passed over because they hold another table.
	NestedTables []string
	Warnings     []string

	table  *upkeep.Table
	folder *folder
	// expired is what to delete, in order of path.
	expired []*unusedFile
}

// Find plans a vacuum. It only reads.
func Find(ctx context.Context, t *upkeep.Table, o Options) (*Plan, error) {
	retention, err := chooseRetention(t, o)
	if err != nil {
		return nil, err
	}
	p := &Plan{Retention: retention, Cutoff: o.Now.Add(-retention), table: t}
	newest, err := readVersion(ctx, t, t.State, p.Cutoff)
	if err != nil {
		return nil, err
	}
	p.folder, err = listFolder(ctx, t, newest)
	if err != nil {
		return nil, err
	}
	p.folder.holdYoungerThan(p.Cutoff)
	p.folder.holdAll(newest.recent, recent)
	err = p.checkMissing()
	if err != nil {
		return nil, err
	}
	err = p.holdWindow(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.checkNoneWaits(ctx); err != nil {
		return nil, err
	}
	err = p.holdPublished(ctx, o)
	if err != nil {
		return nil, err
	}
	p.finish()
	return p, nil
}

// Expired returns what the plan deletes, in order of path.
func (p *Plan) Expired() upkeep.Files { return total(p.expired) }

func total(files []*unusedFile) upkeep.Files {
	all := upkeep.Files{Paths: slices.Grow([]string(nil), len(files))}
	for _, file := range files {
		all.Add(file.path, file.size)
	}
	return all
}

// checkMissing refuses to delete from a table that lacks a live file. Either we misread the
// log's paths, or an unused file may be all that can mend the table.
func (p *Plan) checkMissing() error {
	missing := p.folder.missing()
	if len(missing) == 0 {
		return nil
	}
	reason := fmt.Sprintf("the newest version needs %.300q, which is missing", slices.Min(missing))
	if len(missing) > 1 {
		reason += fmt.Sprintf(" with %d more", len(missing)-1)
	}
	if !p.folder.hasUnheld() {
		p.Warnings = append(p.Warnings, reason)
		return nil
	}
	const remedy = "put back what is missing, restore a version that is whole, " +
		"or drop it from the log with delta-rs's repair() or FSCK REPAIR TABLE"
	return p.table.Refuse(MissingFiles, reason, remedy)
}

// checkNoneWaits keeps the files of a commit that has not reached the log from being taken for orphans.
func (p *Plan) checkNoneWaits(ctx context.Context) error {
	if !p.folder.hasUnheld() {
		return nil
	}
	// A running writer has often begun the next version since the log was read.
	return p.table.CheckNoneWaits(ctx, p.table.State.Version+1, min(p.Retention, time.Hour))
}

// finish fills in the plan, once all that holds files is known.
func (p *Plan) finish() {
	namesakes := p.folder.holdNamesakes()
	if len(namesakes) > 0 {
		const warning = "kept %.300q (%d such in all), since a file of that name is needed under another path"
		p.Warnings = append(p.Warnings, fmt.Sprintf(warning, slices.Min(namesakes), len(namesakes)))
	}
	for _, file := range p.folder.files {
		switch file.hold {
		case unheld:
			p.expired = append(p.expired, file)
		case recent:
			p.Recent.Count++
			p.Recent.Bytes += file.size
		case published:
			p.Spared.Count++
			p.Spared.Bytes += file.size
		}
	}
	slices.SortFunc(p.expired, func(a, b *unusedFile) int { return strings.Compare(a.path, b.path) })
	for _, nested := range slices.Sorted(maps.Keys(p.folder.nested)) {
		p.NestedTables = append(p.NestedTables, strings.TrimSuffix(nested, "/"))
	}
}
