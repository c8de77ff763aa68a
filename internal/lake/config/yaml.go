package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// document returns the file's one YAML document, or nil if it has none.
func (p *parser) document(data []byte) (*yaml.Node, error) {
	lines, err := p.lines(data)
	if err != nil {
		return nil, err
	}
	documents, err := decode(lines)
	switch {
	case err != nil:
		return nil, p.syntaxError(lines, err)
	case len(documents) > 1:
		return nil, p.errorAt(documents[1], "a second document starts here; remove the --- before it")
	case len(documents) == 0:
		return nil, nil
	}
	return documents[0], nil
}

// decode returns the documents that are not empty.
func decode(lines []string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(strings.Join(lines, "\n")))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			documents = append(documents, root)
		}
	}
}

var (
	yamlPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	needsQuote = regexp.MustCompile(`(^|[:-] )\s*(\{[\w-]+\}\S|\*)|\[.*\{`)
)

// syntaxError finds the line itself, as the first at which the file goes wrong
// in this way. The library names the start of the enclosing block, or nothing.
func (p *parser) syntaxError(lines []string, err error) error {
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, early := decode(lines[:i+1])
		return early != nil && problem(early) == problem(err)
	})
	remedy := "check its indentation, quotes and colons"
	if needsQuote.MatchString(lines[at]) {
		remedy = "put a value that has { or * in quotes"
	}
	return errorAt(p.line(at+1), "this is not valid YAML (%s); %s", problem(err), remedy)
}

func problem(err error) string { return yamlPrefix.ReplaceAllString(err.Error(), "") }

func (p *parser) line(n int) string { return fmt.Sprintf("%s:%d", p.file, n) }

func (p *parser) errorAt(node *yaml.Node, format string, args ...any) error {
	return errorAt(p.line(node.Line), format, args...)
}

// follow resolves an alias. It counts, because aliases can multiply a small
// file beyond any memory.
func (p *parser) follow(node *yaml.Node) (*yaml.Node, error) {
	p.values++
	if p.values > maxValues {
		return nil, p.errorAt(node,
			"the file has more than %d values, counting what its aliases repeat; use wildcards", maxValues)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias, nil
	}
	return node, nil
}

// fields returns the values of a mapping, which may have only the given keys.
func (p *parser) fields(node *yaml.Node, what string, keys []string) (map[string]*yaml.Node, error) {
	node, err := p.follow(node)
	if err != nil {
		return nil, err
	}
	if node.Kind != yaml.MappingNode {
		return nil, p.errorAt(node, "%s must be lines of \"key: value\", with a space after the colon", what)
	}
	fields, lines := map[string]*yaml.Node{}, map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if first, twice := lines[key.Value]; twice {
			return nil, p.errorAt(key,
				"%s is already set on line %d; remove one, or start a new entry with \"- \"", key.Value, first)
		}
		lines[key.Value] = key.Line
		switch {
		case key.Tag == "!!merge":
			err = p.merge(fields, pair[1], what, keys)
		case slices.Contains(keys, key.Value):
			fields[key.Value], err = p.follow(pair[1])
		default:
			err = p.errorAt(key, "%s has no key %s; %s", what, quote(key.Value), keyAdvice(key.Value, keys))
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// merge adds what a "<<" key brings to the fields that are not set.
func (p *parser) merge(into map[string]*yaml.Node, from *yaml.Node, what string, keys []string) error {
	sources, err := p.items(from)
	if err != nil {
		return err
	}
	for _, source := range sources {
		fields, err := p.fields(source, what, keys)
		if err != nil {
			return err
		}
		for key, node := range fields {
			if into[key] == nil {
				into[key] = node
			}
		}
	}
	return nil
}

// items returns the items of a list, and anything else as a list of one.
func (p *parser) items(node *yaml.Node) ([]*yaml.Node, error) {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}, nil
	}
	if len(node.Content) == 0 {
		return nil, p.errorAt(node, "this list is empty; add an entry, or remove it")
	}
	return node.Content, nil
}

// scalar returns a value as it was typed, so that an account id keeps its zeros.
func (p *parser) scalar(node *yaml.Node, key string) (value, error) {
	node, err := p.follow(node)
	if err != nil {
		return value{}, err
	}
	v := value{strings.TrimSpace(node.Value), p.line(node.Line)}
	inBraces := node.Style == yaml.FlowStyle && node.Kind == yaml.MappingNode
	switch {
	case inBraces && len(node.Content) == 2 && node.Content[1].Tag == "!!null":
		v.text = braced(node.Content[0].Value) // To YAML, a bare {table} is a mapping.
	case node.Kind != yaml.ScalarNode:
		return v, p.errorAt(node, "%s takes a single value; check the indentation", key)
	case node.Tag == "!!null" || v.text == "":
		return v, p.errorAt(node, "%s has no value; give one, or remove the line", key)
	}
	return v, nil
}
