package materialize

import (
	"fmt"
	"slices"

	"github.com/deltasync/deltasync/internal/table/plan"
	"github.com/deltasync/deltasync/internal/table/state"
)

// Findings is what a run has learnt from footers.
type Findings struct {
	// Footers takes the place of the state's. It is nil if no file was mapped.
	Footers *state.Footers
	Counts  *plan.Footers
	// Through is the path up to which all files are judged, where a sample would not do.
	Through  string
	Warnings []string
}

// Odd reports whether the run came upon a footer that shows a misread which the log does not.
func (f *Findings) Odd() bool { return f.Footers != nil && f.Footers.Odd }

func (f *Findings) warn(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

// warnOfUnjudged names the files whose footers could not be read.
func (f *Findings) warnOfUnjudged(missing, unreadable []candidate) {
	if len(missing) > 0 {
		f.warn("the log names %s that storage lacks, such as %q, and queries that need one fail; "+
			"restore them and sync with --full, or take them out of the log",
			plan.Count(len(missing), "data file"), slices.MinFunc(missing, byPath).file.Path)
	}
	if len(unreadable) > 0 {
		f.warn("%s could not be checked against the schema, and may be misread: %v",
			plan.Count(len(unreadable), "data file"), slices.MinFunc(unreadable, byPath).failure)
	}
}
