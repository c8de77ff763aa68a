package awstest

import (
	"cmp"
	"encoding/hex"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// AWS documents no size limit for Glue's requests or replies, though there are
// such limits. These stand in for them.
const (
	maxGlueRequestBytes = 4 << 20
	maxReplyColumns     = 100_000
)

type valueList struct{ Values []string }

// glueInput has the members of all requests.
type glueInput struct {
	CatalogID                     string `json:"CatalogId"`
	DatabaseName, Name, TableName string
	DatabaseInput                 struct{ Name, Description string }
	PartitionIndexes              []struct{ Keys []string }
	TableInput                    Table
	VersionID                     *string `json:"VersionId"`
	SkipArchive                   bool

	PartitionInputList                  []Partition
	PartitionsToGet, PartitionsToDelete []valueList
	Entries                             []struct {
		PartitionValueList []string
		PartitionInput     Partition
		// These name an optimizer.
		DatabaseName, TableName, Type string
	}
	MaxResults          *int
	NextToken           string
	Segment             *struct{ SegmentNumber, TotalSegments uint32 }
	ExcludeColumnSchema bool

	Type                        string
	TableOptimizerConfiguration struct{ Enabled bool }
}

func (in *glueInput) table() string { return cmp.Or(in.TableName, in.Name, in.TableInput.Name) }

func (in *glueInput) entries() int {
	return len(in.PartitionInputList) + len(in.PartitionsToGet) + len(in.PartitionsToDelete) + len(in.Entries)
}

var maxEntries = map[string]int{
	"BatchCreatePartition": 100, "BatchUpdatePartition": 100, "BatchDeletePartition": 25, "BatchGetPartition": 1000,
	"BatchGetTableOptimizer": 20,
}

func parseGlue(catalog func(account, region string) *Glue, by Signer, operation string, body []byte) call {
	var in glueInput
	c := jsonCall("glue", operation, body, &in, func(fault Fault) (object, error) {
		g := catalog(cmp.Or(in.CatalogID, by.Account()), by.Region)
		g.mu.Lock()
		defer g.mu.Unlock()
		return g.handle(operation, &in, fault)
	})
	c.CatalogID, c.Database, c.Table, c.Entries = in.CatalogID, cmp.Or(in.DatabaseName,
		in.DatabaseInput.Name), in.table(), in.entries()
	if operation == "BatchGetTableOptimizer" && len(in.Entries) > 0 {
		c.Action, c.Database, c.Table = "glue:GetTableOptimizer", in.Entries[0].DatabaseName, in.Entries[0].TableName
	}
	if len(body) > maxGlueRequestBytes {
		c.run = func(Fault) reply {
			return jsonError(http.StatusRequestEntityTooLarge, "RequestEntityTooLarge", "The request is too large")
		}
	}
	return c
}

func (g *Glue) handle(operation string, in *glueInput, fault Fault) (object, error) {
	if in.entries() > maxEntries[operation] || operation == "BatchUpdatePartition" && in.entries() == 0 {
		return nil, invalid("the batch must have at most %d entries", maxEntries[operation])
	}
	if strings.Contains(operation, "Database") {
		return g.handleDatabase(operation, in)
	}
	if err := g.checkGrant(in.DatabaseName); err != nil {
		return nil, err
	}
	switch operation {
	case "GetTables":
		return g.tablePage(in)
	case "BatchGetTableOptimizer":
		return g.batchGetOptimizers(in), nil
	case "CreateTable":
		return nil, g.createIndexedTable(in)
	}
	t, err := g.find(in.DatabaseName, in.table())
	if err != nil && in.table() != "" {
		return nil, err
	}
	switch {
	case t == nil:
	case operation == "GetTable":
		return object{"Table": t.Table}, nil
	case operation == "UpdateTable":
		return nil, g.updateTable(t, in)
	case operation == "DeleteTable":
		delete(g.databases[t.DatabaseName], t.Name)
		return nil, nil
	case operation == "CreateTableOptimizer", operation == "UpdateTableOptimizer":
		return nil, t.setOptimizer(in, operation == "CreateTableOptimizer")
	case operation == "GetPartitionIndexes":
		return object{"PartitionIndexDescriptorList": t.indexes()}, nil
	case operation == "GetPartitions":
		return t.page(in, g.pageSize)
	case operation == "BatchGetPartition":
		return t.batchGet(in.PartitionsToGet, g.pageSize, fault)
	case operation == "BatchCreatePartition":
		return t.batchCreate(in.PartitionInputList, fault)
	case operation == "BatchUpdatePartition":
		return t.batchUpdate(in, fault)
	case operation == "BatchDeletePartition":
		return t.batchDelete(in.PartitionsToDelete, fault), nil
	}
	return nil, unknownOperation(operation)
}

func (g *Glue) createIndexedTable(in *glueInput) error {
	if err := g.createTable(in.DatabaseName, in.TableInput); err != nil {
		return err
	}
	t, err := g.find(in.DatabaseName, in.TableInput.Name)
	for _, index := range in.PartitionIndexes {
		t.indexed = append(t.indexed, index.Keys...)
	}
	return err
}

func (g *Glue) createTable(database string, table Table) error {
	if err := checkTable(table); err != nil {
		return err
	}
	if g.databases[strings.ToLower(database)] == nil {
		return failure("EntityNotFoundException", "Database %s not found.", database)
	}
	if _, err := g.find(database, table.Name); err == nil {
		return failure("AlreadyExistsException", "Table already exists.")
	}
	g.store(database, table)
	return nil
}

func (g *Glue) updateTable(t *glueTable, in *glueInput) error {
	if err := checkTable(in.TableInput); err != nil {
		return err
	}
	if in.VersionID != nil && *in.VersionID != t.VersionID {
		return failure("ConcurrentModificationException", "Update table failed due to concurrent modifications.")
	}
	keeps := func(old, next Column) bool {
		return strings.EqualFold(old.Name, next.Name) &&
			(old.Type == next.Type || !slices.Contains(t.indexed, old.Name))
	}
	keys := in.TableInput.PartitionKeys
	if len(t.indexed) > 0 && !slices.EqualFunc(t.PartitionKeys, keys[:min(len(keys), len(t.PartitionKeys))], keeps) {
		return failure("InvalidInputException",
			"PartitionColumns cannot be deleted when indexes are enabled on the table")
	}
	if !in.SkipArchive {
		t.archived++
	}
	g.store(t.DatabaseName, in.TableInput)
	return nil
}

func (t *glueTable) indexes() []object {
	keys := slices.DeleteFunc(slices.Clone(t.PartitionKeys),
		func(key Column) bool { return !slices.Contains(t.indexed, key.Name) })
	if len(keys) == 0 {
		return nil
	}
	return []object{{"IndexName": "by_" + strings.Join(t.indexed, "_"), "IndexStatus": "ACTIVE", "Keys": keys}}
}

func (t *glueTable) page(in *glueInput, size int) (object, error) {
	after, err := hex.DecodeString(in.NextToken)
	segment := in.Segment
	switch {
	case err != nil:
		return nil, failure("InvalidInputException", "Invalid continuation token")
	case in.MaxResults != nil && (*in.MaxResults < 1 || *in.MaxResults > 1000):
		return nil, invalid("MaxResults must be from 1 to 1000")
	case segment != nil && (segment.TotalSegments > 10 || segment.SegmentNumber >= segment.TotalSegments):
		return nil, invalid("there are 1 to 10 segments, numbered from 0")
	case in.MaxResults != nil:
		size = min(size, *in.MaxResults)
	}
	if t.order == nil {
		t.order = slices.Sorted(maps.Keys(t.partitions))
	}
	start, _ := slices.BinarySearch(t.order, string(after))
	page, columns := []namedPartition{}, 0
	for _, key := range t.order[start:] {
		if segment != nil && crc32.ChecksumIEEE([]byte(key))%segment.TotalSegments != segment.SegmentNumber {
			continue
		}
		if len(page) == size || columns > maxReplyColumns {
			return object{"Partitions": page, "NextToken": hex.EncodeToString([]byte(key))}, nil
		}
		partition := t.partitions[key]
		if in.ExcludeColumnSchema {
			partition.StorageDescriptor.Columns = nil
		}
		page, columns = append(page, t.named(partition)), columns+len(partition.StorageDescriptor.Columns)
	}
	return object{"Partitions": page}, nil
}

// namedPartition is a partition as a reply has it.
type namedPartition struct {
	Partition
	DatabaseName, TableName string
}

func (t *glueTable) named(p Partition) namedPartition {
	return namedPartition{p, t.DatabaseName, t.Name}
}

func (t *glueTable) batchGet(wanted []valueList, size int, fault Fault) (object, error) {
	found, unprocessed, columns := []namedPartition{}, []valueList{}, 0
	for i, key := range wanted {
		if err := checkValues(key.Values); err != nil {
			return nil, err
		}
		if fault.entry(i) != "" || len(found) == size || columns > maxReplyColumns {
			unprocessed = append(unprocessed, key)
		} else if partition, ok := t.partitions[partitionKey(key.Values)]; ok {
			found, columns = append(found, t.named(partition)), columns+len(partition.StorageDescriptor.Columns)
		}
	}
	return object{"Partitions": found, "UnprocessedKeys": unprocessed}, nil
}

// entryErrors applies each entry that fault lets pass, and collects the failures.
// The member that names an entry differs between calls.
func entryErrors(member string, n int, fault Fault, values func(int) []string, apply func(int) *apiError) object {
	failures := []object{}
	for i := range n {
		detail := &apiError{fault.entry(i), "The entry failed."}
		if detail.ErrorCode == "" {
			detail = apply(i)
		}
		if detail != nil {
			failures = append(failures, object{member: values(i), "ErrorDetail": detail})
		}
	}
	return object{"Errors": failures}
}

func (t *glueTable) batchCreate(partitions []Partition, fault Fault) (object, error) {
	for _, partition := range partitions {
		if err := t.checkPartition(partition); err != nil {
			return nil, err
		}
	}
	values := func(i int) []string { return partitions[i].Values }
	return entryErrors("PartitionValues", len(partitions), fault, values, func(i int) *apiError {
		if t.has(values(i)) {
			return failure("AlreadyExistsException", "Partition already exists.")
		}
		if err := t.checkIndexed(values(i)); err != nil {
			return err
		}
		t.put(partitions[i])
		return nil
	}), nil
}

func (t *glueTable) batchUpdate(in *glueInput, fault Fault) (object, error) {
	for _, entry := range in.Entries {
		if err := t.checkPartition(entry.PartitionInput); err != nil {
			return nil, err
		}
	}
	values := func(i int) []string { return in.Entries[i].PartitionValueList }
	return entryErrors("PartitionValueList", len(in.Entries), fault, values, func(i int) *apiError {
		if !t.has(values(i)) {
			return failure("EntityNotFoundException", "Partition not found.")
		}
		t.drop(values(i))
		t.put(in.Entries[i].PartitionInput)
		return nil
	}), nil
}

func (t *glueTable) batchDelete(keys []valueList, fault Fault) object {
	values := func(i int) []string { return keys[i].Values }
	return entryErrors("PartitionValues", len(keys), fault, values, func(i int) *apiError {
		if !t.has(values(i)) {
			return failure("EntityNotFoundException", "Partition not found.")
		}
		// Whether Glue can delete a partition of earlier keys is not documented.
		if len(values(i)) != len(t.PartitionKeys) {
			return wrongValueCount()
		}
		t.drop(values(i))
		return nil
	})
}
