package awstest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func invalid(format string, args ...any) error {
	return failure("ValidationException", "1 validation error detected: "+format, args...)
}

func wrongValueCount() *apiError {
	return failure("InvalidInputException", "The number of partition keys do not match the number of partition values")
}

// checkText allows the control characters in allowed, and no others.
func checkText(what, text string, limit int, allowed string) error {
	if len(text) > limit {
		return invalid("%s must have at most %d bytes", what, limit)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && !strings.ContainsRune(allowed, r) }) {
		return invalid("%s %q has a character that is not allowed", what, text)
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return invalid("a name must not be empty")
	}
	return checkText("a name", name, 255, "\t")
}

func checkParameters(parameters map[string]string) error {
	for key, value := range parameters {
		if err := checkName(key); err != nil {
			return err
		}
		if len(value) > 512000 {
			return invalid("parameter %s must have at most 512000 bytes", key)
		}
	}
	return nil
}

func checkColumns(columns []Column) error {
	for _, column := range columns {
		err := cmp.Or(checkName(column.Name), checkText("a comment", column.Comment, 255, "\t"),
			checkText("a type", column.Type, 131072, "\t"), checkParameters(column.Parameters))
		if err != nil {
			return err
		}
		// Glue itself stores any text, and the table is then unreadable.
		if rest, ok := cutType(column.Type); !ok || rest != "" {
			return failure("InvalidInputException", "The engine cannot parse type %q of column %s", column.Type,
				column.Name)
		}
	}
	return nil
}

func checkDescriptor(descriptor StorageDescriptor) error {
	return cmp.Or(checkColumns(descriptor.Columns), checkText("a location", descriptor.Location, 2056, "\t\r\n"),
		checkParameters(descriptor.Parameters), checkParameters(descriptor.SerdeInfo.Parameters))
}

func checkTable(table Table) error {
	descriptor := *cmp.Or(table.StorageDescriptor, &StorageDescriptor{})
	seen := map[string]bool{}
	for i, column := range slices.Concat(table.PartitionKeys, descriptor.Columns) {
		name := strings.ToLower(column.Name)
		if seen[name] || i < len(table.PartitionKeys) && strings.Contains(column.Type, "<") {
			return failure("InvalidInputException",
				"The engine cannot read column %s: it is repeated, or a key that is not primitive", name)
		}
		seen[name] = true
	}
	return cmp.Or(checkName(table.Name), checkText("a description", table.Description, 2048, "\t\r\n"),
		checkParameters(table.Parameters), checkColumns(table.PartitionKeys), checkDescriptor(descriptor))
}

func checkValues(values []string) error {
	for _, value := range values {
		if value == "" || len(value) > 1024 {
			return invalid("a partition value must have from 1 to 1024 bytes")
		}
	}
	return nil
}

func (t *glueTable) checkPartition(partition Partition) error {
	if len(partition.Values) != len(t.PartitionKeys) {
		return wrongValueCount()
	}
	return cmp.Or(checkValues(partition.Values), checkParameters(partition.Parameters),
		checkDescriptor(partition.StorageDescriptor))
}

func (t *glueTable) checkIndexed(values []string) *apiError {
	for i, key := range t.PartitionKeys {
		var err error
		switch {
		case !slices.Contains(t.indexed, key.Name):
		case strings.ContainsAny(values[i], "\x00\x01\x02"):
			err = strconv.ErrSyntax
		case key.Type == "date":
			_, err = time.Parse(time.DateOnly, values[i])
		case strings.HasSuffix(key.Type, "int"):
			_, err = strconv.ParseInt(values[i], 10, 64)
		}
		if err != nil {
			return failure("InvalidInputException", "Value %s of indexed key %s is not of type %s", values[i], key.Name,
				key.Type)
		}
	}
	return nil
}

var (
	primitiveType = regexp.MustCompile(
		`^(?:boolean|tinyint|smallint|int|bigint|float|double|string|binary|date|timestamp|` +
			`(?:var)?char\(\d+\)|decimal\((\d+),(\d+)\))`,
	)
	structField = regexp.MustCompile(`^[\pL\p{Nd}_.$ ]+:`)
)

// cutType returns what follows the Hive type at the start of text.
func cutType(text string) (rest string, ok bool) {
	kind, rest, _ := strings.Cut(text, "<")
	switch kind {
	case "array":
		rest, ok = cutType(rest)
	case "map":
		rest, ok = cutPrimitive(rest)
		if ok && strings.HasPrefix(rest, ",") {
			rest, ok = cutType(rest[1:])
		} else {
			ok = false
		}
	case "struct":
		for more := true; more; rest, more = strings.CutPrefix(rest, ",") {
			field := structField.FindString(rest)
			rest, ok = cutType(rest[len(field):])
			if !ok || field == "" {
				return "", false
			}
		}
	default:
		return cutPrimitive(text)
	}
	rest, closed := strings.CutPrefix(rest, ">")
	return rest, ok && closed
}

func cutPrimitive(text string) (rest string, ok bool) {
	switch text {
	case "string", "bigint", "int", "double": // Spares most columns the pattern.
		return "", true
	}
	match := primitiveType.FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	precision, _ := strconv.Atoi(match[1])
	scale, _ := strconv.Atoi(match[2])
	return text[len(match[0]):], match[1] == "" || precision >= 1 && precision <= 38 && scale <= precision
}
