package deltalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
)

// readWhole yields the batches of JSON files, in order. The last batch of each has
// its mark, and comes with any error.
func (l *Log) readWhole(ctx context.Context, files []logFile, want wanted) iter.Seq2[*batch, error] {
	shared := &sharedMaps{}
	return readAhead(ctx, files, func(ctx context.Context, file logFile, send sendFunc[*batch]) {
		p := &wholeParser{batcher: l.batcher(shared, send), want: want}
		p.Mark, p.last = file.Mark, true
		object, err := l.openJSON(ctx, file)
		if err != nil {
			send(p.batch, err)
			return
		}
		defer func() { _ = object.Close() }()
		if file.ETag == "" {
			p.ETag, p.Modified = object.ETag, object.Modified
		}
		err = parseLines(file.File, object, p.parseLine)
		p.Time = commitTime(p.Mark, p.Info.InCommitTimestamp)
		send(p.batch, err)
	})
}

// wholeParser reads whole actions from lines of JSON.
type wholeParser struct {
	scanner
	*batcher
	want   wanted
	values rawMap
	stats  []byte
}

func (p *wholeParser) parseLine(line []byte) error {
	if p.want == (wanted{}) && isFileAction(line) {
		return nil
	}
	return p.eachAction(line, func(name []byte) { p.action(string(name)) })
}

// isFileAction is the quick test that a line is an add or a remove, and nothing else.
func isFileAction(line []byte) bool {
	if !bytes.HasPrefix(line, []byte(`{"add":{`)) && !bytes.HasPrefix(line, []byte(`{"remove":{`)) {
		return false
	}
	// Another action on the line would open with a key like these, followed by an object.
	for rest := line[len(`{"add":{`):]; ; {
		i := bytes.IndexByte(rest, '{')
		if i < 0 {
			return true
		}
		before := bytes.TrimRight(rest[:i], ": \t")
		for _, key := range [...]string{`"protocol"`, `"metaData"`, `"txn"`, `"domainMetadata"`, `"commitInfo"`} {
			if bytes.HasSuffix(before, []byte(key)) {
				return false
			}
		}
		rest = rest[i+1:]
	}
}

func (p *wholeParser) action(name string) {
	switch {
	case name == "add" && p.want.adds:
		p.addAction()
	case name == "remove" && p.want.removes:
		p.removeAction()
	case name == "cdc" && p.want.cdc:
		p.cdcAction()
	case name == "protocol":
		p.Protocol = cmp.Or(p.protocolAction(), p.Protocol)
	case name == "metaData":
		p.metadataAction()
	case name == "txn":
		p.txnAction()
	case name == "domainMetadata":
		p.domainAction()
	case name == "commitInfo":
		p.Info = parseCommitInfo(p.skip())
	default:
		p.skip()
	}
}

func (p *wholeParser) check(err error) {
	if err != nil {
		p.fail(err)
	}
}

func (p *wholeParser) addAction() {
	var uri []byte
	a := Add{File: File{Rows: -1}}
	p.object(func(key []byte) {
		switch string(key) {
		case "path":
			uri = p.scalar()
		case "partitionValues":
			a.PartitionValues = p.share(p.rawMap())
		case "size":
			a.Size = p.integer(64)
		case "modificationTime":
			a.ModificationTime = p.lenientInteger()
		case "dataChange":
			a.DataChange = p.boolean()
		case "stats":
			stats := p.statistics()
			a.Stats, a.Rows = string(stats), rowCount(stats)
		case "tags":
			a.Tags = p.rawMap().pairs()
		case "deletionVector":
			a.DeletionVector = p.deletionVector()
		case "baseRowId":
			a.BaseRowID = p.optionalInteger()
		case "defaultRowCommitVersion":
			a.DefaultRowCommitVersion = p.optionalInteger()
		case "clusteringProvider":
			a.ClusteringProvider = p.string()
		default:
			p.skip()
		}
	})
	if p.err == nil {
		p.check(p.add(uri, &a))
	}
}

// statistics returns the JSON inside a string. Anything else counts as absent.
func (p *wholeParser) statistics() []byte {
	text := p.skip()
	if !p.want.stats || len(text) == 0 || text[0] != '"' {
		return nil
	}
	stats, ok := appendUnquoted(p.stats[:0], text)
	if !ok {
		return p.unescape(text)
	}
	p.stats = stats
	return stats
}

func (p *wholeParser) removeAction() {
	var uri []byte
	r := Remove{File: File{Rows: -1}}
	p.object(func(key []byte) {
		switch string(key) {
		case "path":
			uri = p.scalar()
		case "deletionTimestamp":
			r.DeletionTimestamp = p.integer(64)
		case "dataChange":
			r.DataChange = p.boolean()
		case "extendedFileMetadata":
			r.ExtendedFileMetadata = p.boolean()
		case "partitionValues":
			r.PartitionValues = p.share(p.rawMap())
		case "size":
			r.Size = p.integer(64)
		case "tags":
			r.Tags = p.rawMap().pairs()
		case "deletionVector":
			r.DeletionVector = p.deletionVector()
		case "baseRowId":
			r.BaseRowID = p.optionalInteger()
		case "defaultRowCommitVersion":
			r.DefaultRowCommitVersion = p.optionalInteger()
		default:
			p.skip()
		}
	})
	if p.err == nil {
		p.check(p.remove(uri, &r))
	}
}

func (p *wholeParser) cdcAction() {
	var file CDC
	p.object(func(key []byte) {
		switch string(key) {
		case "path":
			file.URI, file.Path = p.locate(p.scalar())
		case "size":
			file.Size = p.integer(64)
		default:
			p.skip()
		}
	})
	p.CDC = append(p.CDC, file)
}

func (p *wholeParser) metadataAction() {
	var m MetadataAction
	p.object(func(key []byte) {
		switch string(key) {
		case "configuration":
			m.Configuration = properties(p.rawMap().pairs())
		case "createdTime":
			m.CreatedTime = p.optionalInteger()
		case "format":
			p.format(&m)
		default:
			p.metadataField(key, &m.Metadata)
		}
	})
	if p.err == nil {
		p.Metadata = &m
	}
}

func (p *wholeParser) format(m *MetadataAction) {
	p.object(func(key []byte) {
		switch string(key) {
		case "provider":
			m.Provider = p.string()
		case "options":
			m.Options = p.rawMap().pairs()
		default:
			p.skip()
		}
	})
}

func (p *wholeParser) txnAction() {
	var txn Txn
	p.object(func(key []byte) {
		switch string(key) {
		case "appId":
			txn.AppID = p.string()
		case "version":
			txn.Version = p.integer(64)
		case "lastUpdated":
			txn.LastUpdated = p.optionalInteger()
		default:
			p.skip()
		}
	})
	p.Txns = append(p.Txns, txn)
}

func (p *wholeParser) domainAction() {
	var domain Domain
	p.object(func(key []byte) {
		switch string(key) {
		case "domain":
			domain.Name = p.string()
		case "configuration":
			domain.Configuration = p.domainConfiguration()
		case "removed":
			domain.Removed = p.boolean()
		default:
			p.skip()
		}
	})
	if domain.Name == "" {
		p.fail(errors.New("a domainMetadata action has no domain"))
	}
	p.Domains = append(p.Domains, domain)
}

// domainConfiguration also takes an object, as Spark does, which early drafts of the protocol asked for.
func (p *wholeParser) domainConfiguration() string {
	if p.peek() == '{' {
		return string(p.skip())
	}
	return p.string()
}

// parseCommitInfo is lenient, since a writer may put any JSON there.
func parseCommitInfo(text []byte) CommitInfo {
	info := CommitInfo{JSON: string(text)}
	texts := map[string]*string{
		"operation": &info.Operation, "txnId": &info.TxnID, "engineInfo": &info.EngineInfo,
		"clientVersion": &info.ClientVersion, "clusterId": &info.ClusterID, "kernelVersion": &info.KernelVersion,
	}
	s := scanner{data: text}
	s.object(func(key []byte) {
		value := scanner{data: s.skip()}
		switch field := texts[string(key)]; {
		case field != nil:
			*field = value.string()
		case string(key) == "timestamp":
			info.Timestamp = value.integer(64)
		case string(key) == "inCommitTimestamp":
			info.InCommitTimestamp = value.integer(64)
		}
	})
	return info
}

// rawMap reads a map, which is valid until the next. A value that is itself an
// object or a list is kept as its text, as Spark keeps it.
func (p *wholeParser) rawMap() rawMap {
	m := &p.values
	m.keys, m.values, m.present = m.keys[:0], m.values[:0], p.peek() == '{'
	p.object(func(key []byte) {
		m.keys = append(m.keys, key)
		if c := p.peek(); c == '{' || c == '[' {
			m.values = append(m.values, p.skip())
		} else {
			m.values = append(m.values, p.scalar())
		}
	})
	return *m
}

func (s *scanner) boolean() bool {
	text := s.skip()
	return string(text) == "true" || string(text) == `"true"`
}

func (s *scanner) optionalInteger() *int64 {
	if s.null() {
		return nil
	}
	return new(s.integer(64))
}

// lenientInteger reads what is no whole number as zero, for a field that decides nothing.
func (s *scanner) lenientInteger() int64 {
	value := scanner{data: s.skip()}
	return value.integer(64)
}
