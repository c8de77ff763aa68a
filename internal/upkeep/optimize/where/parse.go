package where

import (
	"fmt"
	"slices"
)

const (
	maxBytes = 256 << 10
	maxDepth = 100
)

// Parse checks a filter's syntax. Blank text gives a filter that takes every partition.
func Parse(text string) (*Filter, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d KiB", maxBytes>>10)
	}
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	if p.peek().kind == end {
		return &Filter{root: allOf{}}, nil
	}
	root := p.disjunction()
	if p.peek().kind != end {
		p.fail("AND, OR or the end")
	}
	return &Filter{root: root, comparisons: p.comparisons}, p.err
}

// parser keeps its first error, after which it sees only the end.
type parser struct {
	tokens      []token
	depth       int
	comparisons []*comparison
	err         error
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(text string) bool {
	found := p.peek().is(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(text)
	}
}

func (p *parser) fail(expected string) {
	p.stop(fmt.Errorf("expected %s, and found %s", expected, p.peek()))
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err, p.tokens = err, []token{{}}
	}
}

func (p *parser) disjunction() condition {
	terms := anyOf{p.conjunction()}
	for p.accept("OR") {
		terms = append(terms, p.conjunction())
	}
	return terms
}

func (p *parser) conjunction() condition {
	terms := allOf{p.term()}
	for p.accept("AND") {
		terms = append(terms, p.term())
	}
	return terms
}

func (p *parser) term() condition {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.stop(fmt.Errorf("it is nested more than %d deep", maxDepth))
	}
	switch {
	case p.accept("NOT"):
		return not{p.term()}
	case p.accept("("):
		inner := p.disjunction()
		p.expect(")")
		return inner
	case !slices.Contains([]tokenKind{word, backQuoted, doubleQuoted}, p.peek().kind):
		p.fail("a partition column")
	}
	return p.predicate(p.next().text)
}

func (p *parser) predicate(column string) condition {
	switch next := p.peek(); {
	case next.kind == symbol && operators[next.text] != nil:
		return p.compare(column, p.next().text, p.literal())
	case p.accept("IS"):
		negated := p.accept("NOT")
		p.expect("NULL")
		return negatedIf(negated, p.compare(column, nullSafeEqual, null))
	case next.kind == end || next.is("AND") || next.is("OR") || next.is(")"):
		return p.compare(column, isTrue, token{word, "true"})
	}
	negated := p.accept("NOT")
	return negatedIf(negated, p.membership(column))
}

func (p *parser) membership(column string) condition {
	switch {
	case p.accept("BETWEEN"):
		from := p.compare(column, ">=", p.literal())
		p.expect("AND")
		return allOf{from, p.compare(column, "<=", p.literal())}
	case p.accept("LIKE"):
		return p.compare(column, like, p.literal())
	case !p.accept("IN"):
		p.fail("a comparison, IN, BETWEEN, LIKE or IS NULL")
	}
	p.expect("(")
	terms := anyOf{p.compare(column, "=", p.literal())}
	for p.accept(",") {
		terms = append(terms, p.compare(column, "=", p.literal()))
	}
	p.expect(")")
	return terms
}

// literal drops the type from DATE '…' and TIMESTAMP '…', since the column's type decides.
func (p *parser) literal() token {
	if kind := p.peek().kind; kind == end || kind == symbol || kind == backQuoted {
		p.fail("a value")
	}
	t := p.next()
	isType := t.is("DATE") || t.is("TIMESTAMP") || t.is("TIMESTAMP_NTZ")
	if isType && p.peek().kind == singleQuoted {
		return p.next()
	}
	if t.kind == word && p.peek().is("(") {
		p.stop(fmt.Errorf("it calls the function %s; write out its value", t))
	}
	return t
}

func (p *parser) compare(column, operator string, literal token) condition {
	c := &comparison{column: column, operator: operator, literal: literal}
	p.comparisons = append(p.comparisons, c)
	return c
}

func negatedIf(negated bool, c condition) condition {
	if negated {
		return not{c}
	}
	return c
}
