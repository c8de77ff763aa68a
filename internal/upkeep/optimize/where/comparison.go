package where

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
)

const (
	nullSafeEqual = "<=>"
	like          = "LIKE"
	// isTrue is the operator of a column that stands alone.
	isTrue = "IS TRUE"
)

var (
	null = token{word, "NULL"}

	// operators lists the orders of a value and a literal that each accepts.
	operators = map[string][]int{
		"=": {0}, "==": {0}, nullSafeEqual: {0}, isTrue: {0}, "!=": {-1, 1}, "<>": {-1, 1},
		"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1},
	}
	numberPattern = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
)

// comparison holds a column against a literal.
type comparison struct {
	column, operator string
	literal          token

	// bind sets these. The test takes a value that is not null.
	index int
	test  func(value string) bool
}

func (c *comparison) holds(values []string) truth {
	valueIsNull, literalIsNull := values[c.index] == "", c.literal.is("NULL")
	switch {
	case !valueIsNull && !literalIsNull:
		return truthOf(c.test(values[c.index]))
	case c.operator == nullSafeEqual:
		return truthOf(valueIsNull == literalIsNull)
	}
	return unknown
}

func (c *comparison) bind(schema deltalog.Schema) error {
	c.index = indexOf(schema.Partition, c.column)
	if c.index < 0 {
		return notAPartitionColumn(c.column, schema)
	}
	if c.literal.is("NULL") {
		return nil
	}
	column := schema.Partition[c.index]
	if err := c.checkLiteral(column, schema); err != nil {
		return err
	}
	if c.operator == like {
		pattern, err := likePattern(c.literal.text)
		c.test = pattern.MatchString
		return err
	}
	order, ok := orderAgainst(c.literal.text, column.Type)
	if !ok {
		return fmt.Errorf("%s is not of the type of %.100q, which is %s", c.literal, column.Name, column.Type)
	}
	accepted := operators[c.operator]
	c.test = func(value string) bool { return slices.Contains(accepted, order(value)) }
	return nil
}

// checkLiteral lets text go without the quotes that a shell may have taken, unless it could mean something else.
func (c *comparison) checkLiteral(column deltalog.Field, schema deltalog.Schema) error {
	bare, text := c.literal.kind == word, c.literal.text
	isRange := slices.Contains([]string{"<", "<=", ">", ">="}, c.operator)
	switch {
	case c.operator == isTrue && column.Type.Kind != deltalog.Boolean:
		return fmt.Errorf("%.100q is not a boolean, so compare it with a value", column.Name)
	case bare && indexOf(schema.Columns, text) >= 0:
		return fmt.Errorf("%s is a column; compare with a value, and write text in single quotes", c.literal)
	case bare && isRange && column.Type.Kind == deltalog.String && numberPattern.MatchString(text):
		return fmt.Errorf("%.100q is a string, in whose order '10' comes before '9'; write '%.40s' if you mean that",
			column.Name, text)
	}
	return nil
}

func indexOf(columns []deltalog.Field, name string) int {
	return slices.IndexFunc(columns, func(f deltalog.Field) bool { return strings.EqualFold(f.Name, name) })
}

func notAPartitionColumn(name string, schema deltalog.Schema) error {
	var names []string
	for _, column := range schema.Partition {
		names = append(names, fmt.Sprintf("%.100q", column.Name))
	}
	return fmt.Errorf("%.100q is not a partition column; the table has %s",
		name, cmp.Or(strings.Join(names, ", "), "none"))
}

// orderAgainst returns what compares a canonical value with a literal.
func orderAgainst(literal string, t deltalog.Type) (order func(value string) int, ok bool) {
	switch t.Kind {
	case deltalog.String:
		return func(value string) int { return strings.Compare(value, literal) }, true
	case deltalog.Byte, deltalog.Short, deltalog.Integer, deltalog.Long, deltalog.Decimal:
		return orderOfNumbers(strings.TrimSpace(literal))
	}
	alone := deltalog.Schema{Partition: []deltalog.Field{{Type: t}}}
	canonical, err := alone.PartitionOf(deltalog.Pairs{{Value: literal}})
	if err != nil || canonical[0] == "" {
		return nil, false
	}
	if t.Kind == deltalog.Float || t.Kind == deltalog.Double {
		return func(value string) int { return compareFloats(value, canonical[0]) }, true
	}
	// Canonical booleans, dates and timestamps sort as their text does.
	return func(value string) int { return strings.Compare(value, canonical[0]) }, true
}

// orderOfNumbers is exact, also for a literal that the column could not hold.
func orderOfNumbers(literal string) (order func(value string) int, ok bool) {
	if !numberPattern.MatchString(literal) {
		return nil, false
	}
	right, ok := new(big.Rat).SetString(literal)
	return func(value string) int {
		left, _ := new(big.Rat).SetString(value)
		return left.Cmp(right)
	}, ok
}

// compareFloats puts NaN above all else, as Spark does.
func compareFloats(a, b string) int {
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	if math.IsNaN(x) || math.IsNaN(y) {
		return cmp.Compare(y, x)
	}
	return cmp.Compare(x, y)
}

var likePart = regexp.MustCompile(`(?s)\\?.`)

// likePattern takes a backslash for the escape, as Spark does.
func likePattern(text string) (*regexp.Regexp, error) {
	pattern := likePart.ReplaceAllStringFunc(text, func(part string) string {
		switch part {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(cmp.Or(strings.TrimPrefix(part, `\`), part))
	})
	return regexp.Compile("(?s)^" + pattern + "$")
}
