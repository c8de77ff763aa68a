// Package where chooses partitions by a SQL condition on their columns.
package where

import "github.com/deltasync/deltasync/deltalog"

// Filter is a parsed condition.
type Filter struct {
	root        condition
	comparisons []*comparison
}

// Bind checks the filter against a table's columns, and returns the test for a partition's canonical values.
func (f *Filter) Bind(schema deltalog.Schema) (matches func(values []string) bool, _ error) {
	for _, c := range f.comparisons {
		if err := c.bind(schema); err != nil {
			return nil, err
		}
	}
	return func(values []string) bool { return f.root.holds(values) == yes }, nil
}

// truth is SQL's, in an order that makes AND the least of its terms and OR the greatest.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

type condition interface {
	holds(values []string) truth
}

type (
	allOf []condition
	anyOf []condition
	not   struct{ inner condition }
)

func (terms allOf) holds(values []string) truth {
	result := yes
	for _, term := range terms {
		result = min(result, term.holds(values))
	}
	return result
}

func (terms anyOf) holds(values []string) truth {
	result := no
	for _, term := range terms {
		result = max(result, term.holds(values))
	}
	return result
}

func (n not) holds(values []string) truth { return -n.inner.holds(values) }
