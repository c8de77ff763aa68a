package plain_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

var named = deltalog.File{Path: "day=1/a.parquet", DeletionVector: &deltalog.DeletionVector{
	StorageType: "u", PathOrInlineDv: "ab", Offset: new(int32(1)), Cardinality: 2,
}}

func byName(maxID int, columns ...deltalog.Field) *plain.Copier {
	return newCopier(nil, deltalog.MappingName, maxID, columns...)
}

func unmapped(columns ...deltalog.Field) *plain.Copier {
	return newCopier(nil, deltalog.MappingNone, 0, columns...)
}

// Names are stored state: a change here has every user's copies made again.
func TestNamesAreStable(t *testing.T) {
	for want, c := range map[string]*plain.Copier{
		"2746fa77951e2efe245c5fd30fe63447-0-d6b5915c46057bcb005f46f6.parquet": unmapped(field("a", long)),
		"2746fa77951e2efe245c5fd30fe63447-0-a8fe628e66fcbf2bf34b7b0f.parquet": unmapped(field("a", arrayOf(decimal(12, 2, integer)))),
		"2746fa77951e2efe245c5fd30fe63447-3-d35b38c5b875f5fa81b132f4.parquet": byName(3, mapped("s", "col-1", 1, structOf(mapped("x", "col-2", 2, long)))),
	} {
		if got := c.Name(named); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := byName(math.MaxInt32).Name(named); len(got) != plain.MaxNameBytes {
		t.Errorf("%s is not %d bytes long", got, plain.MaxNameBytes)
	}
}

func TestKeyFollowsTableFileAndVector(t *testing.T) {
	c, otherVector, sized := unmapped(), *named.DeletionVector, named
	otherVector.Offset, sized.Size = new(int32(40)), 7
	keys := map[string]bool{
		c.Key(named):                           true,
		c.Key(deltalog.File{Path: named.Path}): true,
		c.Key(deltalog.File{Path: named.Path, DeletionVector: &otherVector}):  true,
		c.Key(deltalog.File{Path: "b", DeletionVector: named.DeletionVector}): true,
		plain.New(nil, root, deltalog.Head{}, deltalog.Schema{}).Key(named):   true,
	}
	if len(keys) != 5 || c.Key(sized) != c.Key(named) {
		t.Errorf("got %v, and %s with a size", keys, c.Key(sized))
	}
}

func TestCopyStaysCurrentUntilItWouldDiffer(t *testing.T) {
	a, x, y := mapped("a", "col-1", 1, integer), mapped("x", "col-3", 3, long), mapped("y", "col-4", 4, long)
	s := func(fields ...deltalog.Field) deltalog.Field {
		return mapped("s", "col-2", 2, arrayOf(structOf(fields...)))
	}
	base, added, commented := byName(4, a, s(x, y)), mapped("n", "col-5", 5, long), a
	commented.Comment, commented.Nullable = "a comment", true
	wide := field("a", typ(deltalog.Long, integer))
	for name, c := range map[string]struct {
		before, after *plain.Copier
		current       bool
	}{
		"column added":            {base, byName(5, a, s(x, y), added), true},
		"field added":             {base, byName(5, a, s(x, added, y)), true},
		"added, then dropped":     {base, byName(5, a, s(x, y)), true},
		"order and comment":       {base, byName(4, s(y, x), commented), true},
		"column renamed":          {base, byName(4, mapped("b", "col-1", 1, integer), s(x, y)), false},
		"names swapped":           {base, byName(4, a, s(mapped("y", "col-3", 3, long), mapped("x", "col-4", 4, long))), false},
		"field dropped":           {base, byName(4, a, s(x)), false},
		"dropped field restored":  {byName(4, a, s(x)), base, false},
		"restored, no highest id": {byName(0, a, s(x)), byName(0, a, s(x, y)), false},
		"widened":                 {base, byName(4, mapped("a", "col-1", 1, typ(deltalog.Long, integer)), s(x, y)), false},
		"other mode":              {base, newCopier(nil, deltalog.MappingID, 4, a, s(x, y)), false},
		"mapping turned on":       {unmapped(field("a", long)), byName(1, mapped("a", "a", 1, long)), false},
		"mapping turned off":      {base, unmapped(a), false},
		"unmapped, column added":  {unmapped(wide), unmapped(field("b", long), wide), true},
		"unmapped, widened":       {unmapped(field("a", integer)), unmapped(wide), false},
		"unmapped, widened again": {unmapped(wide), unmapped(field("a", decimal(20, 0, integer, long))), false},
	} {
		if key, current := c.after.ParseName(c.before.Name(named)); key != c.after.Key(named) || current != c.current {
			t.Errorf("%s: got key %q, current %v", name, key, current)
		}
	}
}

func TestParseNameLeavesOtherFilesAlone(t *testing.T) {
	c := unmapped()
	good := c.Name(named)
	for _, name := range []string{"", "state.json", good[1:], good + ".tmp", "x/" + good, strings.Replace(good, "-0-", "-x-", 1), good[:5] + "G" + good[6:]} {
		if key, current := c.ParseName(name); key != "" || current {
			t.Errorf("%q: got %q, %v", name, key, current)
		}
	}
}

func TestANameStandsForOneContent(t *testing.T) {
	s := newTable(t, writeColumn(t, parquet.Int(32), valuesOf[int32](7, 8, 9)), 1)
	contents := map[string][]byte{}
	for _, reader := range readers {
		for _, declared := range []deltalog.Type{
			integer, long, typ(deltalog.Long, integer), typ(deltalog.Double), typ(deltalog.Double, integer),
			decimal(9, 0), decimal(12, 2), decimal(12, 3), decimal(12, 2, integer), typ(deltalog.Date),
		} {
			for _, mapping := range []deltalog.ColumnMapping{deltalog.MappingNone, deltalog.MappingName} {
				copier := copierFor(reader, s, mapping, 1, mapped("c", "c", 1, declared))
				verdict, err := copier.JudgeFooter(t.Context(), s.file)
				check(t, err)
				check(t, copier.Copy(t.Context(), s.file, copyURL))
				content, _, err := storage.ReadAll(t.Context(), s, copyURL)
				check(t, err)
				for name, other := range contents {
					key, current := copier.For(verdict).ParseName(name)
					if key == copier.Key(s.file) && current && !bytes.Equal(other, content) {
						t.Errorf("%s passes for the copy under %s, mapping %s", name, declared, mapping)
					}
				}
				contents[copier.For(verdict).Name(s.file)] = content
			}
		}
	}
}
