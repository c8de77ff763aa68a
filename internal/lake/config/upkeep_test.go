package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/maintain"
)

const upkeepRule = "rules:\n- match: s3://b\n  upkeep:"

func TestUpkeep(t *testing.T) {
	two := config.Upkeep{Steps: []config.Step{config.Optimize, config.Vacuum}}
	for text, want := range map[string]config.Upkeep{
		" false":                       {},
		" vacuum":                      {Steps: []config.Step{config.Vacuum}},
		" [vacuum, Optimize, vacuum]":  two,
		" vacuum, optimize":            two,
		"\n  - optimize\n  - vacuum":   two,
		" {vacuum: yes, optimize: on}": two,
		" {vacuum: false, retain: 2w}": {Vacuum: maintain.VacuumOptions{Retain: new(14 * 24 * time.Hour)}},
		`
    optimize: true
    target-size: 128 MiB
    where: day < '2025-01-01'
    checkpoint: true
    clean-log: true
    vacuum: true
    retain: 10 days
    dry-run: true`: {
			Steps:      config.Steps,
			Optimize:   maintain.OptimizeOptions{TargetSize: 128 << 20, Where: "day < '2025-01-01'", DryRun: true},
			Checkpoint: maintain.CheckpointOptions{CleanLog: true, DryRun: true},
			Vacuum:     maintain.VacuumOptions{Retain: new(240 * time.Hour), DryRun: true},
		},
	} {
		table, err := mustLoad(t, upkeepRule+text, nil).Resolve("s3://b/t")
		if diff := cmp.Diff(want, table.Upkeep, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

func TestMistakesInUpkeep(t *testing.T) {
	for file, want := range map[string]string{
		"upkeep: vacuum":                                       `:1: the file has no key "upkeep"; it belongs in an entry of rules`,
		upkeepRule:                                             `:3: upkeep has no value`,
		upkeepRule + " true":                                   `:3: the step "true" is not known; use optimize, checkpoint or vacuum`,
		upkeepRule + " [optimise]":                             `:3: the step "optimise" is not known; did you mean optimize?`,
		upkeepRule + "\n  - vacuum: true":                      `:4: a list of steps takes no options`,
		upkeepRule + " vacuum\n  dry-run: true":                `:4: a rule has no key "dry-run"; it belongs under a rule's upkeep`,
		upkeepRule + " {vacuum: true, dry_run: true}":          `:3: upkeep has no key "dry_run"; did you mean dry-run?`,
		upkeepRule + " {vacuum: 7d}":                           `:3: vacuum "7d" is neither true nor false`,
		upkeepRule + " {retain: 7d}":                           `:3: retain is an option of vacuum; add "vacuum: true"`,
		upkeepRule + " {vacuum: true, retain: 7}":              `:3: retain "7" is not a length of time`,
		upkeepRule + " {vacuum: true, force: true}":            `:3: upkeep has no key "force"; nobody can vouch for that`,
		upkeepRule + " {optimize: true, target-size: 256}":     `:3: target-size "256" is not a size of at least 1MiB`,
		upkeepRule + " {optimize: true, target-size: '1,5GB'}": `:3: target-size "1,5GB" is not a size`,
		upkeepRule + " {optimize: true, where: day <}":         `:3: where "day <" cannot be used`,
	} {
		if _, err := load(file, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}
