package commit_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/testkit/awstest"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
	"github.com/deltasync/deltasync/internal/testkit/hookstore"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/internal/upkeep/commit"
	"github.com/deltasync/deltasync/internal/upkeep/features"
	"github.com/deltasync/deltasync/storage"
)

const root = "s3://lake/t"

var (
	plain    = deltatest.Definition{Columns: deltatest.Columns("id long")}
	errLost  = errors.New("the connection broke")
	byAnyone = commit.Options{
		WritersStopped: true,
		Resolve:        func(*deltalog.Actions, *commit.Change) error { return nil },
	}
)

func open(t *testing.T, store storage.Store, root string) *upkeep.Table {
	t.Helper()
	table, err := upkeep.Open(t.Context(), store, root, features.Restore, pace.New(nil))
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func adding(path string) *commit.Change {
	return &commit.Change{Operation: "OURS", Adds: []deltalog.Add{{URI: path}}}
}

// wantHistory compares the operations from version 1 on.
func wantHistory(t *testing.T, store storage.Store, root string, want ...string) {
	t.Helper()
	commits, err := deltalog.New(store, root).ReadInfos(t.Context(), 1, deltalog.Latest)
	var got []string
	for _, c := range commits {
		got = append(got, c.Info.Operation)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the history is %v, %v; want %v", got, err, want)
	}
}

func TestACommitReadsBackWhole(t *testing.T) {
	store := memstore.New()
	deltatest.Create(t, store, root, plain)
	table := open(t, store, root)
	add := deltalog.Add{
		File: deltalog.File{Path: "a b<", Size: 3, Rows: 5, DeletionVector: &deltalog.DeletionVector{
			StorageType: "u", PathOrInlineDv: "01234567890123456789", Offset: new(int32(1)),
			SizeInBytes: 34, Cardinality: 2,
		}},
		URI: "a%20b%3C", PartitionValues: deltalog.Pairs{{Key: "p", Null: true}}, ModificationTime: 4, DataChange: true,
		Stats: `{"numRecords":5}`, Tags: deltalog.Pairs{{Key: "t", Value: "é\n"}},
		BaseRowID: new(int64(0)), DefaultRowCommitVersion: new(int64(1)), ClusteringProvider: "liquid",
	}
	metadata := table.State.MetadataAction
	metadata.Name, metadata.CreatedTime, metadata.Configuration = "n", new(int64(7)), map[string]string{"k": "v"}
	change := &commit.Change{
		Operation: "OURS", Metadata: &metadata, Domains: []deltalog.Domain{{Name: "d", Configuration: "{}"}},
		Adds: []deltalog.Add{add}, Removes: []deltalog.Remove{add.Removal(time.UnixMilli(9), true)},
	}
	if version, err := commit.Write(t.Context(), table, change, commit.Options{}); version != 1 || err != nil {
		t.Fatal(version, err)
	}
	c, err := table.Log.ReadCommit(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	got := &commit.Change{
		Operation: c.Info.Operation, Metadata: c.Metadata, Domains: c.Domains, Adds: c.Adds, Removes: c.Removes,
	}
	if diff := cmp.Diff(change, got); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(c.Info.JSON, `"readVersion":0,"isolationLevel":"Serializable","isBlindAppend":false`) {
		t.Error(c.Info.JSON)
	}
}

func TestWhateverBecomesOfThePut(t *testing.T) {
	// A fate is that of the nth try. It may send that, let a rival commit, or leave it on its way.
	type try struct {
		n           int
		send, rival func() error
		delay       func()
	}
	conflict := fmt.Errorf("409: %w", storage.ErrConflict)
	first := func(fate func(try) error) func(try) error {
		return func(t try) error {
			if t.n == 0 {
				return fate(t)
			}
			return t.send()
		}
	}
	for name, c := range map[string]struct {
		fate    func(try) error
		want    error
		history []string
	}{
		"the reply is lost": {
			first(func(t try) error { return errors.Join(t.send(), errLost) }), nil, []string{"OURS"},
		},
		"the retry meets the first try": {
			first(func(t try) error { return errors.Join(t.send(), t.send()) }), nil, []string{"OURS"},
		},
		"the request is lost":     {first(func(try) error { return errLost }), nil, []string{"OURS"}},
		"a rival's try fails too": {first(func(try) error { return conflict }), nil, []string{"OURS"}},
		"it lands after we have looked": {
			first(func(t try) error { t.delay(); return errLost }), nil, []string{"OURS"},
		},
		"a rival is first": {
			first(func(t try) error { return errors.Join(t.rival(), t.send()) }), nil, []string{"WRITE", "OURS"},
		},
		"a rival is first, and ours is still on its way": {
			first(func(t try) error { t.delay(); return errors.Join(t.rival(), errLost) }),
			nil, []string{"WRITE", "OURS"},
		},
		"rivals are always first": {
			func(t try) error { return errors.Join(t.rival(), t.send()) },
			commit.ErrConflict, slices.Repeat([]string{"WRITE"}, 25),
		},
		"every request is lost": {func(try) error { return errLost }, commit.ErrUnsure, nil},
		"it is denied":          {func(try) error { return fs.ErrPermission }, fs.ErrPermission, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := memstore.New()
				rival := deltatest.Create(t, store, root, plain)
				tries, delayed := 0, func() error { return nil }
				hooked := hookstore.Store{Store: store, Hook: func(r hookstore.Request, send func() error) error {
					if !r.Writes() {
						return send()
					}
					_ = delayed()
					tries++
					rivalCommits := func() error { rival.Commit(); return nil }
					return c.fate(try{tries - 1, send, rivalCommits, func() { delayed = send }})
				}}
				version, err := commit.Write(t.Context(), open(t, hooked, root), adding("a"), byAnyone)
				if !errors.Is(err, c.want) || errors.Is(err, commit.ErrUnsure) != (c.want == commit.ErrUnsure) {
					t.Errorf("got %v, want %v", err, c.want)
				}
				if err == nil && version != int64(len(c.history)) {
					t.Errorf("it says version %d", version)
				}
				wantHistory(t, store, root, c.history...)
			})
		})
	}
}

func TestACommitThatCannotBeLookedAtIsUnsure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, down := memstore.New(), false
		deltatest.Create(t, store, root, plain)
		hooked := hookstore.Store{Store: store, Hook: func(r hookstore.Request, send func() error) error {
			if down {
				return errLost
			}
			down = r.Writes()
			if err := send(); !down {
				return err
			}
			return errLost
		}}
		_, err := commit.Write(t.Context(), open(t, hooked, root), adding("a"), byAnyone)
		if !errors.Is(err, commit.ErrUnsure) || !strings.Contains(err.Error(), "00000000000000000001.json") {
			t.Errorf("got %v", err)
		}
		wantHistory(t, store, root, "OURS")
	})
}

func TestAnInterruptedCallerStillLearnsOfItsCommit(t *testing.T) {
	store := memstore.New()
	deltatest.Create(t, store, root, plain)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hooked := hookstore.Store{Store: store, Hook: func(r hookstore.Request, send func() error) error {
		if err := send(); !r.Writes() {
			return err
		}
		interrupt()
		return ctx.Err()
	}}
	if version, err := commit.Write(ctx, open(t, hooked, root), adding("a"), byAnyone); version != 1 || err != nil {
		t.Errorf("got %d, %v", version, err)
	}
}

func TestFaultsOfS3ThroughTheSDK(t *testing.T) {
	for name, fault := range map[string]awstest.Fault{
		"no reply, then 412": {Drop: true, After: true},
		"500, then 412":      {Code: "InternalError", Status: 500, After: true},
		"409":                {Code: "ConditionalRequestConflict", Status: 409},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			aws := awstest.New(t)
			aws.S3.CreateBucket("lake", awstest.Bucket{})
			deltatest.Create(t, aws.S3.Store(), root, plain)
			table := open(t, storage.NewS3(aws.Config(), storage.S3Options{}), root)
			aws.Intercept(awstest.First(1, fault, "PutObject"))
			if version, err := commit.Write(t.Context(), table, adding("a"), byAnyone); version != 1 || err != nil {
				t.Errorf("got %d, %v", version, err)
			}
			wantHistory(t, aws.S3.Store(), root, "OURS")
		})
	}
}

func TestWhatStandsInTheWay(t *testing.T) {
	objects := commit.Options{WritersStopped: true, Resolve: func(*deltalog.Actions, *commit.Change) error {
		return commit.ErrConflict
	}}
	for name, c := range map[string]struct {
		meanwhile func(*deltatest.Table, storage.Store)
		options   commit.Options
	}{
		"any commit, without a resolver": {
			func(d *deltatest.Table, _ storage.Store) { d.Commit() }, commit.Options{WritersStopped: true},
		},
		"what the resolver objects to": {func(d *deltatest.Table, _ storage.Store) { d.Commit() }, objects},
		"new metadata": {
			func(d *deltatest.Table, _ storage.Store) { d.Commit(deltatest.Redefine(plain)) }, byAnyone,
		},
		"a clean-up that frees our version": {func(d *deltatest.Table, _ storage.Store) {
			d.Commit()
			d.Commit()
			d.Checkpoint(deltatest.Classic)
			d.CleanUp(2)
		}, byAnyone},
		"the table's deletion": {func(d *deltatest.Table, _ storage.Store) { d.Destroy() }, byAnyone},
		"another table in its place": {func(d *deltatest.Table, store storage.Store) {
			d.Destroy()
			deltatest.Create(t, store, root, deltatest.Definition{ID: "other", Columns: plain.Columns})
		}, byAnyone},
	} {
		store := memstore.New()
		theirs := deltatest.Create(t, store, root, plain)
		table := open(t, hookstore.Store{Store: store, Hook: func(r hookstore.Request, send func() error) error {
			if r.Writes() {
				t.Errorf("%s: %s", name, r)
			}
			return send()
		}}, root)
		c.meanwhile(theirs, store)
		if _, err := commit.Write(t.Context(), table, adding("a"), c.options); !errors.Is(err, commit.ErrConflict) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestTheResolverSeesEachCommitOnceAndMayEdit(t *testing.T) {
	store := memstore.New()
	theirs := deltatest.Create(t, store, root, plain)
	table := open(t, store, root)
	theirs.Commit()
	theirs.Commit()
	o := commit.Options{WritersStopped: true, Resolve: func(c *deltalog.Actions, ours *commit.Change) error {
		ours.Operation += fmt.Sprint(c.Version)
		if c.Version == 2 {
			theirs.Commit()
		}
		return nil
	}}
	if _, err := commit.Write(t.Context(), table, adding("a"), o); err != nil {
		t.Fatal(err)
	}
	wantHistory(t, store, root, "WRITE", "WRITE", "WRITE", "OURS123")
}

func TestInCommitTimestampsRise(t *testing.T) {
	timed := plain
	timed.Configuration = map[string]string{"delta.enableInCommitTimestamps": "true"}
	protocol := `{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["inCommitTimestamp"]}}`
	at := func(ms int64) deltatest.Action {
		return deltatest.Raw(fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d}}`, ms))
	}
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().UnixMilli()
		for previous, want := range map[int64]int64{now - 5000: now, now + 5000: now + 5001} {
			store := memstore.New()
			theirs := deltatest.Create(t, store, root, timed)
			theirs.Commit(at(1), deltatest.Raw(protocol))
			table := open(t, store, root)
			theirs.Commit(at(previous))
			if _, err := commit.Write(t.Context(), table, adding("a"), byAnyone); err != nil {
				t.Fatal(err)
			}
			got := string(theirs.Get(theirs.CommitURL(3)))
			if !strings.HasPrefix(got, fmt.Sprintf(`{"commitInfo":{"inCommitTimestamp":%d,`, want)) {
				t.Errorf("after %d came %s", previous, got)
			}
		}
	})
}

// durableOnly is a local disk that takes no commit that could be lost or could replace another.
type durableOnly struct{ storage.Local }

func (d durableOnly) Put(ctx context.Context, url string, body []byte, o storage.PutOptions) (string, error) {
	if !o.Durable || !o.IfAbsent {
		return "", fs.ErrPermission
	}
	return d.Local.Put(ctx, url, body, o)
}

func TestRacingCommitsOnALocalDisk(t *testing.T) {
	const writers = 8
	root, err := storage.ParseURL(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	deltatest.Create(t, storage.Local{}, root, plain)
	table := open(t, durableOnly{}, root)
	versions := make([]int64, writers)
	var racing sync.WaitGroup
	for i := range writers {
		racing.Go(func() {
			var err error
			versions[i], err = commit.Write(t.Context(), table, adding(fmt.Sprint(i)), byAnyone)
			if err != nil {
				t.Error(err)
			}
		})
	}
	racing.Wait()
	for i, version := range versions {
		c, err := table.Log.ReadCommit(t.Context(), version)
		if err != nil || len(c.Adds) != 1 || c.Adds[0].Path != fmt.Sprint(i) {
			t.Errorf("writer %d was told version %d, which is %+v, %v", i, version, c, err)
		}
	}
	wantHistory(t, storage.Local{}, root, slices.Repeat([]string{"OURS"}, writers)...)
}
