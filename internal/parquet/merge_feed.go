package parquet

import "slices"

// noLevel stands for a null that the merged schema does not allow.
const noLevel = -1

// feed says where one column of a merged file gets its entries in a source.
type feed struct {
	// source is nil where the file lacks the whole top-level field.
	source  *field
	convert Converter
	// constant, if set, takes the place of null where there is no source.
	constant []byte
	// sequence, if set, takes the place of every null.
	sequence *Sequence
	// blank, if set, says that the column is null within the struct at these levels.
	// The source then only tells where that struct is present.
	blank *Levels
	// levels maps the source's definition levels to the column's.
	levels []int32
}

// feedsOf returns a feed for each leaf of the schema.
func feedsOf(s Source) ([]feed, error) {
	f := feeder{holders: s.Holders}
	for _, child := range s.Schema.Children {
		if s.Holders[child] == nil {
			child.eachLeaf(func(*Node) { f.feeds = append(f.feeds, feed{constant: s.Constants[child]}) })
		} else if err := f.add(child, []int32{0}, 0); err != nil {
			return nil, err
		}
		if sequence, ok := s.Sequences[child]; ok {
			f.feeds[len(f.feeds)-1].sequence = &sequence
		}
	}
	return f.feeds, nil
}

type feeder struct {
	holders map[*Node]*Node
	feeds   []feed
}

// add takes the levels of n's parent, and the merged level at which that is present.
func (f *feeder) add(n *Node, levels []int32, present int32) error {
	holder := f.holders[n]
	levels = slices.Clone(levels)
	if n.Optional {
		present++
	}
	last := len(levels) - 1
	switch {
	case !holder.Optional:
		levels[last] = present
	case n.Optional:
		levels = append(levels, present)
	default:
		levels = append(levels[:last], noLevel, present)
	}

	switch n.Shape {
	case Leaf:
		f.feeds = append(f.feeds, feed{source: holder.source, convert: holder.Convert, levels: levels})
		return nil
	case List, Map:
		present++
		levels = append(levels, present)
	}
	for _, child := range n.Children {
		var err error
		if f.holders[child] != nil {
			err = f.add(child, levels, present)
		} else {
			err = f.addNulls(child, holder, levels)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addNulls feeds a field that the stored struct lacks.
func (f *feeder) addNulls(n, parent *Node, levels []int32) error {
	guide := parent.guide()
	if guide == nil || parent.Shape != Struct || !n.Optional {
		return Unsupported("its field %q has no %q", parent.Name, n.Name)
	}
	n.eachLeaf(func(*Node) { f.feeds = append(f.feeds, feed{source: guide, blank: &parent.levels, levels: levels}) })
	return nil
}

// relevel gives a batch the column's definition levels.
func (f *feed) relevel(b *batch) error {
	if len(f.levels) == 1 {
		b.definition = resize(b.definition, b.entries)
		fill(b.definition, f.levels[0])
		return nil
	}
	if f.keepsLevels() {
		return nil
	}
	var all int32
	for i, level := range b.definition {
		b.definition[i] = f.levels[level]
		all |= f.levels[level]
	}
	if all == noLevel {
		return Unsupported("it has a null where none is allowed")
	}
	return nil
}

func (f *feed) keepsLevels() bool {
	for level, merged := range f.levels {
		if merged != int32(level) {
			return false
		}
	}
	return true
}
