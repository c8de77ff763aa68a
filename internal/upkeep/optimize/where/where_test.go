package where_test

import (
	"strings"
	"testing"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/upkeep/optimize/where"
)

func column(name string, kind deltalog.Kind) deltalog.Field {
	return deltalog.Field{Name: name, Type: deltalog.Type{Kind: kind}}
}

var (
	partition = []deltalog.Field{
		column("n", deltalog.Long), column("day", deltalog.Date), column("the région", deltalog.String),
		column("at", deltalog.Timestamp), column("ok", deltalog.Boolean), column("f", deltalog.Double), column("s", deltalog.String),
	}
	schema     = deltalog.Schema{Partition: partition, Columns: append([]deltalog.Field{column("id", deltalog.Long)}, partition...)}
	partitions = map[string][]string{
		"a": {"9", "2024-01-31", "eu", "2024-01-01 00:00:00", "true", "1.0E-5", "09"},
		"b": {"10", "2024-02-01", "it's 5%", "2024-01-01 00:00:00.5", "false", "NaN", "10"},
		"c": {"", "", "", "", "", "", ""},
	}
)

func bind(text string) (func([]string) bool, error) {
	filter, err := where.Parse(text)
	if err != nil {
		return nil, err
	}
	return filter.Bind(schema)
}

func TestMatches(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                          "abc",
		"n < 10":                       "a",
		"N>='010'":                     "b",
		"n > 9.5 and n < 1e30":         "b",
		"n != 9":                       "b",
		"not n = 9":                    "b",
		"not (n <=> 9)":                "bc",
		"n is null":                    "c",
		"n IS NOT NULL":                "ab",
		"n = null":                     "",
		"n in (9, 11)":                 "a",
		"n not in (9, null)":           "",
		"n not between -1 and 9":       "b",
		"n = 9 or n = 10 and ok":       "a",
		"(n = 9 or n = 10) and not ok": "b",
		"ok == FALSE":                  "b",
		"day >= date '2024-2-1'":       "b",
		"day=2024-01-31":               "a",
		"`the région` = eu":            "a",
		`"the région" = "EU"`:          "",
		"`the région` = 'it''s 5%'":    "b",
		"`the région` like '_t%\\%'":   "b",
		"`the région` not like 'e.'":   "ab",
		"at > '2024-01-01'":            "b",
		"at = timestamp '2024-01-01T01:00+01:00'": "a",
		"f > 1e308":        "b",
		"f <= 0.00001":     "a",
		"s = 09\u00a0\r\n": "a",
		"s < '9'":          "ab",
	} {
		matches, err := bind(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := ""
		for _, name := range []string{"a", "b", "c"} {
			if matches(partitions[name]) {
				got += name
			}
		}
		if got != want {
			t.Errorf("%s matches %q, want %q", text, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"id = 1":                     `"id" is not a partition column; the table has "n", "day"`,
		"n = x":                      "not of the type",
		"day = '2024-02-30'":         "not of the type",
		"day = ''":                   "not of the type",
		"day > current_date()":       "function",
		"s = n":                      "is a column",
		"s < 9":                      "is a string",
		"n":                          "not a boolean",
		"n =":                        "expected a value, and found the end",
		"n = 1 n = 2":                "expected AND, OR or the end",
		"n = 1 and":                  "expected a partition column",
		"(n = 1":                     "expected )",
		"n in ()":                    "expected a value",
		"s = 'eu":                    "not closed",
		"s = ‘eu’":                   "straight quotes",
		"n = 1; drop table t":        "no column, operator or value",
		strings.Repeat("(", 100_000): "nested",
		strings.Repeat("n", 1<<20):   "longer",
	} {
		if _, err := bind(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}
