package config

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/deltasync/deltasync/internal/units"
	"github.com/deltasync/deltasync/maintain"
)

const upkeepKey = "upkeep"

// Step is one job of upkeep, named as its command is.
type Step string

// The steps.
const (
	Optimize   Step = "optimize"
	Checkpoint Step = "checkpoint"
	Vacuum     Step = "vacuum"
)

// Steps is in the order that they run: a checkpoint then takes in optimize's commit.
var Steps = []Step{Optimize, Checkpoint, Vacuum}

// Upkeep is what a rule asks the upkeep function to do to its tables. The zero value asks for nothing.
type Upkeep struct {
	// Steps is in the order that they run.
	Steps      []Step
	Optimize   maintain.OptimizeOptions
	Checkpoint maintain.CheckpointOptions
	Vacuum     maintain.VacuumOptions
}

// DryRun reports whether the steps may only say what they would do.
func (u Upkeep) DryRun() bool { return u.Vacuum.DryRun }

// Allows reports whether a step may run on a table that a search has found. Once any rule has
// an upkeep, that takes the table's own rule to ask for it.
func (c *Config) Allows(step Step, table Table) bool {
	governed := slices.ContainsFunc(c.rules, func(r rule) bool { return r.hasUpkeep })
	return !governed || slices.Contains(table.Upkeep.Steps, step)
}

// upkeepOption is a key under upkeep, named as its command's flag is.
type upkeepOption struct {
	name string
	// step is the one that the option needs, if any.
	step Step
	// set checks a value and keeps it. Its error reads on from the value.
	set func(u *Upkeep, text string) error
}

var upkeepOptions = []upkeepOption{
	{"target-size", Optimize, func(u *Upkeep, text string) error {
		size, err := units.ParseSize(text)
		u.Optimize.TargetSize = size
		return require(err == nil && size >= minTargetSize,
			"is not a size of at least 1MiB; write it like 128MiB or 1GiB")
	}},
	{"where", Optimize, func(u *Upkeep, text string) error {
		u.Optimize.Where = text
		if err := maintain.CheckWhere(text); err != nil {
			return errors.New("cannot be used: " + err.Error())
		}
		return nil
	}},
	{"zorder-by", Optimize, func(u *Upkeep, text string) error {
		u.Optimize.ZOrderBy = text
		if err := maintain.CheckZOrderBy(text); err != nil {
			return errors.New("cannot be used: " + err.Error())
		}
		return nil
	}},
	{"clean-log", Checkpoint, func(u *Upkeep, text string) error {
		return parseBool(&u.Checkpoint.CleanLog, text)
	}},
	{"retain", Vacuum, func(u *Upkeep, text string) error {
		retain, err := units.ParseDuration(text)
		u.Vacuum.Retain = &retain
		return isNot(err)
	}},
	{"dry-run", "", func(u *Upkeep, text string) error {
		err := parseBool(&u.Vacuum.DryRun, text)
		u.Optimize.DryRun, u.Checkpoint.DryRun = u.Vacuum.DryRun, u.Vacuum.DryRun
		return err
	}},
}

// minTargetSize keeps a schedule from making tiny files every day.
const minTargetSize = 1 << 20

// HasUpkeep reports whether any rule asks for upkeep.
func (c *Config) HasUpkeep() bool {
	return slices.ContainsFunc(c.rules, func(r rule) bool { return len(r.upkeep.Steps) > 0 })
}

func stepNames() []string {
	var names []string
	for _, step := range Steps {
		names = append(names, string(step))
	}
	return names
}

func upkeepKeys() []string {
	names := stepNames()
	for _, option := range upkeepOptions {
		names = append(names, option.name)
	}
	return names
}

// upkeep reads a rule's upkeep, which is a list of steps, or a mapping of steps and their options.
func (p *parser) upkeep(node *yaml.Node) (Upkeep, error) {
	switch {
	case node == nil:
		return Upkeep{}, nil
	case node.Kind == yaml.MappingNode:
		return p.upkeepMapping(node)
	}
	return p.upkeepList(node)
}

func (p *parser) upkeepList(node *yaml.Node) (Upkeep, error) {
	items, err := p.items(node)
	if err != nil {
		return Upkeep{}, err
	}
	asked := map[Step]bool{}
	for _, item := range items {
		if item.Kind == yaml.MappingNode {
			return Upkeep{}, p.errorAt(item,
				`a list of steps takes no options; write lines like "vacuum: true", with no "-"`)
		}
		v, err := p.scalar(item, upkeepKey)
		if err != nil {
			return Upkeep{}, err
		}
		var on bool
		if len(items) == 1 && parseBool(&on, v.text) == nil && !on {
			return Upkeep{}, nil
		}
		for name := range strings.SplitSeq(v.text, ",") {
			var step Step
			name = strings.TrimSpace(name)
			if err := choose(&step, name, Steps...); err != nil {
				return Upkeep{}, errorAt(v.place, "the step %s %v", quote(name), err)
			}
			asked[step] = true
		}
	}
	return Upkeep{Steps: slices.DeleteFunc(slices.Clone(Steps), func(step Step) bool { return !asked[step] })}, nil
}

func (p *parser) upkeepMapping(node *yaml.Node) (Upkeep, error) {
	fields, err := p.fields(node, upkeepKey, upkeepKeys())
	if err != nil {
		return Upkeep{}, err
	}
	var u Upkeep
	for _, step := range Steps {
		var on bool
		err := p.field(fields, string(step), func(text string) error { return u.parseStep(step, &on, text) })
		if err != nil {
			return Upkeep{}, err
		}
		if on {
			u.Steps = append(u.Steps, step)
		}
	}
	for _, option := range upkeepOptions {
		if given := fields[option.name]; given != nil && option.step != "" && fields[string(option.step)] == nil {
			return Upkeep{}, p.errorAt(given, `%s is an option of %s; add "%[2]s: true" beside it`,
				option.name, option.step)
		}
		err := p.field(fields, option.name, func(text string) error { return option.set(&u, text) })
		if err != nil {
			return Upkeep{}, err
		}
	}
	return u, nil
}

// parseStep reads whether a step is on. Optimize has a third value.
func (u *Upkeep) parseStep(step Step, on *bool, text string) error {
	if step != Optimize {
		return parseBool(on, text)
	}
	if u.Optimize.Copies = text == "copies"; u.Optimize.Copies {
		*on = true
		return nil
	}
	return require(parseBool(on, text) == nil, "is not true, false or copies")
}

// field hands the value of a key to set, if the mapping has that key.
func (p *parser) field(fields map[string]*yaml.Node, key string, set func(text string) error) error {
	if fields[key] == nil {
		return nil
	}
	v, err := p.scalar(fields[key], key)
	if err != nil {
		return err
	}
	if err := set(v.text); err != nil {
		return errorAt(v.place, "%s %s %v", key, quote(v.text), err)
	}
	return nil
}
