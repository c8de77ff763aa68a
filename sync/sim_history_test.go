package sync_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/internal/testkit/deltatest"
)

// edition is what should be published of one version of one of the tables that
// have stood at the path.
type edition struct {
	tableID string
	version int64
	// manifests holds the content of each manifest, by URL.
	manifests map[string]string
	// rows holds how many rows of each data file are not deleted, by URL.
	rows map[string]int64
}

// writer makes a random history.
type writer struct {
	*world
	dice  *rand.Rand
	table *deltatest.Table
	names int
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func (w *writer) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *writer) keys() []string {
	return pick(w.dice, []string{"p"}, []string{"p"}, []string{"q"}, []string{"p", "q"}, nil)
}

func (w *writer) create() {
	d := withFeatures(byP("q string"), "deletionVectors")
	d.ID, d.PartitionBy = w.name("table"), w.keys()
	w.table = deltatest.Create(w.t, w.store, root, d)
	w.remember()
}

func (w *writer) newFile(keys []string) deltatest.File {
	f := deltatest.File{Path: w.name("file"), Values: map[string]string{}}
	for _, key := range keys {
		f.Values[key] = pick(w.dice, "a", "b", "")
	}
	return written(w.table, f)
}

func (w *writer) commit(actions ...deltatest.Action) {
	w.dice.Shuffle(len(actions), func(i, j int) { actions[i], actions[j] = actions[j], actions[i] })
	w.table.Commit(actions...)
	w.remember()
}

func removeAll(files []deltatest.File) (actions []deltatest.Action) {
	for _, f := range files {
		actions = append(actions, deltatest.Remove(f))
	}
	return actions
}

// step does one thing that writers do.
func (w *writer) step() {
	d, live := w.table.Definition(w.table.Version()), w.table.Live(w.table.Version())
	choice := w.dice.IntN(24)
	if len(live) == 0 || choice < 8 {
		w.commit(deltatest.Add(w.newFile(d.PartitionBy)), deltatest.Add(w.newFile(d.PartitionBy)))
		return
	}
	f := pick(w.dice, live...)
	partition := slices.DeleteFunc(slices.Clone(live), func(other deltatest.File) bool { return fmt.Sprint(other.Values) != fmt.Sprint(f.Values) })
	switch choice {
	case 8, 9:
		w.commit(deltatest.Remove(f))
	case 10:
		w.commit(deltatest.BareRemove(f))
	case 11, 12:
		w.commit(removeAll(partition)...)
	case 13, 14:
		compacted := w.newFile(nil)
		compacted.Values = f.Values
		w.commit(append(removeAll(partition), deltatest.Add(compacted))...)
	case 15:
		w.commit(deltatest.Add(f))
	case 16, 17, 18: // More rows are deleted, or a restore brings them back.
		changed := deleteRows(w.table, f, 1+w.dice.Int64N(3))
		if changed.Vector.ID() == f.Vector.ID() {
			changed.Vector = nil
		}
		w.commit(deltatest.Remove(f), deltatest.Add(changed))
	case 19:
		d.Columns = slices.Insert(d.Columns, w.dice.IntN(len(d.Columns)), deltatest.Column{Name: w.name("column"), Type: "string", Comment: "new"})
		w.commit(deltatest.Redefine(d))
	case 20:
		d.PartitionBy = w.keys()
		w.commit(append(removeAll(live), deltatest.Redefine(d), deltatest.Add(w.newFile(d.PartitionBy)))...)
	case 21, 22:
		w.table.Checkpoint(pick(w.dice, deltatest.Layouts...))
		w.table.CleanUp(w.table.Version())
	case 23:
		w.table.Destroy()
		w.create()
	}
}

// purge rewrites the files that have vectors.
func (w *writer) purge() {
	var actions []deltatest.Action
	for _, f := range w.table.Live(w.table.Version()) {
		if f.Vector != nil {
			actions = append(actions, deltatest.Remove(f), deltatest.Add(written(w.table, deltatest.File{Path: w.name("file"), Values: f.Values})))
		}
	}
	w.commit(actions...)
}

// remember notes from the model what the newest version should look like.
func (w *writer) remember() {
	version := w.table.Version()
	d := w.table.Definition(version)
	copier := plain.New(w.store, root, deltalog.Head{Metadata: deltalog.Metadata{ID: d.ID}}, deltalog.Schema{Mapping: deltalog.MappingNone})
	lines := map[string][]string{}
	if len(d.PartitionBy) == 0 {
		lines[manifests+"manifest"] = nil
	}
	rows := map[string]int64{}
	for _, f := range w.table.Live(version) {
		rows[root+"/"+f.Path] = f.Rows
		folder := ""
		for _, key := range d.PartitionBy {
			folder += key + "=" + map[string]string{"a": "a", "b": "b", "": null}[f.Values[key]] + "/"
		}
		if f.Vector != nil {
			rows[root+"/"+f.Path] -= f.Vector.Cardinality
			f.Path = "_deltasync/copies/" + folder + copier.Name(deltalog.File{Path: f.Path, DeletionVector: f.Vector})
		}
		lines[manifests+folder+"manifest"] = append(lines[manifests+folder+"manifest"], root+"/"+f.Path+"\n")
	}
	e := edition{tableID: d.ID, version: version, manifests: map[string]string{}, rows: rows}
	for url, list := range lines {
		slices.Sort(list)
		e.manifests[url] = strings.Join(list, "")
	}
	w.editions = append(w.editions, e)
}
