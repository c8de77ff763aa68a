package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/deltasync/deltasync/internal/aws/awsconfig"
	"github.com/deltasync/deltasync/internal/lake/connect"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/eventtest"
)

const (
	often    = 20 * time.Millisecond
	rulesURL = "s3://ops/deltasync.yaml"
)

// bucket is the in-process AWS, with rules that serve s3://lake.
type bucket struct {
	*awstest.Server
	t *testing.T
}

func newBucket(t *testing.T, tables ...string) bucket {
	b := bucket{awstest.New(t), t}
	b.Setenv(t)
	b.S3.CreateBucket("lake", awstest.Bucket{})
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake}"))
	for _, table := range tables {
		b.load(table)
	}
	return b
}

// load makes a table at version 5.
func (b bucket) load(table string) {
	if err := b.S3.Load("s3://lake/"+table, "../../../testdata/orders"); err != nil {
		b.t.Fatal(err)
	}
}

// commit returns its event.
func (b bucket) commit(table string, version int) string {
	key := fmt.Sprintf("%s/_delta_log/%020d.json", table, version)
	b.S3.Put("s3://lake/"+key, []byte(`{"commitInfo":{"operation":"WRITE"}}`+"\n"))
	return eventtest.Notification("lake", key)
}

// hang leaves matching requests unanswered, and returns how many there have been.
func (b bucket) hang(matches func(awstest.Request) bool) (count func() int) {
	b.Intercept(func(ctx context.Context, r awstest.Request) awstest.Fault {
		if matches(r) {
			<-ctx.Done()
		}
		return awstest.Fault{}
	})
	return func() int {
		return len(slices.DeleteFunc(b.Requests(), func(r awstest.Request) bool { return !matches(r) }))
	}
}

// hurry has a stop cancel syncs at once.
func hurry(t *testing.T) {
	usual := windUp
	windUp = 0
	t.Cleanup(func() { windUp = usual })
}

// running is a server with its log.
type running struct {
	bucket
	address string
	stop    func()

	mutex  sync.Mutex
	output bytes.Buffer
}

func (b bucket) serve(o Options) *running {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.t.Fatal(err)
	}
	r := &running{bucket: b, address: listener.Addr().String()}
	o.Listener, o.Connector, o.Log = listener, connect.New(awsconfig.Options{}), slog.New(slog.NewJSONHandler(r, nil))
	o.Getenv = func(name string) string { return map[string]string{"DELTASYNC_CONFIG": rulesURL}[name] }
	ctx, cancel := context.WithCancel(context.Background())
	var ended sync.WaitGroup
	ended.Go(func() { Run(ctx, o) })
	r.stop = func() {
		cancel()
		ended.Wait()
	}
	b.t.Cleanup(func() {
		if r.stop(); b.t.Failed() {
			b.t.Log(r.output.String())
		}
	})
	return r
}

func (r *running) Write(line []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.output.Write(line)
}

// count returns how many lines have all of some fields, each given as name=value.
func (r *running) count(fields ...string) (lines int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for text := range strings.Lines(r.output.String()) {
		var line map[string]json.RawMessage
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			r.t.Fatalf("%v in %s", err, text)
		}
		lacks := func(field string) bool {
			name, value, _ := strings.Cut(field, "=")
			return strings.Trim(string(line[name]), `"`) != value
		}
		if !slices.ContainsFunc(fields, lacks) {
			lines++
		}
	}
	return lines
}

func (b bucket) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("it never came to %s", what)
		}
	}
}

func (r *running) logs(fields ...string) {
	r.t.Helper()
	r.until(fmt.Sprint(fields), func() bool { return r.count(fields...) > 0 })
}

func (r *running) neverLogged(fields ...string) {
	r.t.Helper()
	if r.count(fields...) > 0 {
		r.t.Errorf("it logged %v", fields)
	}
}

// rounds waits until a table has been polled some more times.
func (b bucket) rounds(table string, n int) {
	looks := func() int {
		isOther := func(r awstest.Request) bool { return r.Key != table+"/_delta_log/" }
		return len(slices.DeleteFunc(b.Requests("ListObjectsV2"), isOther))
	}
	before := looks()
	b.until("more rounds", func() bool { return looks() >= before+n })
}

func (r *running) get(path string) string {
	reply, err := http.Get("http://" + r.address + path)
	if err != nil {
		r.t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	body, _ := io.ReadAll(reply.Body)
	return string(body)
}

func (r *running) measures(line string) {
	r.t.Helper()
	r.until(line, func() bool { return strings.Contains(r.get("/metrics"), "\n"+line+"\n") })
}

func TestIdleTableCostsOneListingAndNoLine(t *testing.T) {
	b := newBucket(t, "orders")
	r := b.serve(Options{Every: Intervals{Poll: often}})
	r.logs("outcome=synced", "version=5")
	b.ResetRequests()
	lines := r.count()
	b.rounds("orders", 5)
	for _, request := range b.Requests() {
		if request.URL() != rulesURL && request.Key != "orders/_delta_log/" {
			t.Errorf("an idle round made the request %v", request)
		}
	}
	if r.count() != lines {
		t.Error("an idle round was logged")
	}
	b.commit("orders", 6)
	r.logs("outcome=synced", "version=6")
	r.measures(`deltasync_lag_seconds_count{work="sync"} 1`)
}

func TestPollFollowsTablesThatComeAndGo(t *testing.T) {
	b := newBucket(t)
	r := b.serve(Options{Every: Intervals{Poll: often, Search: often, Sweep: time.Hour}})
	r.logs("msg=sweep", "level=WARN", "tables=0")
	if writes := b.Writes(); len(writes) > 0 {
		t.Errorf("a folder without tables got %v", writes)
	}
	b.load("orders")
	r.logs("outcome=synced", "version=5")
	b.S3.Delete(b.S3.URLs("s3://lake/orders/")...)
	r.until("the table's loss", func() bool { return r.count("msg=search", "tables=0") == 2 })
	b.load("orders")
	b.commit("orders", 6)
	r.logs("outcome=synced", "version=6")
}

func TestTablesStayFollowedWhileTheirFolderCannotBeSearched(t *testing.T) {
	b := newBucket(t, "orders")
	r := b.serve(Options{Every: Intervals{Poll: often, Search: often}})
	r.logs("outcome=synced")
	b.Intercept(func(_ context.Context, request awstest.Request) awstest.Fault {
		if request.Operation == "ListObjectsV2" && request.Key == "" {
			return awstest.Denied(request)
		}
		return awstest.Fault{}
	})
	r.until("two searches", func() bool { return r.count("msg=search", "level=ERROR") > 1 })
	b.commit("orders", 6)
	r.logs("outcome=synced", "version=6")
}

func TestSweepsMendAndCount(t *testing.T) {
	b := newBucket(t, "orders", "future")
	const future = "s3://lake/future/_delta_log/00000000000000000006.json"
	b.S3.Put(future, []byte(`{"protocol":{"minReaderVersion":9,"minWriterVersion":9}}`))
	r := b.serve(Options{Every: Intervals{Sweep: 10 * often, FullSweep: time.Second}})
	r.measures(`deltasync_tables_refused{folder="s3://lake"} 1`)
	r.measures(`deltasync_healthy_tables{folder="s3://lake"} 1`)
	if health := r.get("/healthz"); health != "ok\n" {
		t.Errorf("beside a refused table its health is %q", health)
	}

	manifest := b.S3.URLs("s3://lake/orders/_symlink_format_manifest/")[0]
	b.S3.Delete(manifest, future)
	r.until("a mended manifest", func() bool { return len(b.S3.URLs(manifest)) == 1 })
	r.measures(`deltasync_tables_refused{folder="s3://lake"} 0`)
	r.logs("msg=sweep", "full=true")
}

func TestCommitPassesSlowSyncsAndUpkeep(t *testing.T) {
	b := newBucket(t, "quick")
	hurry(t)
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake, upkeep: [checkpoint]}"))
	r := b.serve(Options{Every: Intervals{Poll: often, Search: 5 * often, Sweep: time.Hour, Upkeep: time.Hour}})
	r.logs("msg=upkeep", "outcome=done")
	r.logs("outcome=synced")

	b.hang(func(r awstest.Request) bool {
		return r.Operation == "GetObject" && strings.Contains(r.Key, "slow") && strings.HasSuffix(r.Key, ".parquet")
	})
	for i := range syncsAtOnce + 2 {
		b.load(fmt.Sprint("slow", i))
	}
	last := fmt.Sprint("slow", syncsAtOnce+1)
	r.until("a sync of the last", func() bool {
		return slices.ContainsFunc(b.Requests("GetObject"), func(r awstest.Request) bool { return r.Key == last+"/_deltasync/state.json" })
	})
	b.commit("quick", 6)
	r.logs("outcome=synced", "version=6")
	r.stop()
	r.neverLogged("level=ERROR")
	r.neverLogged("outcome=refused")
	r.logs("msg=stopped", "level=INFO")
}

func TestUpkeepIsNeitherRepeatedNorLostByARestart(t *testing.T) {
	b := newBucket(t, "orders")
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake, upkeep: [optimize, checkpoint]}"))
	off := b.serve(Options{Every: Intervals{Poll: often}})
	off.logs("msg=upkeep is off")
	off.logs("outcome=synced")
	off.stop()
	off.neverLogged("msg=upkeep")

	daily := Options{Every: Intervals{Upkeep: 24 * time.Hour}}
	reads := b.hang(func(r awstest.Request) bool { return strings.HasPrefix(r.Key, "orders/order_date=") })
	b.ResetRequests()
	cutShort := b.serve(daily)
	b.until("a merge", func() bool { return reads() > 0 })
	cutShort.stop()
	cutShort.logs("step=optimize", "outcome=unfinished")

	b.Intercept(nil)
	one, other := b.serve(daily), b.serve(daily)
	both := func(fields ...string) int { return one.count(fields...) + other.count(fields...) }
	b.until("the upkeep's record", func() bool {
		record, _ := b.S3.Get("s3://lake/orders/_deltasync/upkeep.json")
		return bytes.Contains(record, []byte(`"last"`))
	})
	one.stop()
	other.stop()
	if both("msg=upkeep") != 2 || both("msg=upkeep", "outcome=done") != 2 {
		t.Errorf("two processes made %d steps", both("msg=upkeep"))
	}

	b.ResetRequests()
	again := b.serve(Options{Every: Intervals{Poll: often, Upkeep: 24 * time.Hour}})
	b.rounds("orders", 8)
	again.stop()
	again.neverLogged("msg=upkeep")
}

func TestBrokenRulesStopUpkeepButNotSyncs(t *testing.T) {
	const upkeepEvery = 20 * often
	b := newBucket(t, "orders")
	r := b.serve(Options{Every: Intervals{Poll: often, Upkeep: upkeepEvery}})
	r.logs("outcome=synced")
	const rules = "rules: {match: s3://lake, upkeep: [checkpoint]}"
	b.S3.Put(rulesURL, []byte(rules))
	r.logs("msg=upkeep", "outcome=done")

	b.S3.Put(rulesURL, []byte(rules+"}"))
	r.logs("msg=bad configuration")
	b.rounds("orders", 3)
	b.commit("orders", 6)
	r.logs("outcome=synced", "version=6")
	b.rounds("orders", int(2*upkeepEvery/often))
	r.neverLogged("msg=upkeep", "version=6")
	// A step that had begun may have met the mistake too.
	if lines := r.count("msg=bad configuration"); lines > 2 {
		t.Errorf("the mistake was logged %d times", lines)
	}

	b.S3.Put(rulesURL, []byte(rules))
	r.logs("msg=upkeep", "version=6", "outcome=done")
}

func TestQueueIsReadAsLambdaWould(t *testing.T) {
	b := newBucket(t)
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake, upkeep: [checkpoint]}"))
	r := b.serve(Options{Folders: []string{"s3://lake/a"}, Queue: b.SQS.CreateQueue("q")})
	r.logs("msg=search")
	b.load("a/orders")
	b.load("b/orders")
	for _, body := range []string{
		b.commit("a/orders", 6), eventtest.SNS(b.commit("a/orders", 7)), b.commit("b/orders", 6), eventtest.TestEvent,
		`{"deltasync":"sweep","url":"s3://lake/a"}`,
		"nonsense", `{"deltasync":"sync","url":"/etc"}`, `{"deltasync":"upkeep","url":"s3://lake/a/orders"}`,
	} {
		b.SQS.Send("q", body)
	}
	r.logs("msg=sweep", "tables=1")
	r.until("three messages that back off", func() bool {
		left := b.SQS.Messages("q")
		return len(left) == 3 && !slices.ContainsFunc(left, func(m awstest.Message) bool { return m.Hidden > 20*time.Second })
	})
	r.logs("outcome=synced", "location=s3://lake/a/orders", "version=7")
	r.logs("msg=skipped", "location=s3://lake/b/orders")
	r.neverLogged("msg=sync", "location=s3://lake/b/orders")
	r.neverLogged("msg=upkeep")
	r.measures(`deltasync_failures_total{work="sync"} 3`)
}

func TestQueueTakesUpkeepOnceThatIsOn(t *testing.T) {
	b := newBucket(t)
	b.S3.Put(rulesURL, []byte("rules: {match: s3://lake, upkeep: [optimize, checkpoint]}"))
	r := b.serve(Options{Queue: b.SQS.CreateQueue("q"), Every: Intervals{Upkeep: time.Hour}})
	r.logs("msg=search")
	b.load("orders")
	b.SQS.Send("q", `{"deltasync":"upkeep","url":"s3://lake/orders"}`)
	r.logs("step=checkpoint", "outcome=done")
	b.SQS.Send("q", `{"deltasync":"copy-share","url":"s3://lake/orders"}`)
	b.SQS.Send("q", `{"deltasync":"optimize-share","url":"s3://lake/orders"}`)
	r.until("two shares", func() bool { return r.count("msg=share", "outcome=unchanged") == 2 })
	r.measures(`deltasync_files_compacted_total{work="upkeep"} 2`)
	r.until("an empty queue", func() bool { return len(b.SQS.Messages("q")) == 0 })
}

func TestStopGivesBackLeasesAndMessages(t *testing.T) {
	b := newBucket(t, "orders")
	hurry(t)
	creates := b.hang(func(r awstest.Request) bool { return r.Operation == "CreateTable" })
	r := b.serve(Options{Queue: b.SQS.CreateQueue("q")})
	b.SQS.Send("q", b.commit("orders", 6))
	r.until("a sync that holds its lease", func() bool { return creates() > 0 })
	r.stop()
	r.logs("msg=sync", "outcome=unfinished")
	r.neverLogged("level=ERROR")
	if left := b.SQS.Messages("q"); len(left) != 1 || left[0].Hidden >= visibility {
		t.Errorf("the queue has %+v", left)
	}
	if state, _ := b.S3.Get("s3://lake/orders/_deltasync/state.json"); len(state) == 0 || bytes.Contains(state, []byte(`"lease"`)) {
		t.Errorf("the state is %s", state)
	}
}

func TestStopLetsAShortSyncEnd(t *testing.T) {
	b := newBucket(t, "orders")
	held, resume := make(chan struct{}), make(chan struct{})
	b.Intercept(func(_ context.Context, r awstest.Request) awstest.Fault {
		if r.Operation == "CreateDatabase" {
			close(held)
			<-resume
		}
		return awstest.Fault{}
	})
	r := b.serve(Options{Every: Intervals{Poll: often}})
	<-held
	go r.stop()
	r.logs("msg=stopping")
	close(resume)
	r.logs("outcome=synced")
	r.logs("msg=stopped")
}
