package worker

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

// stack evaluates template.yaml for some parameters, as CloudFormation would.
type stack struct {
	Parameters map[string]struct {
		Type           string `yaml:"Type"`
		Default        string `yaml:"Default"`
		AllowedPattern string `yaml:"AllowedPattern"`
	} `yaml:"Parameters"`
	Conditions map[string]yaml.Node `yaml:"Conditions"`
	Globals    struct {
		Function struct {
			Environment struct {
				Variables yaml.Node `yaml:"Variables"`
			} `yaml:"Environment"`
		} `yaml:"Function"`
	} `yaml:"Globals"`
	Resources map[string]struct {
		Type       string    `yaml:"Type"`
		Condition  string    `yaml:"Condition"`
		Properties yaml.Node `yaml:"Properties"`
	} `yaml:"Resources"`

	t      *testing.T
	values map[string]*yaml.Node
}

func newStack(t *testing.T, parameters map[string]string) *stack {
	t.Helper()
	s := &stack{t: t, values: map[string]*yaml.Node{
		"AWS::Partition": text("aws"), "AWS::Region": text(awstest.Region), "AWS::AccountId": text(awstest.Account), "AWS::NoValue": nil,
		"AWS::StackName": text("stack"), "AWS::StackId": text("arn:aws:cloudformation:::stack/stack/id"),
	}}
	data, err := os.ReadFile("../../template.yaml")
	if err = cmp.Or(err, yaml.Unmarshal(data, s)); err != nil {
		t.Fatal(err)
	}
	for name := range s.Resources {
		s.values[name], s.values[name+".QueueName"] = text(name), text(name)
	}
	for name, p := range s.Parameters {
		items := []string{p.Default}
		if value, given := parameters[name]; given {
			items[0] = value
		}
		if s.values[name] = text(items[0]); p.Type == "CommaDelimitedList" {
			items = strings.Split(items[0], ",")
			s.values[name] = list(items)
		}
		for _, item := range items {
			if p.AllowedPattern != "" && !regexp.MustCompile("^(?:"+p.AllowedPattern+")$").MatchString(item) {
				t.Fatalf("%s may not be %q", name, item)
			}
		}
	}
	return s
}

// properties decodes a resource's properties.
func properties[T any](s *stack, resource string) (into T) {
	node := s.Resources[resource].Properties
	if err := s.eval(&node).Decode(&into); err != nil {
		s.t.Fatal(err)
	}
	return into
}

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func list(values []string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		node.Content = append(node.Content, text(value))
	}
	return node
}

// eval returns nil for AWS::NoValue.
func (s *stack) eval(node *yaml.Node) *yaml.Node {
	if !strings.HasPrefix(node.Tag, "!!") {
		return s.call(node.Tag, node, node.Content)
	}
	result := *node
	result.Content = nil
	for _, child := range node.Content {
		if value := s.eval(child); value != nil {
			result.Content = append(result.Content, value)
		} else if node.Kind == yaml.MappingNode {
			result.Content = result.Content[:len(result.Content)-1]
		}
	}
	return &result
}

func (s *stack) call(function string, node *yaml.Node, args []*yaml.Node) *yaml.Node {
	switch function {
	case "!Ref":
		if value, ok := s.values[node.Value]; ok {
			return value
		}
	case "!GetAtt":
		return text("arn:aws:sqs:" + awstest.Region + ":" + awstest.Account + ":" + strings.TrimSuffix(node.Value, ".Arn"))
	case "!If":
		if s.holds(args[0]) {
			return s.eval(args[1])
		}
		return s.eval(args[2])
	case "!Split":
		return list(strings.Split(s.eval(args[1]).Value, args[0].Value))
	case "!Select":
		return s.eval(args[1]).Content[args[0].Value[0]-'0']
	case "!Join":
		var items []string
		for _, item := range s.eval(args[1]).Content {
			items = append(items, item.Value)
		}
		return text(strings.Join(items, args[0].Value))
	case "!Sub":
		return s.substitute(node, args)
	}
	s.t.Fatalf("line %d: cannot evaluate %s %s", node.Line, function, node.Value)
	return nil
}

func (s *stack) substitute(node *yaml.Node, args []*yaml.Node) *yaml.Node {
	own := map[string]string{}
	if len(args) > 0 {
		if node = args[0]; s.eval(args[1]).Decode(&own) != nil {
			s.t.Fatalf("line %d: bad variables", node.Line)
		}
	}
	return text(os.Expand(node.Value, func(name string) string {
		if value, ok := own[name]; ok {
			return value
		}
		return s.call("!Ref", text(name), nil).Value
	}))
}

// holds evaluates a condition, or the name of one.
func (s *stack) holds(node *yaml.Node) bool {
	switch args := node.Content; node.Tag {
	case "!Equals":
		return s.eval(args[0]).Value == s.eval(args[1]).Value
	case "!Not":
		return !s.holds(args[0])
	case "!Or":
		return slices.ContainsFunc(args, s.holds)
	case "!And":
		return !slices.ContainsFunc(args, func(arg *yaml.Node) bool { return !s.holds(arg) })
	}
	named, ok := s.Conditions[node.Value]
	if !ok {
		s.t.Fatalf("line %d: there is no condition %s", node.Line, node.Value)
	}
	return s.holds(&named)
}

// globs are patterns in which * matches anything, as in IAM and EventBridge.
type globs []string

func (g *globs) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		node = list([]string{node.Value})
	}
	return node.Decode((*[]string)(g))
}

func (g globs) match(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool {
		return regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$").MatchString(name)
	})
}

// role is the statements of the function's policy, all of which allow.
type role []statement

type statement struct {
	Effect    string `yaml:"Effect"`
	Action    globs  `yaml:"Action"`
	Resource  globs  `yaml:"Resource"`
	Condition struct {
		Equals struct {
			Regions []string `yaml:"aws:RequestedRegion"`
		} `yaml:"StringEquals"`
	} `yaml:"Condition"`
}

// holdsIn takes a request to go to the region of its resource.
func (s statement) holdsIn(resource string) bool {
	regions := s.Condition.Equals.Regions
	return regions == nil || slices.Contains(regions, strings.Split(resource, ":")[3])
}

type policy struct {
	Roles    []string `yaml:"Roles"`
	Document struct {
		Statement role `yaml:"Statement"`
	} `yaml:"PolicyDocument"`
}

type function struct {
	Handler string `yaml:"Handler"`
	Role    string `yaml:"Role"`
}

// has reports whether CloudFormation would make a resource.
func (s *stack) has(resource string) bool {
	condition := s.Resources[resource].Condition
	return condition == "" || s.holds(text(condition))
}

func (s *stack) role() role { return s.roleOf("SyncFunction") }

// roleOf gathers a role's own policies, and those that name it.
func (s *stack) roleOf(name string) (all role) {
	arn := properties[function](s, name).Role
	name = arn[strings.LastIndexByte(arn, ':')+1:]
	policies := properties[struct {
		Policies []policy `yaml:"Policies"`
	}](s, name).Policies
	for resource, r := range s.Resources {
		if r.Type != "AWS::IAM::Policy" && r.Type != "AWS::IAM::ManagedPolicy" || !s.has(resource) {
			continue
		}
		if p := properties[policy](s, resource); slices.Contains(p.Roles, name) {
			policies = append(policies, p)
		}
	}
	for _, p := range policies {
		all = append(all, p.Document.Statement...)
	}
	return all
}

func (r role) allows(action string, resources ...string) bool {
	return !slices.ContainsFunc(resources, func(resource string) bool {
		return !slices.ContainsFunc(r, func(s statement) bool {
			return s.Effect == "Allow" && s.Action.match(action) && s.Resource.match(resource) && s.holdsIn(resource)
		})
	})
}

func (s *stack) environment() (variables map[string]string) {
	if err := s.eval(&s.Globals.Function.Environment.Variables).Decode(&variables); err != nil {
		s.t.Fatal(err)
	}
	return variables
}

// input is what a schedule sends.
func (s *stack) input(rule string) string {
	return properties[struct {
		Targets []struct {
			Input string `yaml:"Input"`
		} `yaml:"Targets"`
	}](s, rule).Targets[0].Input
}

// triggers returns the keys that the rule on commits matches.
func (s *stack) triggers() (keys globs) {
	for _, key := range properties[struct {
		Pattern struct {
			Detail struct {
				Object struct{ Key []struct{ Wildcard string } }
			}
		} `yaml:"EventPattern"`
	}](s, "CommitRule").Pattern.Detail.Object.Key {
		keys = append(keys, key.Wildcard)
	}
	return keys
}
