package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// rule is one path of an entry in the file's rules.
type rule struct {
	pattern
	exclude bool
	// shared holds the rule's settings over the file's; each of targets, its own
	// over those. There is at least one target.
	shared  layer
	targets []layer
	upkeep  Upkeep
	// hasUpkeep is set even if that asks for nothing.
	hasUpkeep bool
}

// Resolve applies the first rule that matches a table's canonical URL. Its error
// is an *Error.
func (c *Config) Resolve(url string) (Table, error) {
	r, found, skip := c.ruleFor(url)
	if _, ok := found[braced(tableKey)]; !ok {
		found[braced(tableKey)] = url[strings.LastIndexByte(url, '/')+1:]
	}
	if r == nil {
		// The top level may use placeholders that only rules provide.
		usable := maps.Clone(c.defaults)
		maps.DeleteFunc(usable, func(_ string, v value) bool { return found.missing(v.text) != "" })
		r = &rule{shared: usable, targets: []layer{usable}}
	}
	table := Table{Skip: skip, Upkeep: r.upkeep}
	defaultName := found.fill(braced(tableKey))
	for _, target := range c.pick(r, found, url) {
		job, err := c.overrides.over(target).named(found, url)
		if err != nil {
			return table, err
		}
		if slices.ContainsFunc(table.Jobs, func(other Job) bool { return sameName(job, other, defaultName) }) {
			return table, c.nameConflict(r, url, cmp.Or(job.Options.Table, defaultName))
		}
		table.Jobs = append(table.Jobs, job)
	}
	return table, nil
}

// ruleFor returns the rule that publishes a table, if there is one, and
// otherwise why the table is left out, if it is.
func (c *Config) ruleFor(url string) (r *rule, found captures, skip string) {
	for i := range c.rules {
		r = &c.rules[i]
		switch found, ok := r.match(url); {
		case ok && r.exclude:
			return nil, captures{}, "excluded by " + r.place
		case ok:
			return r, found, ""
		}
	}
	if c.selective() {
		skip = "no rule in " + c.overrides[configKey].text + " matches it"
	}
	return nil, captures{}, skip
}

// selective reports whether a table needs a rule to be published.
func (c *Config) selective() bool {
	return slices.ContainsFunc(c.rules, func(r rule) bool { return !r.exclude })
}

// choose lets a format given by flag or variable pick among several targets,
// rather than turn them all into the same thing.
func (c *Config) choose(r *rule) []layer {
	want := c.overrides.job().Options.Format
	if want == "" || len(r.targets) == 1 {
		return r.targets
	}
	otherFormat := func(target layer) bool { return target.job().Format() != want }
	chosen := slices.DeleteFunc(slices.Clone(r.targets), otherFormat)
	if len(chosen) == 0 {
		return []layer{r.shared}
	}
	return chosen
}

// pick is choose for one table. Where a table's name is given too, several targets of the format in one database
// would clash. So the name picks the target that has it, and any other name gets the rule's own settings.
func (c *Config) pick(r *rule, found captures, url string) []layer {
	chosen, asked := c.choose(r), c.overrides.job().Options
	if len(chosen) == 1 || asked.Format == "" || asked.Table == "" || len(placeholders(asked.Table)) > 0 {
		return chosen
	}
	picked, databases := r.shared, map[string]bool{}
	for _, target := range chosen {
		own, err := target.named(found, url)
		if err != nil {
			return chosen
		}
		databases[cmp.Or(asked.Database, own.Options.Database)] = true
		if cmp.Or(own.Options.Table, found.fill(braced(tableKey))) == asked.Table {
			picked = target
		}
	}
	if len(databases) == len(chosen) {
		return chosen
	}
	return []layer{picked}
}

// named returns the layer's job, with its names filled in.
func (l layer) named(found captures, url string) (Job, error) {
	for _, key := range []string{databaseKey, tableKey} {
		if name := found.missing(l[key].text); name != "" {
			return Job{}, errorAt(l[key].place, "no rule gives %s for %s; %s", name, url, found.suggest(name))
		}
	}
	if err := l.checkEncryption(); err != nil {
		return Job{}, err
	}
	job := l.job()
	// A table that was adopted or renamed keeps its name, unless the settings spell out another.
	job.Options.KeepName = job.Options.Table == "" || len(placeholders(job.Options.Table)) > 0
	job.Options.Database = found.fill(job.Options.Database)
	job.Options.Table = found.fill(job.Options.Table)
	return job, nil
}

func (c *Config) nameConflict(r *rule, url, name string) error {
	if v, ok := c.overrides[tableKey]; ok {
		return errorAt(v.place,
			"the rule at %s gives %s several targets, which cannot share a name; pick one with --format", r.place, url)
	}
	place := cmp.Or(c.overrides[databaseKey].place, r.place)
	return errorAt(place, "two targets of %s would both be named %s; give each its own table name", url, name)
}

// Format is the job's format, or the default if it names none.
func (j Job) Format() ddl.Format { return cmp.Or(j.Options.Format, sync.DefaultFormat) }

// sameName takes a job that names no table to mean defaultName.
func sameName(a, b Job, defaultName string) bool {
	x, y := a.Options, b.Options
	sameCatalog := x.CatalogID == y.CatalogID && (x.Catalog == plan.File) == (y.Catalog == plan.File)
	return x.Database == y.Database && sameCatalog && cmp.Or(x.Table, defaultName) == cmp.Or(y.Table, defaultName)
}

// Serves reports whether the rules publish a table at this URL.
func (c *Config) Serves(url string) bool {
	_, _, skip := c.ruleFor(url)
	return skip == ""
}

// ServesBelow reports whether the rules could publish a table inside a folder.
func (c *Config) ServesBelow(folder string) bool {
	for _, r := range c.rules {
		if !r.exclude && r.mayMatchBelow(folder) {
			return true
		}
		if r.exclude {
			if _, covered := r.match(folder); covered {
				return false
			}
		}
	}
	return !c.selective()
}

// Roots returns the folders to search for the tables that the rules match, in
// order. One lies inside another only where a search of that would miss it.
func (c *Config) Roots() []string {
	var bases []string
	for _, r := range c.rules {
		if !r.exclude && r.base != "" {
			bases = append(bases, r.base)
		}
	}
	return outermost(bases)
}

// RootsWithin is Roots for a search that must stay inside a folder.
func (c *Config) RootsWithin(folder string) []string {
	if !c.selective() {
		return []string{folder}
	}
	var bases []string
	for _, r := range c.rules {
		if _, above := r.relative(folder); above && !r.exclude {
			bases = append(bases, folder)
		} else if strings.HasPrefix(r.base, folder+"/") && !r.exclude {
			bases = append(bases, r.base)
		}
	}
	return outermost(bases)
}

func outermost(folders []string) []string {
	slices.Sort(folders)
	var roots []string
	for _, folder := range slices.Compact(folders) {
		reaches := func(root string) bool {
			rest, inside := strings.CutPrefix(folder, root)
			hidden := strings.Contains(rest, "/_") || strings.Contains(rest, "/.")
			return inside && rest[0] == '/' && !hidden
		}
		if !slices.ContainsFunc(roots, reaches) {
			roots = append(roots, folder)
		}
	}
	return roots
}
