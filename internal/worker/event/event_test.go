package event_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/internal/testkit/eventtest"
	"github.com/deltasync/deltasync/internal/worker/event"
	"github.com/deltasync/deltasync/internal/worker/queue"
)

const v7 = "_delta_log/00000000000000000007.json"

func describe(m event.Message) string {
	var parts []string
	for _, task := range m.Tasks {
		text := fmt.Sprintf("%s %s", task.Kind, task.URL)
		if task.Alternative != "" {
			text += " or " + task.Alternative
		}
		if task.Version != nil {
			text += " @" + strconv.FormatInt(*task.Version, 10)
		}
		parts = append(parts, text)
	}
	if m.Err != nil {
		parts = append(parts, "error")
	}
	return strings.Join(parts, "; ")
}

func notification(key string) string { return eventtest.Notification("lake", key) }
func bridged(key string) string      { return eventtest.EventBridge("lake", key) }

var bodies = map[string]struct{ body, want string }{
	"notification":           {notification("db/t/" + v7), "sync s3://lake/db/t @7"},
	"form-encoded key":       {notification("my+lake/env%3Dprod/t/" + v7), "sync s3://lake/my lake/env=prod/t @7"},
	"decoded only once":      {notification("a%2Bb%2520/" + v7), "sync s3://lake/a+b%20 @7"},
	"encoded slashes":        {notification(strings.ReplaceAll("db/t/"+v7, "/", "%2F")), "sync s3://lake/db/t @7"},
	"stray percent sign":     {notification("100%/" + v7), "sync s3://lake/100% @7"},
	"escape of no UTF-8":     {notification("top%80/" + v7), "sync s3://lake/top%80 @7"},
	"table at the top":       {notification(v7), "sync s3://lake @7"},
	"through SNS":            {eventtest.SNS(notification("t/" + v7)), "sync s3://lake/t @7"},
	"from SNS to Lambda":     {fmt.Sprintf(`{"Records":[{"EventSource":"aws:sns","Sns":{"Message":%q}}]}`, notification("t/"+v7)), "sync s3://lake/t @7"},
	"test event":             {eventtest.TestEvent, ""},
	"test event through SNS": {eventtest.SNS(eventtest.TestEvent), ""},
	"removal":                {strings.Replace(notification("t/"+v7), "ObjectCreated:Put", "ObjectRemoved:Delete", 1), ""},

	"EventBridge":                {bridged("db/t/" + v7), "sync s3://lake/db/t @7"},
	"EventBridge through SNS":    {eventtest.SNS(bridged("t/" + v7)), "sync s3://lake/t @7"},
	"raw key":                    {bridged("my lake/env=prod/" + v7), "sync s3://lake/my lake/env=prod @7"},
	"key that looks encoded":     {bridged("my+lake/env%3Dprod/" + v7), "sync s3://lake/my lake/env=prod or s3://lake/my+lake/env%3Dprod @7"},
	"key that looks raw":         {bridged("lang=c++/" + v7), "sync s3://lake/lang=c++ or s3://lake/lang=c   @7"},
	"key that cannot be decoded": {bridged("100%/" + v7), "sync s3://lake/100% @7"},
	"key that decodes to junk":   {bridged("top%80/" + v7), "sync s3://lake/top%80 @7"},
	"commit only once decoded":   {bridged(strings.ReplaceAll("t/"+v7, "/", "%2F")), "sync s3://lake/t @7"},
	"EventBridge removal":        {strings.Replace(bridged("t/"+v7), "Object Created", "Object Deleted", 1), ""},

	"checksum":        {notification("t/_delta_log/00000000000000000007.crc"), ""},
	"hidden checksum": {notification("t/_delta_log/.00000000000000000007.json.crc"), ""},
	"checkpoint":      {notification("t/_delta_log/00000000000000000007.checkpoint.parquet"), ""},
	"JSON checkpoint": {bridged("t/_delta_log/00000000000000000007.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"), ""},
	"compacted log":   {bridged("t/_delta_log/00000000000000000001.00000000000000000007.compacted.json"), ""},
	"staged commit":   {bridged("t/_delta_log/_staged_commits/00000000000000000007.80a083e8-7026-4e79-81be-64bd76c43a11.json"), ""},
	"similar folder":  {notification("t/old" + v7), ""},
	"data":            {notification("t/part-0.parquet"), ""},
	"our own folder":  {notification("t/_deltasync/x/" + v7), ""},
	"huge version":    {notification("t/_delta_log/99999999999999999999.json"), ""},

	"schedule":            {`{"source":"aws.events","detail-type":"Scheduled Event","detail":{}}`, "sweep "},
	"sweep":               {`{"deltasync":"sweep","url":"s3://lake/db/"}`, "sweep s3://lake/db"},
	"sync":                {`{"deltasync":"sync","url":"s3a://lake/t/_delta_log"}`, "sync s3://lake/t"},
	"sweep of the known":  {`{"deltasync":"sweep","url":"s3://lake","searchEvery":"1d"}`, "sweep s3://lake"},
	"no interval":         {`{"deltasync":"sweep","url":"s3://lake","searchEvery":""}`, "sweep s3://lake"},
	"bad interval":        {`{"deltasync":"sweep","url":"s3://lake","searchEvery":"daily"}`, "error"},
	"no place for a list": {`{"deltasync":"sweep","searchEvery":"1d"}`, "error"},
	"upkeep":              {`{"deltasync":"upkeep","url":"s3://lake/t","step":"vacuum"}`, "upkeep s3://lake/t"},
	"unknown step":        {`{"deltasync":"upkeep","url":"s3://lake/t","step":"restore"}`, "error"},
	"upkeep of nothing":   {`{"deltasync":"upkeep"}`, "error"},
	"local table":         {`{"deltasync":"sync","url":"/tmp/t"}`, "error"},
	"misspelt field":      {`{"deltasync":"sweep","uri":"s3://lake/db"}`, "error"},
	"unknown task":        {`{"deltasync":"drop","url":"s3://lake/t"}`, "error"},
	"sync of nothing":     {`{"deltasync":"sync"}`, "error"},

	"empty":            {"", "error"},
	"not JSON":         {"hello", "error"},
	"other JSON":       {`{"hello":1}`, "error"},
	"truncated":        {notification("t/" + v7)[:100], "error"},
	"no key":           {notification(""), "error"},
	"no bucket":        {eventtest.Notification("", "t/"+v7), "error"},
	"one bad record":   {strings.Replace(notification("t/"+v7), `[`, `[{"eventSource":"aws:s3"},`, 1), "sync s3://lake/t @7; error"},
	"endless wrapping": {eventtest.SNS(eventtest.SNS(eventtest.SNS(eventtest.SNS(notification("t/" + v7))))), "error"},
}

func TestEachBodyDirectAndQueued(t *testing.T) {
	for name, test := range bodies {
		t.Run(name, func(t *testing.T) {
			direct := event.Parse([]byte(test.body))
			if got := describe(direct.Messages[0]); direct.Queued || got != test.want {
				t.Errorf("direct: got %q, want %q", got, test.want)
			}
			queued := event.Parse(eventtest.Batch(notification("a/"+v7), test.body, notification("b/"+v7)))
			var got []string
			for _, m := range queued.Messages {
				got = append(got, describe(m))
			}
			if diff := cmp.Diff([]string{"sync s3://lake/a @7", test.want, "sync s3://lake/b @7"}, got); !queued.Queued || diff != "" {
				t.Errorf("queued: %s", diff)
			}
		})
	}
}

func TestReceipt(t *testing.T) {
	want := queue.Receipt{Queue: "arn:aws:sqs:eu-west-1:111122223333:q", ID: "id", Handle: "handle", Receives: 4}
	if got := event.Parse(eventtest.SQS(eventtest.Message{Receipt: want})).Messages[0].Receipt; got != want {
		t.Errorf("got %+v", got)
	}
}

// FuzzParse checks that any task is on S3, and is the same task once handed on.
func FuzzParse(f *testing.F) {
	for _, test := range bodies {
		f.Add([]byte(test.body))
	}
	f.Add(eventtest.Batch(bridged("a+b/" + v7)))
	f.Fuzz(func(t *testing.T, payload []byte) {
		batch := event.Parse(payload)
		if !batch.Queued && len(batch.Messages) != 1 {
			t.Fatalf("a direct event has %d messages", len(batch.Messages))
		}
		for _, m := range batch.Messages {
			for _, task := range m.Tasks {
				if (task.Kind == event.Sync || task.URL != "") && !strings.HasPrefix(task.URL, "s3://") {
					t.Errorf("%+v is not on S3", task)
				}
				again := event.Parse([]byte(task.Body())).Messages[0]
				if diff := cmp.Diff([]event.Task{task}, again.Tasks); diff != "" {
					t.Errorf("handed on, it gives %v: %s", again.Err, diff)
				}
			}
		}
	})
}
