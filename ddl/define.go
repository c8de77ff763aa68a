package ddl

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/deltasync/deltasync/deltalog"
)

// Glue's limits, in bytes.
const (
	maxName        = 255
	maxType        = 131072
	maxComment     = 255
	maxDescription = 2048
)

// Omission is a column or struct field that Hive cannot express.
type Omission struct {
	// Column is the dotted path of Delta names.
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// Define returns the description, columns and partition keys of the table for a
// Delta schema, and what it had to leave out. It fails where leaving something
// out would not give a usable table.
func Define(schema deltalog.Schema, description string) (Table, []Omission, error) {
	if err := checkCollisions("", schema.Columns); err != nil {
		return Table{}, nil, err
	}
	table := Table{Description: clean(description, maxDescription), PartitionKeys: []Column{}}
	for _, field := range schema.Partition {
		key, err := partitionKey(field)
		if err != nil {
			return Table{}, nil, err
		}
		table.PartitionKeys = append(table.PartitionKeys, key)
	}
	var types typeWriter
	for _, field := range schema.Data {
		hiveType, ok := types.field(field.Name, field.Type, columnNameProblem(field.Name))
		if ok {
			table.Columns = append(table.Columns, newColumn(field, hiveType))
		}
	}
	if types.err != nil {
		return Table{}, nil, types.err
	}
	if len(table.Columns) == 0 {
		return Table{}, nil, errors.New("it has no data column that Hive can express")
	}
	return table, types.omitted, nil
}

func partitionKey(field deltalog.Field) (Column, error) {
	if problem := columnNameProblem(field.Name); problem != "" {
		return Column{}, fmt.Errorf("partition column %q cannot be a Hive key: %s", field.Name, problem)
	}
	hiveType, ok := primitive(field.Type)
	if !ok {
		return Column{}, fmt.Errorf("partition column %q cannot be a Hive key: its type is %s",
			field.Name, field.Type.Kind)
	}
	if field.Type.Kind == deltalog.Binary {
		hiveType = "string" // Engines fail on a binary key.
	}
	return newColumn(field, hiveType), nil
}

func newColumn(field deltalog.Field, hiveType string) Column {
	return Column{Name: lower(field.Name), Type: hiveType, Comment: clean(field.Comment, maxComment)}
}

// checkCollisions finds names that Glue, which lowers them, could not tell apart.
func checkCollisions(parent string, fields []deltalog.Field) error {
	seen := make(map[string]string, len(fields))
	for _, field := range fields {
		name := lower(field.Name)
		if other, ok := seen[name]; ok {
			return fmt.Errorf("columns %q and %q have the same name in lower case", parent+other, parent+field.Name)
		}
		seen[name] = field.Name
	}
	return nil
}

func columnNameProblem(name string) string {
	switch {
	case name == "":
		return "its name is empty"
	case len(lower(name)) > maxName:
		return fmt.Sprintf("its name is longer than %d bytes", maxName)
	case strings.ContainsFunc(name, unprintable):
		return "its name has a control character"
	}
	return ""
}

// lower does as Java does, since engines lower the names in a file that way to find
// a column. strings.ToLower differs on "İ" and a final "Σ".
func lower(name string) string { return cases.Lower(language.Und).String(name) }

func unprintable(r rune) bool {
	return unicode.IsControl(r) || r == utf8.RuneError || r == 0xFFFE || r == 0xFFFF
}

// clean makes text one line of at most limit bytes. One bad comment would fail
// the whole Glue call.
func clean(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unprintable(r) })
	text = strings.Join(words, " ")
	if len(text) > limit {
		text = strings.TrimSpace(strings.ToValidUTF8(text[:limit], ""))
	}
	return text
}
