package sync

import (
	"time"

	"github.com/deltasync/deltasync/internal/table/state"
)

// SetLeaseTerm is for a test's child processes, before they sync.
func SetLeaseTerm(term time.Duration) { state.LeaseTerm = term }
