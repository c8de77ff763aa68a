package resolve

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/internal/table/entry"
	"github.com/deltasync/deltasync/internal/table/state"
	"github.com/deltasync/deltasync/internal/testkit/memstore"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

const root = "s3://lake/t"

// tableWith stores the states of entries that are spelled as describe does, with "kept" after a name that was chosen.
func tableWith(t *testing.T, entries ...string) Table {
	store := memstore.New()
	for _, text := range entries {
		words := strings.Fields(text)
		database, table, _ := strings.Cut(words[2], ".")
		target := plan.Target{Catalog: plan.Glue, Database: database, Table: table, Format: ddl.Format(words[1])}
		e := entry.Entry{Root: root, Target: target, Main: words[0] == "main", Pinned: words[0] == "pin"}
		s := state.State{Location: root, Target: &target, KeepsName: len(words) > 3}
		if e.Pinned {
			s.Pin = new(int64(1))
		} else {
			s.Leftover = &state.Leftover{Format: "other"} // It counts as published, and needs no log.
		}
		s.Format = s.FormatFor(e)
		body, _ := json.Marshal(s)
		if _, err := store.Put(t.Context(), state.URL(e), body, storage.PutOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	return Table{Store: store, Root: root}
}

func describe(s *state.Stored) string {
	place := "side"
	if s.Entry.Main {
		place = "main"
	} else if s.Entry.Pinned {
		place = "pin"
	}
	if s.Target == nil {
		place = "new " + place
	}
	return fmt.Sprint(place, " ", s.Entry.Target.Format, " ", s.Entry.Name())
}

func ask(intent Intent, format ddl.Format, table string) Query {
	return Query{Intent: intent, Target: plan.Target{Format: format, Table: table}, KeepName: table == ""}
}

func TestResolve(t *testing.T) {
	const live, ice, pin = "main symlink db.t", "side iceberg db.ice", "pin symlink db.old"
	const reformatted = "main iceberg db.t"
	derived := Query{Target: plan.Target{Database: "rule", Table: "t"}, KeepName: true}
	derivedIceberg := derived
	derivedIceberg.Target.Format = ddl.Iceberg
	for name, c := range map[string]struct {
		have []string
		q    Query
		want string
	}{
		"a first sync":                         {nil, ask(Follow, "", ""), "new main symlink default.t"},
		"the live table":                       {[]string{live, ice}, ask(Follow, "", ""), live},
		"a new format stands beside it":        {[]string{live}, ask(Follow, ddl.Native, "n"), "new side native db.n"},
		"so does a pin":                        {[]string{live}, ask(Pin, "", "p"), "new pin symlink db.p"},
		"a name brings its format":             {[]string{live, ice}, ask(Follow, "", "ice"), ice},
		"a format brings its name":             {[]string{live, ice}, ask(Follow, ddl.Iceberg, ""), ice},
		"a second name is a second entry":      {[]string{live, ice}, ask(Follow, ddl.Iceberg, "b"), "new side iceberg db.b"},
		"but not for the live table":           {[]string{live}, ask(Follow, "", "u"), "main symlink db.u"},
		"a pin does not follow":                {[]string{live, pin}, ask(Follow, "", "old"), "main symlink db.old"},
		"a pin is found by name":               {[]string{live, pin}, ask(Inspect, "", "old"), pin},
		"no second table by surprise":          {[]string{ice}, ask(Follow, "", ""), ice},
		"nor by a rule":                        {[]string{ice}, derived, ice},
		"but by name":                          {[]string{ice}, ask(Follow, "", "t"), "new main symlink default.t"},
		"or by format":                         {[]string{ice}, ask(Follow, ddl.Symlink, ""), "new main symlink default.t"},
		"a pin stands in for nothing":          {[]string{pin}, ask(Follow, "", ""), "new main symlink default.t"},
		"a look finds what a sync keeps to":    {[]string{pin, ice}, ask(Inspect, "", ""), ice},
		"nothing is removed as a stand-in":     {[]string{ice}, ask(Remove, "", ""), "new main symlink default.t"},
		"a changed format is kept":             {[]string{reformatted}, ask(Follow, "", ""), reformatted},
		"and found by that format":             {[]string{reformatted}, ask(Follow, ddl.Iceberg, ""), reformatted},
		"the old one is left for the run":      {[]string{reformatted}, ask(Follow, ddl.Symlink, ""), live},
		"symlink beside the live table":        {[]string{live, "side symlink db.s"}, ask(Follow, ddl.Symlink, "s"), "side symlink db.s"},
		"a chosen name outranks a rule":        {[]string{"main symlink db.u kept"}, derived, "main symlink db.u"},
		"in any format":                        {[]string{ice + " kept"}, derivedIceberg, ice},
		"a name that was not chosen does not":  {[]string{ice}, derivedIceberg, "new side iceberg rule.t"},
		"the live table is of no other format": {[]string{live}, ask(Inspect, ddl.Native, "t"), "new side native db.t"},
	} {
		got, err := tableWith(t, c.have...).Resolve(t.Context(), c.q)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if describe(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, describe(got), c.want)
		}
	}
}

func TestAFormatOfTwoEntriesNamesNeither(t *testing.T) {
	table := tableWith(t, "side iceberg db.a", "side iceberg db.b")
	if _, err := table.Resolve(t.Context(), ask(Follow, ddl.Iceberg, "")); !errors.Is(err, state.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestMatch(t *testing.T) {
	plain, native := ask(Follow, "", ""), ask(Follow, ddl.Native, "n")
	for name, c := range map[string]struct {
		have    []string
		queries []Query
		want    string
	}{
		"entries that nobody asks for": {
			[]string{"main symlink db.t", "side iceberg db.ice", "pin symlink db.old"}, []Query{plain},
			"[0: main symlink db.t -1: side iceberg db.ice -1: pin symlink db.old]",
		},
		"a stand-in": {
			[]string{"side native default.n"}, []Query{plain}, "[0: side native default.n]",
		},
		"is not taken from a query that names it": {
			[]string{"side native default.n"}, []Query{plain, native},
			"[1: side native default.n 0: new main symlink default.t]",
		},
		"a format that was changed is followed, whatever is asked": {
			[]string{"main iceberg db.t"}, []Query{ask(Follow, ddl.Symlink, "")},
			"[-1: main iceberg db.t 0: main symlink db.t]",
		},
	} {
		matches, err := tableWith(t, c.have...).Match(t.Context(), c.queries)
		var got []string
		for _, m := range matches {
			got = append(got, fmt.Sprint(m.Query, ": ", describe(m.Stored)))
		}
		if err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, %v; want %s", name, got, err, c.want)
		}
	}
}
