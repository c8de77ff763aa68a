package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/deltasync/deltasync/internal/lake"
	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/units"
)

// selection is what a command line names.
type selection struct {
	*lake.Lake
	// named is the arguments, and tables what they lead to: the same, unless they were searched.
	named, tables []lake.Table
}

// openLake reads the flags that were given, the variables and the config file.
func (a *app) openLake(ctx context.Context, flags map[string]string, getenv func(string) string) (*lake.Lake, error) {
	rules, err := config.Read(ctx, a.connector.StoreFor, flags, getenv)
	return &lake.Lake{Rules: rules, Store: a.connector.StoreFor, Syncer: a.connector.Syncer}, err
}

// openToRead is openLake for a command that publishes nothing, so that no config file can fail it.
// It goes by the file only where the settings give a role or a region.
func (a *app) openToRead(ctx context.Context, flags map[string]string) (*lake.Lake, error) {
	l, err := a.openLake(ctx, flags, os.Getenv)
	if err == nil && l.Rules.NamesIdentity() {
		return l, nil
	}
	return a.openLake(ctx, flags, accessVariable)
}

// accessVariable is the environment without the config file, and without what only publishing needs.
func accessVariable(name string) string {
	switch strings.TrimPrefix(name, "DELTASYNC_") {
	case "REQUESTER_PAYS", "CATALOG_ID", "ROLE_ARN", "REGION", "CATALOG_ROLE_ARN", "CATALOG_REGION":
		return os.Getenv(name)
	case "EXTERNAL_ID", "CATALOG_EXTERNAL_ID":
		if os.Getenv(strings.Replace(name, "EXTERNAL_ID", "ROLE_ARN", 1)) != "" { // Or else it is for the file's roles.
			return os.Getenv(name)
		}
	}
	return ""
}

func givenFlags(cmd *cobra.Command) map[string]string {
	given := map[string]string{}
	cmd.Flags().Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
	return given
}

// findTables returns each table once, in the order of the arguments, with its settings.
func (a *app) findTables(cmd *cobra.Command, args []string) (*selection, error) {
	l, err := a.openLake(cmd.Context(), givenFlags(cmd), os.Getenv)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		args = l.Rules.Roots()
		if len(args) == 0 {
			return nil, usagef("--recursive needs a folder to search, or a config file with rules")
		}
	}
	named, err := parseTables(cmd, l, args)
	if err != nil {
		return nil, err
	}
	several := isRecursive(cmd) || len(named) > 1
	if name := tableName(cmd); several && name != "" && !strings.Contains(name, "{") {
		return nil, usagef("--table or DELTASYNC_TABLE would give several tables the one name %q; "+
			"name one TABLE, or use a template such as '{table}_v2'", name)
	}
	if several && !a.several { // A watch comes here again while its syncs read this.
		a.several = true
	}
	tables := slices.Clone(named)
	if isRecursive(cmd) {
		tables, err = a.search(cmd.Context(), l, named)
		if err != nil {
			return nil, err
		}
	}
	for i, t := range tables {
		tables[i] = l.Resolve(t)
	}
	return &selection{Lake: l, named: named, tables: tables}, nil
}

// findUnnamed is findTables for a command whose --database and --table are not settings.
// It acts on what is published, whether or not the rules still include that.
func (a *app) findUnnamed(cmd *cobra.Command, args []string) (*selection, error) {
	given := givenFlags(cmd)
	delete(given, "database")
	delete(given, "table")
	l, err := a.openLake(cmd.Context(), given, os.Getenv)
	if err != nil {
		return nil, err
	}
	a.pastRules = true
	found := &selection{Lake: l}
	for _, arg := range args {
		t, err := parseTable(cmd.Context(), l, arg)
		if err != nil {
			return nil, err
		}
		found.named = append(found.named, l.Resolve(t))
	}
	return found, nil
}

// nameOf returns the table at a URL, named as the user would have typed it.
func (s *selection) nameOf(url string) lake.Table {
	for _, t := range s.named {
		if t.Holds(url) {
			return lake.Table{Name: nameBelow(t, url), Location: url}
		}
	}
	return lake.At(url)
}

func parseTables(cmd *cobra.Command, l *lake.Lake, args []string) ([]lake.Table, error) {
	var tables []lake.Table
	for _, arg := range args {
		t, err := parseTable(cmd.Context(), l, arg)
		if err != nil {
			return nil, err
		}
		if t.InGlue != nil && (namesAnother(cmd, t.InGlue.Target) || worksOnTheLog(cmd)) {
			t.InGlue = nil
		}
		tables = append(tables, t)
	}
	return lake.Distinct(tables), nil
}

// parseTable reads a TABLE of any command. Its error is a mistake in the command line.
func parseTable(ctx context.Context, l *lake.Lake, arg string) (lake.Table, error) {
	text, inGlue := cutGluePrefix(arg)
	if !inGlue {
		return parseLocation(arg)
	}
	name, ok := parseName(text)
	if !ok {
		return lake.Table{}, usagef("%.300q does not name a table in Glue; write it as glue:DATABASE.TABLE", arg)
	}
	t := l.LookUp(ctx, name)
	t.Name = arg
	return t, nil
}

// search returns the tables under some folders, and shows how many it has found.
func (a *app) search(ctx context.Context, l *lake.Lake, folders []lake.Table) ([]lake.Table, error) {
	var tables []lake.Table
	for _, folder := range folders {
		a.console.Progress("searching " + folder.Name)
		for t := range l.Under(ctx, folder) {
			t.Name = nameBelow(folder, t.Location)
			tables = append(tables, t)
			a.console.Progress(fmt.Sprintf("searching %s: %s found", folder.Name, units.Count(len(tables), "table")))
		}
	}
	return lake.Distinct(tables), ctx.Err()
}
