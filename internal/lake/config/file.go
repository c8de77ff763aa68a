package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/deltasync/deltasync/sync"
	"github.com/deltasync/deltasync/sync/plan"
)

// A file that names each of 5,000 tables in a rule of its own is within these.
const (
	maxFileBytes = 1 << 20
	maxValues    = 100_000
	maxPaths     = 10_000
	maxTargets   = 8
)

const (
	rulesKey   = "rules"
	matchKey   = "match"
	excludeKey = "exclude"
	targetsKey = "targets"
)

// parser reads one file.
type parser struct {
	file string
	// folder is where relative paths start, and is empty for a file on S3.
	folder        string
	values, paths int
}

// keys returns the given keys and those of the settings that a file may hold.
func keys(more ...string) []string {
	for _, s := range Settings {
		if s.Name != configKey {
			more = append(more, s.Name)
		}
	}
	return more
}

func keyAdvice(key string, allowed []string) string {
	switch key {
	case matchKey, excludeKey, targetsKey, upkeepKey:
		return "it belongs in an entry of rules, so check the indentation"
	case "force", "writers-stopped":
		return "nobody can vouch for that on a schedule, so run the command by hand"
	case rulesKey:
		return "it belongs at the top level, so check the indentation"
	}
	if slices.Contains(upkeepKeys(), key) {
		return "it belongs under a rule's upkeep, so check the indentation"
	}
	if strings.Contains(key, ":") {
		return "put a space after the colon"
	}
	return suggest(strings.ReplaceAll(key, "_", "-"), allowed)
}

func (p *parser) parse(data []byte) (defaults layer, rules []rule, err error) {
	root, err := p.document(data)
	if root == nil {
		return nil, nil, err
	}
	fields, defaults, err := p.block(root, "the file", rulesKey)
	if err != nil || fields[rulesKey] == nil {
		return defaults, nil, err
	}
	entries, err := p.items(fields[rulesKey])
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		more, err := p.entry(entry, defaults)
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, more...)
	}
	return defaults, rules, nil
}

// block reads a mapping of settings and of the given keys.
func (p *parser) block(node *yaml.Node, what string, more ...string) (map[string]*yaml.Node, layer, error) {
	fields, err := p.fields(node, what, keys(more...))
	if err != nil {
		return nil, nil, err
	}
	settings := layer{}
	for _, s := range Settings {
		if fields[s.Name] == nil {
			continue
		}
		v, err := p.scalar(fields[s.Name], s.Name)
		if err != nil {
			return nil, nil, err
		}
		err = settings.add(s, v)
		if err != nil {
			return nil, nil, err
		}
	}
	return fields, settings, nil
}

// entry reads an entry of rules, which makes a rule of each of its paths.
func (p *parser) entry(node *yaml.Node, defaults layer) ([]rule, error) {
	fields, own, err := p.block(node, "a rule", matchKey, excludeKey, targetsKey, upkeepKey)
	switch {
	case err != nil:
		return nil, err
	case fields[excludeKey] != nil && len(fields) > 1:
		return nil, p.errorAt(fields[excludeKey],
			"exclude takes no other keys; make it a rule of its own, above the rule that it narrows")
	case fields[excludeKey] != nil:
		return p.rules(fields[excludeKey], excludeKey)
	case fields[matchKey] == nil:
		return nil, p.errorAt(node, "this rule has no path; add match or exclude")
	}
	targets, err := p.targets(fields[targetsKey])
	if err != nil {
		return nil, err
	}
	upkeep, err := p.upkeep(fields[upkeepKey])
	if err != nil {
		return nil, err
	}
	rules, err := p.rules(fields[matchKey], matchKey)
	if err != nil {
		return nil, err
	}
	for i := range rules {
		r := &rules[i]
		r.upkeep, r.hasUpkeep = upkeep, fields[upkeepKey] != nil
		r.shared = own.over(r.naming(defaults)).over(defaults)
		for _, target := range targets {
			r.targets = append(r.targets, target.over(r.shared))
		}
		if err := r.check(); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

func (p *parser) rules(node *yaml.Node, key string) ([]rule, error) {
	items, err := p.items(node)
	if err != nil {
		return nil, err
	}
	p.paths += len(items)
	if p.paths > maxPaths {
		return nil, p.errorAt(node, "the rules have more than %d paths; use wildcards", maxPaths)
	}
	rules := make([]rule, len(items))
	for i, item := range items {
		v, err := p.scalar(item, key)
		if err != nil {
			return nil, err
		}
		r := &rules[i]
		r.exclude = key == excludeKey
		r.pattern, err = parsePattern(v.text, p.folder, r.exclude)
		if err != nil {
			return nil, errorAt(v.place, "the path %s %v", quote(v.text), err)
		}
		r.place = v.place
	}
	return rules, nil
}

func (p *parser) targets(node *yaml.Node) ([]layer, error) {
	if node == nil {
		return []layer{{}}, nil
	}
	items, err := p.items(node)
	if err != nil {
		return nil, err
	}
	if len(items) > maxTargets {
		return nil, p.errorAt(node, "a rule takes at most %d targets", maxTargets)
	}
	targets := make([]layer, len(items))
	for i, item := range items {
		_, targets[i], err = p.block(item, "a target")
		if err == nil {
			err = targets[i].checkTargetIdentity()
		}
		if err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// naming returns the names that {database} and {table} in the rule's path give,
// unless the top level makes its own names of them.
func (r *rule) naming(defaults layer) layer {
	names := layer{}
	for _, key := range []string{databaseKey, tableKey} {
		name := braced(key)
		if slices.Contains(r.names, name) && !slices.Contains(placeholders(defaults[key].text), name) {
			names[key] = value{name, r.place}
		}
	}
	return names
}

// check finds the mistakes that no single line shows.
func (r *rule) check() error {
	if err := r.checkPlaceholders(); err != nil {
		return err
	}
	var jobs []Job
	for _, target := range r.targets {
		if err := target.checkEncryption(); err != nil {
			return err
		}
		job := target.job()
		if !sync.FormatOf(job.Format()).ThroughAthena && job.Options.Catalog == plan.Athena {
			return errorAt(target[formatKey].place,
				"%s entry cannot be kept through Athena's DDL; add \"catalog: glue\" here", withArticle(job.Format()))
		}
		for _, other := range jobs {
			if job.Format() == sync.DefaultFormat && other.Format() == sync.DefaultFormat {
				return errorAt(r.place,
					"this rule has two symlink targets, and a Delta table has one; give the other another format")
			}
			if sameName(job, other, braced(tableKey)) {
				return errorAt(r.place,
					"two targets of this rule have the same name; give one a name like table: \"{table}_%s\"",
					job.Format())
			}
		}
		jobs = append(jobs, job)
	}
	return nil
}

func (r *rule) checkPlaceholders() error {
	given := captures{braced(tableKey): ""}
	for _, name := range r.names {
		given[name] = ""
	}
	naming := []string{braced(databaseKey), braced(tableKey)}
	used := slices.Clone(naming)
	for _, target := range r.targets {
		for _, v := range []value{target[databaseKey], target[tableKey]} {
			if name := given.missing(v.text); name != "" {
				return errorAt(v.place, "the path at %s has no placeholder %s; %s", r.place, name, given.suggest(name))
			}
			used = append(used, placeholders(v.text)...)
		}
	}
	// A misspelt {database} would otherwise send every table to the default one.
	for _, name := range r.names {
		if slices.Contains(used, name) {
			continue
		}
		if meant := closest(name, naming); meant != "" {
			return errorAt(r.place, "no name uses the placeholder %s; did you mean %s?", name, meant)
		}
		return errorAt(r.place,
			"no name uses the placeholder %s; use it in database or table, or write * in its place", name)
	}
	return nil
}
