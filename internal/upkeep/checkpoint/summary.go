package checkpoint

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"

	"github.com/deltasync/deltasync/deltalog"
)

var seed = maphash.MakeSeed()

// summary stands for the actions of a checkpoint, in whatever order.
type summary struct {
	settings
	txns                      []deltalog.Txn
	others, files, tombstones int64
	// sum adds up the hashes of the actions.
	sum uint64
	// action is the fields of the one that is being added.
	action []byte
}

// newSummary starts with all but the files.
func newSummary(state *deltalog.State, settings settings) *summary {
	s := &summary{settings: settings}
	p, m := state.Protocol, state.MetadataAction
	s.text(fmt.Sprintf("%d %d %q %q", p.MinReaderVersion, p.MinWriterVersion, p.ReaderFeatures, p.WriterFeatures))
	s.end(&s.others)
	s.text(fmt.Sprintf("%q", m.Metadata))
	s.pairs(m.Options)
	s.optional(m.CreatedTime)
	s.end(&s.others)
	for _, txn := range state.Txns {
		if s.keepsTxn(txn) {
			s.txns = append(s.txns, txn)
			s.text(txn.AppID)
			s.number(txn.Version)
			s.optional(txn.LastUpdated)
			s.end(&s.others)
		}
	}
	for _, domain := range state.Domains {
		s.text(domain.Name)
		s.text(domain.Configuration)
		s.end(&s.others)
	}
	if s.v2 {
		s.others++
	}
	return s
}

// summarize reads a version through.
func summarize(ctx context.Context, state *deltalog.State, settings settings) (*summary, error) {
	s := newSummary(state, settings)
	return s, state.Replay(ctx, deltalog.Visitor{
		Add:    func(a *deltalog.Add) error { s.add(a); return nil },
		Remove: func(r *deltalog.Remove) error { s.remove(r); return nil },
	})
}

func (s *summary) actions() int64 { return s.others + s.files + s.tombstones }

func (s *summary) add(a *deltalog.Add) {
	s.text(a.URI)
	s.file(a.File, a.PartitionValues, a.BaseRowID, a.DefaultRowCommitVersion)
	s.number(a.ModificationTime)
	s.pairs(a.Tags)
	s.text(a.ClusteringProvider)
	if s.statsAsJSON || s.statsAsStruct {
		s.number(a.Rows)
	}
	// Through a struct, statistics change their spelling.
	if s.statsAsJSON {
		s.text(a.Stats)
	}
	s.end(&s.files)
}

func (s *summary) remove(r *deltalog.Remove) {
	s.text(r.URI)
	s.file(r.File, r.PartitionValues, r.BaseRowID, r.DefaultRowCommitVersion)
	s.number(r.DeletionTimestamp)
	s.end(&s.tombstones)
}

func (s *summary) file(f deltalog.File, partition deltalog.Pairs, baseRowID, rowVersion *int64) {
	s.number(f.Size)
	s.pairs(partition)
	s.optional(baseRowID)
	s.optional(rowVersion)
	if v := f.DeletionVector; v != nil {
		s.text(v.ID())
		s.number(int64(v.SizeInBytes))
		s.number(v.Cardinality)
	}
}

func (s *summary) end(count *int64) {
	*count++
	s.sum += maphash.Bytes(seed, s.action)
	s.action = s.action[:0]
}

func (s *summary) number(n int64) { s.action = binary.LittleEndian.AppendUint64(s.action, uint64(n)) }

func (s *summary) text(text string) {
	s.number(int64(len(text)))
	s.action = append(s.action, text...)
}

func (s *summary) optional(n *int64) {
	s.flag(n != nil)
	if n != nil {
		s.number(*n)
	}
}

func (s *summary) flag(set bool) {
	s.action = append(s.action, 0)
	if set {
		s.action[len(s.action)-1] = 1
	}
}

func (s *summary) pairs(pairs deltalog.Pairs) {
	s.number(int64(len(pairs)))
	for _, pair := range pairs {
		s.text(pair.Key)
		s.text(pair.Value)
		s.flag(pair.Null)
	}
}
