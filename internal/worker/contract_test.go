package worker

import (
	"log/slog"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	gosync "sync"
	"testing"

	"github.com/deltasync/deltasync/internal/lake/config"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
)

// contract returns the meaning of each name that the manual's table has for a part, such as "Handler".
func contract(t *testing.T, part string) map[string]string {
	docs, err := os.ReadFile("../../docs/deploy.md")
	if err != nil {
		t.Fatal(err)
	}
	meanings := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^\| `+part+` \| (.+?) \| (.+) \|$`).FindAllStringSubmatch(string(docs), -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			meanings[strings.Trim(name, "`")] = row[2]
		}
	}
	return meanings
}

// expectContract requires that the manual's table has just these names for a part.
func expectContract(t *testing.T, part string, names []string) {
	t.Helper()
	slices.Sort(names)
	documented := slices.Sorted(maps.Keys(contract(t, part)))
	expect(t, part+" rows of the Lambda's contract in docs/deploy.md", documented, slices.Compact(names)...)
}

func TestContractHasTheTemplatesHandlers(t *testing.T) {
	s := newStack(t, map[string]string{"Bucket": "lake"})
	var handlers []string
	for name, r := range s.Resources {
		if r.Type == "AWS::Serverless::Function" {
			handlers = append(handlers, properties[function](s, name).Handler)
		}
	}
	expectContract(t, "Handler", handlers)
}

func TestContractSaysWhichHandlerTakesATask(t *testing.T) {
	for handler, meaning := range contract(t, "Handler") {
		for _, kind := range event.Kinds {
			d := deploy(t, map[string]string{"_HANDLER": handler})
			invoke(t, d.handler, eventtest.Batch(event.Task{Kind: kind, URL: "s3://lake/t"}.Body()))
			takes := !strings.Contains(d.output.String(), `"msg":"unreadable event"`)
			if documented := strings.Contains(meaning, "`"+string(kind)+"`"); takes != documented {
				t.Errorf("docs/deploy.md is wrong on whether the handler %s takes %s, which is %v", handler, kind, takes)
			}
		}
	}
}

func TestContractHasEveryVariable(t *testing.T) {
	d := deploy(t, nil)
	var mutex gosync.Mutex
	var read []string
	d.handler = NewHandler(func(name string) string {
		mutex.Lock()
		defer mutex.Unlock()
		read = append(read, name)
		return ""
	}, slog.New(slog.DiscardHandler))
	d.load(t, "t", "orders")
	d.deliver(t, `{"deltasync": "sweep", "url": "s3://lake", "thenCheck": true}`)

	isElsewhere := func(variable string) bool {
		isSetting := slices.ContainsFunc(config.Settings, func(s config.Setting) bool { return s.Variable() == variable })
		return isSetting || !strings.HasPrefix(variable, "DELTASYNC_") // Lambda sets the others.
	}
	expectContract(t, "Variable", slices.DeleteFunc(read, isElsewhere))
	documented := contract(t, "Variable")
	for variable := range newStack(t, map[string]string{"Bucket": "lake"}).environment() {
		if documented[variable] == "" && !isElsewhere(variable) {
			t.Errorf("the template sets %s, which is not in the Lambda's contract", variable)
		}
	}
}

func TestContractHasEveryTaskAndField(t *testing.T) {
	var kinds, fields []string
	for _, kind := range event.Kinds {
		kinds = append(kinds, string(kind))
	}
	for field := range reflect.TypeFor[event.Task]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, name)
	}
	expectContract(t, "Task", kinds)
	expectContract(t, "Field", fields)
}
