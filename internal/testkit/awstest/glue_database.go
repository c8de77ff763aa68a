package awstest

import (
	"maps"
	"slices"
	"strings"
)

func (g *Glue) handleDatabase(operation string, in *glueInput) (object, error) {
	switch operation {
	case "GetDatabases":
		return g.databasePage(in), nil
	case "CreateDatabase":
		return nil, g.createDescribedDatabase(in.DatabaseInput.Name, in.DatabaseInput.Description)
	}
	name := strings.ToLower(in.Name)
	if err := g.checkGrant(name); err != nil {
		return nil, err
	}
	switch {
	case g.databases[name] == nil:
		return nil, failure("EntityNotFoundException", "Database %s not found.", name)
	case operation == "GetDatabase":
		return object{"Database": object{"Name": name, "Description": g.descriptions[name]}}, nil
	case operation == "DeleteDatabase":
		delete(g.databases, name)
		delete(g.descriptions, name)
		return nil, nil
	}
	return nil, unknownOperation(operation)
}

func (g *Glue) createDescribedDatabase(name, description string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := g.createDatabase(name); err != nil {
		return err
	}
	g.descriptions[strings.ToLower(name)] = description
	return nil
}

// databasePage leaves out what Lake Formation hides, as Glue does.
func (g *Glue) databasePage(in *glueInput) object {
	names := slices.Sorted(maps.Keys(g.databases))
	start, _ := slices.BinarySearch(names, in.NextToken)
	page := []object{}
	for _, name := range names[start:] {
		if len(page) == min(g.pageSize, 100) {
			return object{"DatabaseList": page, "NextToken": name}
		}
		database := object{"Name": name, "CatalogId": g.account}
		if target, ok := g.links[name]; ok {
			database["TargetDatabase"] = target
		}
		if g.checkGrant(name) == nil {
			page = append(page, database)
		}
	}
	return object{"DatabaseList": page}
}

func (g *Glue) tablePage(in *glueInput) (object, error) {
	tables, ok := g.databases[strings.ToLower(in.DatabaseName)]
	if !ok {
		return nil, failure("EntityNotFoundException", "Database %s not found.", in.DatabaseName)
	}
	names := slices.Sorted(maps.Keys(tables))
	start, _ := slices.BinarySearch(names, in.NextToken)
	page := []Table{}
	for _, name := range names[start:] {
		if len(page) == min(g.pageSize, 100) {
			return object{"TableList": page, "NextToken": name}, nil
		}
		page = append(page, tables[name].Table)
	}
	return object{"TableList": page}, nil
}
