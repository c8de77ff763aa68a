package deltalog

import (
	"bytes"
	"sync"
)

const (
	// A batch of whole actions is handed on once it has this many files, or this much text.
	batchFiles = 512
	batchBytes = 256 << 10
	// maxSharedMaps bounds the partitionValues maps that are kept for sharing.
	maxSharedMaps = 50_000
)

// wanted says which file actions to read whole. The zero value is none.
type wanted struct{ adds, removes, cdc, stats bool }

// batch is a run of whole actions from one file of the log.
type batch struct {
	Actions
	// last is set on a JSON file's final batch, which alone has its other actions.
	last bool
}

// batcher hands on file actions in batches, so that no file of the log has to fit in memory.
type batcher struct {
	*batch
	root   string
	shared *sharedMaps
	send   sendFunc[*batch]
	bytes  int
	// scratch is for paths and for the keys of shared.
	scratch []byte
}

func (l *Log) batcher(shared *sharedMaps, send sendFunc[*batch]) *batcher {
	return &batcher{batch: &batch{}, root: l.root, shared: shared, send: send}
}

// locate returns a URI as a string, and its decoded path, which is often the same string.
func (b *batcher) locate(uri []byte) (raw, path string) {
	raw = string(uri)
	b.scratch = appendPath(b.scratch[:0], b.root, uri)
	if bytes.Equal(b.scratch, uri) {
		return raw, raw
	}
	return raw, string(b.scratch)
}

func (b *batcher) add(uri []byte, a *Add) error {
	if err := checkFile(uri, a.DeletionVector); err != nil {
		return err
	}
	a.URI, a.Path = b.locate(uri)
	b.Adds = append(b.Adds, *a)
	return b.grew(len(uri) + len(a.Stats))
}

func (b *batcher) remove(uri []byte, r *Remove) error {
	if err := checkFile(uri, r.DeletionVector); err != nil {
		return err
	}
	r.URI, r.Path = b.locate(uri)
	b.Removes = append(b.Removes, *r)
	return b.grew(len(uri))
}

func (b *batcher) grew(bytes int) error {
	b.bytes += bytes
	if len(b.Adds)+len(b.Removes) < batchFiles && b.bytes < batchBytes {
		return nil
	}
	return b.flush()
}

// flush hands on the file actions so far.
func (b *batcher) flush() error {
	full := &batch{Actions: Actions{Adds: b.Adds, Removes: b.Removes}}
	b.Adds, b.Removes, b.bytes = make([]Add, 0, len(b.Adds)), make([]Remove, 0, len(b.Removes)), 0
	if !b.send(full, nil) {
		return errStopped
	}
	return nil
}

// rawMap is a map as it is read. Its slices are borrowed, and a nil value is null.
type rawMap struct {
	keys, values [][]byte
	present      bool
}

func (m rawMap) pairs() Pairs {
	if !m.present {
		return nil
	}
	pairs := make(Pairs, len(m.keys))
	for i, key := range m.keys {
		pairs[i] = Pair{string(key), string(m.values[i]), m.values[i] == nil}
	}
	return pairs
}

// sharedMaps lets the files of a partition share one copy of its values.
type sharedMaps struct {
	mutex sync.Mutex
	known map[string]Pairs
}

func (b *batcher) share(m rawMap) Pairs {
	if len(m.keys) == 0 {
		return m.pairs()
	}
	id := b.scratch[:0]
	for i, key := range m.keys {
		id = appendPair(id, key, m.values[i])
		if m.values[i] == nil {
			id = append(id, 0)
		} else {
			id = append(id, 1)
		}
	}
	b.scratch = id
	s := b.shared
	s.mutex.Lock()
	defer s.mutex.Unlock()
	pairs, ok := s.known[string(id)]
	if ok {
		return pairs
	}
	if s.known == nil || len(s.known) == maxSharedMaps {
		s.known = map[string]Pairs{}
	}
	pairs = m.pairs()
	s.known[string(id)] = pairs
	return pairs
}

// properties makes a table's configuration of a map.
func properties(pairs Pairs) (configuration map[string]string) {
	for _, pair := range pairs {
		if pair.Null {
			continue
		}
		if configuration == nil {
			configuration = map[string]string{}
		}
		configuration[pair.Key] = pair.Value
	}
	return configuration
}
