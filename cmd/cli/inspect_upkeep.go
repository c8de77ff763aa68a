package main

import (
	"fmt"
	"time"

	"github.com/deltasync/deltasync/internal/lake/inspect"
	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/internal/upkeep/features"
)

func upkeepRows(upkeep *inspect.Upkeep) (lines fields) {
	small, limit := upkeep.SmallFiles, fmt.Sprintf("%d MiB", inspect.SmallBytes>>20)
	switch {
	case small.Partitions == 0:
		lines.add("Small files", fmt.Sprintf("fine: no partition has %d files under %s", inspect.TooMany, limit))
	case small.Worst[0].Partition == "":
		lines.add("Small files", fmt.Sprintf("%s under %s each", describeAmount(small.Amount), limit))
	default:
		lines.add("Small files", fmt.Sprintf("%s with %d or more files under %s",
			units.Count(small.Partitions, "partition"), inspect.TooMany, limit))
		for _, worst := range small.Worst {
			lines.add("", "  "+worst.Partition+": "+describeAmount(worst.Amount))
		}
	}
	lines.add("OPTIMIZE", describeOptimize(upkeep.Optimize, upkeep.Refused[features.Optimize]))
	lines.add("Merging", describeMerging(upkeep.Merging, upkeep.Refused[inspect.MergeCopies]))
	lines.add("VACUUM", describeVacuum(upkeep.Vacuum, upkeep.Refused[features.Vacuum]))
	commits := units.Count(upkeep.Log.CommitsSinceCheckpoint, "commit")
	if upkeep.Log.Checkpoint == nil {
		lines.add("Checkpoint", "none yet, after "+commits)
	} else {
		lines.add("Checkpoint", fmt.Sprintf("at version %d, with %s since", *upkeep.Log.Checkpoint, commits))
	}
	return lines
}

func describeNoPlan(refusal string) string {
	if refusal == "" {
		return "not known"
	}
	return "would be refused: " + refusal
}

func describeOptimize(optimize *inspect.Optimize, refusal string) string {
	switch {
	case optimize == nil:
		return describeNoPlan(refusal)
	case optimize.Files == 0:
		return "would rewrite nothing"
	}
	outputs := units.Count(optimize.Outputs, "file")
	text := fmt.Sprintf("would rewrite %s as about %s", describeAmount(optimize.Amount), outputs)
	if optimize.Vectors > 0 {
		text += ", and purge " + units.Count(optimize.Vectors, "deletion vector")
	}
	return text
}

func describeMerging(merging *inspect.Merging, refusal string) string {
	if merging == nil {
		return describeNoPlan(refusal)
	}
	text := "a query opens " + units.Count(merging.Opens, "file")
	if copies := merging.Copies; copies.Files > 0 {
		text += fmt.Sprintf(", %s of them merged (%s)", units.Number(copies.Files), units.Bytes(copies.Bytes))
	}
	if merging.OpensAfter == merging.Opens {
		return text + "; optimize --copies would merge nothing"
	}
	return fmt.Sprintf("%s; optimize --copies would make that %s, and store about %s more",
		text, units.Number(merging.OpensAfter), units.Bytes(merging.MoreBytes))
}

func describeVacuum(vacuum *inspect.Vacuum, refusal string) string {
	if vacuum == nil {
		return describeNoPlan(refusal)
	}
	text := "would free nothing now"
	if vacuum.Now.Files > 0 {
		text = "would free " + describeAmount(vacuum.Now) + " now"
	}
	if vacuum.Later.Files > 0 {
		retention := units.Duration(time.Duration(vacuum.RetentionSeconds) * time.Second)
		text += fmt.Sprintf(", and %s after the retention of %s", describeAmount(vacuum.Later), retention)
	}
	if vacuum.Spared.Files > 0 {
		text += "; published tables, pins or clones need " + describeAmount(vacuum.Spared)
	}
	return text
}
