package optimize

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/deltasync/deltasync/internal/table/copies"
)

// Streams of any rhythm keep to the bound by their tiers alone, and a query opens few small copies.
func TestTiersBoundTheWritesAndTheCopies(t *testing.T) {
	for seed := range uint64(12) {
		dice, rules := rand.New(rand.NewPCG(seed, 0)), tiers{target: DefaultTargetSize}
		fileBytes, batch := []int64{100, 10 << 10, 1 << 20}[seed%3], []int{1, 8, 100, 1000}[seed%4]
		var small []*copies.Merged
		for run := range 20_000 {
			files := min(2+dice.IntN(batch), int(DefaultTargetSize/fileBytes))
			parts := []copies.Part{{Bytes: int64(files) * fileBytes}}
			small = append(small, &copies.Merged{Name: fmt.Sprint(run), Files: files, Writes: 1, Parts: parts})
			for _, group := range rules.groups(slices.Clone(small)) {
				joined := &copies.Merged{Name: group[0].Name, Parts: make([]copies.Part, 1)}
				for _, m := range group {
					joined.Files, joined.Writes = joined.Files+m.Files, max(joined.Writes, m.Writes+1)
					joined.Parts[0].Bytes += m.Bytes()
				}
				isLarge := joined.Bytes() >= rules.target/2
				if joined.Writes > MaxWrites || !isLarge && joined.Writes > 1+tierOf(joined.Files) || joined.Bytes() > rules.target {
					t.Fatalf("seed %d, run %d: it made %+v", seed, run, joined)
				}
				small = append(slices.DeleteFunc(small, func(m *copies.Merged) bool { return slices.Contains(group, m) }), joined)
			}
			small = slices.DeleteFunc(small, func(m *copies.Merged) bool { return !rules.isSmall(m) })
			if len(small) > 3*lastTier {
				t.Fatalf("seed %d, run %d: %d small copies are left", seed, run, len(small))
			}
		}
	}
}
