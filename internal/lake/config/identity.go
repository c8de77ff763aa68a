package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// The settings that say who signs a table's requests, and for which region.
const (
	roleKey              = "role-arn"
	externalIDKey        = "external-id"
	regionKey            = "region"
	catalogRoleKey       = "catalog-role-arn"
	catalogExternalIDKey = "catalog-external-id"
	catalogRegionKey     = "catalog-region"
)

var identityKeys = []string{roleKey, externalIDKey, regionKey, catalogRoleKey, catalogExternalIDKey, catalogRegionKey}

// noRole takes back a role that would be inherited.
const noRole = "none"

func parseRole(into *awsconfig.Identity, text string) error {
	if strings.EqualFold(text, noRole) {
		return nil
	}
	into.Role.ARN = text
	return require(awsconfig.IsRoleARN(text), "is not a role's ARN; write arn:aws:iam::ACCOUNT:role/NAME, or "+noRole)
}

func parseExternalID(into *awsconfig.Identity, text string) error {
	into.Role.ExternalID = text
	return require(awsconfig.IsExternalID(text), "is not an external id; use 2 to 1,224 letters, digits and _+=,.@:/-")
}

func parseRegion(into *awsconfig.Identity, text string) error {
	into.Region = text
	return require(awsconfig.IsRegion(text), "is not an AWS region; give one such as eu-west-1")
}

// completeIdentities gives the catalog the bucket's role and region, unless it has its own.
func (l layer) completeIdentities(a *Access) {
	if _, own := l[catalogRoleKey]; !own {
		a.Catalog.Role.ARN = a.Bucket.Role.ARN
		a.Catalog.Role.ExternalID = cmp.Or(a.Catalog.Role.ExternalID, a.Bucket.Role.ExternalID)
	}
	a.Catalog.Region = cmp.Or(a.Catalog.Region, a.Bucket.Region)
	for _, role := range []*awsconfig.Role{&a.Bucket.Role, &a.Catalog.Role} {
		if role.ARN == "" {
			role.ExternalID = ""
		}
	}
}

// dropForeignIDs keeps an external id that was given for one role from being sent to the account of another.
func (l layer) dropForeignIDs(inherited layer) {
	for role, id := range map[string]string{roleKey: externalIDKey, catalogRoleKey: catalogExternalIDKey} {
		own, other := l[role].text, inherited[role].text
		if own != "" && awsconfig.IsRoleARN(other) && own != other {
			delete(inherited, id)
		}
	}
}

// checkTargetIdentity keeps all entries of a table within one syncer's reach.
func (l layer) checkTargetIdentity() error {
	for _, key := range identityKeys {
		if v, given := l[key]; given {
			return errorAt(v.place, "all targets of a table share one %s; move it up to the rule", key)
		}
	}
	return nil
}

// checkExternalIDs refuses an external id that no table would use. One at the top may be for the roles of rules.
func (c *Config) checkExternalIDs() error {
	layers := []layer{c.defaults}
	for _, r := range c.rules {
		if !r.exclude {
			layers = append(layers, r.shared)
		}
	}
	for _, keys := range [][]string{{externalIDKey, roleKey}, {catalogExternalIDKey, catalogRoleKey, roleKey}} {
		var given []value
		hasRole := map[value]bool{}
		for _, l := range layers {
			namesRole := func(key string) bool { return cmp.Or(c.overrides[key], l[key]) != value{} }
			for _, id := range []value{c.overrides[keys[0]], l[keys[0]]} {
				given = append(given, id)
				hasRole[id] = hasRole[id] || slices.ContainsFunc(keys[1:], namesRole)
			}
		}
		for _, id := range given {
			if id != (value{}) && !hasRole[id] {
				return errorAt(id.place, "%s is for a role, and none is given; add %s, or remove it", keys[0], keys[1])
			}
		}
	}
	return nil
}

// Access says how to reach a table. Its roles and regions are those of its own rule, as its jobs' are.
func (c *Config) Access(table string) Access {
	settings := c.defaults
	if r, _, _ := c.ruleFor(table); r != nil {
		settings = r.shared
	}
	return c.accessAs(table, settings)
}

// FolderAccess says how to reach a folder, or a table that no rule matches. A rule whose path starts
// at or above it is likeliest to have a role that may list it, and then one whose path starts below.
// Of those, one that has no role of its own comes first, since a role is often kept to its rule's path.
func (c *Config) FolderAccess(folder string) Access {
	startsAbove := func(r rule) bool { return r.base != "" && strings.HasPrefix(folder+"/", r.base+"/") }
	startsBelow := func(r rule) bool { return strings.HasPrefix(r.base, folder+"/") }
	startsAnywhere := func(r rule) bool { return r.base == "" }
	belowWithoutRole := func(r rule) bool { return startsBelow(r) && r.shared[roleKey] == c.defaults[roleKey] }
	for _, starts := range []func(rule) bool{startsAbove, belowWithoutRole, startsBelow, startsAnywhere} {
		for _, r := range c.rules {
			if starts(r) && r.reaches(folder) {
				return c.accessAs(folder, r.shared)
			}
		}
	}
	return c.accessAs(folder, c.defaults)
}

// accessAs has the roles and regions of some settings. A bucket's demands hold for all that is in it,
// so for those the first rule that could match there stands for the rest.
func (c *Config) accessAs(url string, who layer) Access {
	demands := c.defaults
	if i := slices.IndexFunc(c.rules, func(r rule) bool { return r.reaches(url) }); i >= 0 {
		demands = c.rules[i].targets[0]
	}
	access, own := c.overrides.over(demands).job().Access, c.overrides.over(who).job().Access
	access.Bucket, access.Catalog = own.Bucket, own.Catalog
	return access
}

// reaches reports whether the rule could publish a table at or below a folder.
func (r rule) reaches(folder string) bool {
	_, matches := r.match(folder)
	return !r.exclude && (matches || r.mayMatchBelow(folder))
}

// Catalog is a Glue catalog, with the way to reach it. Several may lead to the same tables.
type Catalog struct {
	Via awsconfig.Identity
	// ID is empty for the catalog of the account that Via acts in.
	ID string
}

// CatalogOf returns the catalog in which to look for the entries of a table.
func (c *Config) CatalogOf(table string) Catalog {
	if r, _, _ := c.ruleFor(table); r != nil {
		return c.catalogOf(r.shared)
	}
	return c.catalogOf(c.defaults)
}

// catalogOf gives a rule with no role or region of its own the catalog at the top, which a search is known to reach.
func (c *Config) catalogOf(settings layer) Catalog {
	job, top := c.overrides.over(settings).job(), c.overrides.over(c.defaults).job()
	if job.Access.Catalog == top.Access.Catalog {
		job = top
	}
	return Catalog{job.Access.Catalog, job.Options.CatalogID}
}

// Catalogs returns the CatalogOf all tables that the rules could publish at or below a folder,
// or anywhere if that is empty. Where there are none, it returns the catalog at the top.
func (c *Config) Catalogs(folder string) (catalogs []Catalog) {
	for _, r := range c.rules {
		if r.exclude || folder != "" && !r.reaches(folder) || !c.usesGlue(r) {
			continue
		}
		if catalog := c.catalogOf(r.shared); !slices.Contains(catalogs, catalog) {
			catalogs = append(catalogs, catalog)
		}
	}
	if len(catalogs) == 0 {
		return []Catalog{c.catalogOf(c.defaults)}
	}
	return catalogs
}

// NamedCatalogs returns every Glue catalog that a setting, a rule or a target can put a table in. The file's
// own count even where a flag or a variable overrides them, since the syncs may have run without that.
//
// If only local tables matter, or a rule has no others, settings that give no catalog mean the file catalog.
func (c *Config) NamedCatalogs(onlyLocal bool) (catalogs []Catalog) {
	add := func(settings layer, local bool) {
		for _, l := range []layer{c.overrides.over(settings), settings.over(c.overrides)} {
			job := l.job()
			onFile := job.Options.Catalog == plan.File || job.Options.Catalog == "" && local
			catalog := Catalog{job.Access.Catalog, job.Options.CatalogID}
			if !onFile && !slices.Contains(catalogs, catalog) {
				catalogs = append(catalogs, catalog)
			}
		}
	}
	top := c.overrides.over(c.defaults)
	if top.namesAny(catalogKey, catalogIDKey, roleKey, regionKey, catalogRoleKey, catalogRegionKey) {
		add(c.defaults, onlyLocal)
	}
	for _, r := range c.rules {
		if r.exclude {
			continue
		}
		for _, target := range r.targets {
			add(target, onlyLocal || r.base != "" && storage.IsLocal(r.base))
		}
	}
	return catalogs
}

func (c *Config) usesGlue(r rule) bool {
	inGlue := func(target layer) bool { return c.overrides.over(target).job().Options.Catalog != plan.File }
	return slices.ContainsFunc(r.targets, inGlue)
}

// NamesIdentity reports whether any setting gives a role or a region.
func (c *Config) NamesIdentity() bool { return c.namesAny(identityKeys...) }

// NamesRole reports whether any setting gives a role.
func (c *Config) NamesRole() bool { return c.namesAny(roleKey, catalogRoleKey) }

func (c *Config) namesAny(keys ...string) bool {
	ruleNames := func(r rule) bool { return r.shared.namesAny(keys...) }
	return c.overrides.namesAny(keys...) || c.defaults.namesAny(keys...) || slices.ContainsFunc(c.rules, ruleNames)
}

func (l layer) namesAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return l[key] != value{} })
}
