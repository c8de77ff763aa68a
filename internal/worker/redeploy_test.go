package worker

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	deployCommand = regexp.MustCompile("(?s)sam deploy .*?--parameter-overrides(.*?)```")
	rulesExample  = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	unquoted      = strings.NewReplacer(`\`, "", `'`, "", `"`, "")
)

// The manual's second deployment goes over its first, and SAM keeps each parameter that a command leaves out.
func TestManualsSecondDeploymentFollowsItsRules(t *testing.T) {
	manual, err := os.ReadFile("../../docs/deploy.md")
	if err != nil {
		t.Fatal(err)
	}
	parameters := map[string]string{}
	for _, command := range deployCommand.FindAllSubmatch(manual, 2) {
		for word := range strings.FieldsSeq(unquoted.Replace(string(command[1]))) {
			name, value, _ := strings.Cut(word, "=")
			parameters[name] = value
		}
	}
	s := newStack(t, parameters)
	d := deploy(t, s.environment())
	d.S3.Put(parameters["ConfigUrl"], rulesExample.FindSubmatch(manual)[1])
	d.write("delta/sales/orders", 0, create("x"))
	d.write("delta/tmp/t", 0, create("x"))
	d.deliver(t, s.input("SweepRule"))

	expect(t, "tables", d.Glue.Tables(), "lake_sales.orders")
	for _, r := range d.Requests() {
		checkRequest(t, s.role(), r)
	}
}
