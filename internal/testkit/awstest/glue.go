package awstest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Table is a Glue table, with the API's field names.
type Table struct {
	Name              string
	CatalogID         string             `json:"CatalogId,omitempty"`
	DatabaseName      string             `json:",omitempty"`
	Description       string             `json:",omitempty"`
	Owner             string             `json:",omitempty"`
	Retention         int                // Glue gives it even if it is zero, and Trino relies on that.
	TableType         string             `json:",omitempty"`
	Parameters        map[string]string  `json:",omitempty"`
	PartitionKeys     []Column           `json:",omitzero"` // nil if the request had none
	StorageDescriptor *StorageDescriptor `json:",omitempty"`
	ViewOriginalText  string             `json:",omitempty"`
	TargetTable       map[string]string  `json:",omitempty"`
	VersionID         string             `json:"VersionId,omitempty"`
	// CreateTime is in seconds, and differs for each table that a catalog has held.
	CreateTime int64 `json:",omitempty"`
}

// StorageDescriptor says where and how a table or partition is read.
type StorageDescriptor struct {
	Columns             []Column          `json:",omitempty"`
	Location            string            `json:",omitempty"`
	AdditionalLocations []string          `json:",omitempty"`
	InputFormat         string            `json:",omitempty"`
	OutputFormat        string            `json:",omitempty"`
	SerdeInfo           SerdeInfo         `json:",omitzero"`
	Parameters          map[string]string `json:",omitempty"`
	// These are as Table.Retention.
	NumberOfBuckets        int
	StoredAsSubDirectories bool
}

// SerdeInfo names a SerDe.
type SerdeInfo struct {
	SerializationLibrary string            `json:",omitempty"`
	Parameters           map[string]string `json:",omitempty"`
}

// Column is a column or a partition key.
type Column struct {
	Name       string
	Type       string
	Comment    string            `json:",omitempty"`
	Parameters map[string]string `json:",omitempty"`
}

// Partition is a Glue partition.
type Partition struct {
	Values            []string
	StorageDescriptor StorageDescriptor
	Parameters        map[string]string `json:",omitempty"`
}

// Glue is one account's Data Catalog. Its methods skip the API's checks, so that a
// test can set up what other tools leave behind.
type Glue struct {
	account      string
	created      int64
	mu           sync.Mutex
	databases    map[string]map[string]*glueTable
	links        map[string]object
	descriptions map[string]string
	pageSize     int
	// governed and ungranted are what SetLakeFormation set.
	governed  bool
	ungranted []string
	// optimizes is what EnableCatalogOptimizers set.
	optimizes bool
}

// glueTable shares its values with replies, so they are replaced, never changed.
type glueTable struct {
	Table
	archived   int
	indexed    []string
	optimizers map[string]Optimizer
	partitions map[string]Partition
	order      []string // the keys of partitions, sorted, or nil
}

func newGlue(account string) *Glue {
	return &Glue{
		account:   account,
		databases: map[string]map[string]*glueTable{}, links: map[string]object{}, descriptions: map[string]string{},
		pageSize: 1000,
	}
}

// SetPageSize makes listings and BatchGetPartition return fewer entries
// than were asked for, as Glue may.
func (g *Glue) SetPageSize(partitions int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pageSize = partitions
}

// SetLakeFormation puts the catalog under Lake Formation. It then denies every request about
// a missing database, and about the given ones, on which the caller has no grant.
func (g *Glue) SetLakeFormation(ungranted ...string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.governed, g.ungranted = true, ungranted
}

func (g *Glue) checkGrant(database string) error {
	database = strings.ToLower(database)
	if g.governed && (g.databases[database] == nil || slices.Contains(g.ungranted, database)) {
		return failure("AccessDeniedException", "Insufficient Lake Formation permission(s) on %s", database)
	}
	return nil
}

// CreateDatabase creates a database unless it exists.
func (g *Glue) CreateDatabase(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.createDatabase(name)
}

// LinkDatabase creates a database that is listed as a resource link. It does not reach the target's tables.
func (g *Glue) LinkDatabase(name, targetAccount, targetName string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.createDatabase(name)
	g.links[name] = object{"CatalogId": targetAccount, "DatabaseName": targetName}
}

// Databases returns the names of the databases, in order.
func (g *Glue) Databases() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Sorted(maps.Keys(g.databases))
}

// Tables returns "database.table" for every table, in order.
func (g *Glue) Tables() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var names []string
	for database, tables := range g.databases {
		for table := range tables {
			names = append(names, database+"."+table)
		}
	}
	slices.Sort(names)
	return names
}

// Table returns a copy of a table.
func (g *Glue) Table(database, name string) (table Table, ok bool) {
	ok = g.with(database, name, func(t *glueTable) { table = clone(t.Table) })
	return table, ok
}

// PutTable creates a table and its database, or updates it and keeps its partitions.
func (g *Glue) PutTable(database string, table Table) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = g.createDatabase(database)
	g.store(database, clone(table))
}

// DropTable removes a table.
func (g *Glue) DropTable(database, name string) {
	g.with(database, name, func(t *glueTable) { delete(g.databases[t.DatabaseName], t.Name) })
}

// Archived returns how many old versions of a table are kept.
func (g *Glue) Archived(database, name string) (versions int) {
	g.with(database, name, func(t *glueTable) { versions = t.archived })
	return versions
}

// SetIndex gives a table, which must exist, one partition index on keys, or none.
func (g *Glue) SetIndex(database, name string, keys ...string) {
	g.mustHave(database, name, func(t *glueTable) { t.indexed = keys })
}

// Partitions returns copies of a table's partitions, in order of values.
func (g *Glue) Partitions(database, name string) (partitions []Partition) {
	g.with(database, name, func(t *glueTable) { partitions = slices.Collect(maps.Values(t.partitions)) })
	slices.SortFunc(partitions, func(a, b Partition) int { return slices.Compare(a.Values, b.Values) })
	return clone(partitions)
}

// PutPartitions adds or replaces partitions of a table, which must exist.
func (g *Glue) PutPartitions(database, name string, partitions ...Partition) {
	g.mustHave(database, name, func(t *glueTable) {
		for _, partition := range clone(partitions) {
			t.put(partition)
		}
	})
}

// DropPartition removes a partition of a table, which must exist.
func (g *Glue) DropPartition(database, name string, values ...string) {
	g.mustHave(database, name, func(t *glueTable) { t.drop(values) })
}

func (g *Glue) with(database, name string, use func(*glueTable)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	t, err := g.find(database, name)
	if err == nil {
		use(t)
	}
	return err == nil
}

func (g *Glue) mustHave(database, name string, use func(*glueTable)) {
	if !g.with(database, name, use) {
		panic(fmt.Sprintf("awstest: there is no table %s.%s", database, name))
	}
}

func (g *Glue) find(database, name string) (*glueTable, error) {
	tables, ok := g.databases[strings.ToLower(database)]
	if !ok {
		return nil, failure("EntityNotFoundException", "Database %s not found.", database)
	}
	t, ok := tables[strings.ToLower(name)]
	if !ok {
		return nil, failure("EntityNotFoundException", "Table %s not found.", name)
	}
	return t, nil
}

func (g *Glue) createDatabase(name string) error {
	name = strings.ToLower(name)
	if g.databases[name] != nil {
		return failure("AlreadyExistsException", "Database already exists.")
	}
	g.databases[name] = map[string]*glueTable{}
	return nil
}

// store takes over table as the next version of the table of its name.
func (g *Glue) store(database string, table Table) {
	table.DatabaseName, table.Name, table.VersionID = strings.ToLower(database), strings.ToLower(table.Name), "0"
	table.CatalogID = g.account
	lowerNames(table.PartitionKeys)
	if table.StorageDescriptor != nil {
		lowerNames(table.StorageDescriptor.Columns)
	}
	tables := g.databases[table.DatabaseName]
	if old, ok := tables[table.Name]; ok {
		version, _ := strconv.Atoi(old.VersionID)
		table.VersionID, table.CreateTime = strconv.Itoa(version+1), old.CreateTime
		old.Table = table
		g.inheritOptimizers(old)
		return
	}
	g.created++
	table.CreateTime = 1_700_000_000 + g.created
	tables[table.Name] = &glueTable{
		Table: table, partitions: map[string]Partition{}, optimizers: map[string]Optimizer{},
	}
	g.inheritOptimizers(tables[table.Name])
}

func lowerNames(columns []Column) {
	for i := range columns {
		columns[i].Name = strings.ToLower(columns[i].Name)
	}
}

func partitionKey(values []string) string {
	var key []byte
	for _, value := range values {
		key = strconv.AppendQuote(key, value)
	}
	return string(key)
}

func (t *glueTable) has(values []string) bool {
	_, ok := t.partitions[partitionKey(values)]
	return ok
}

func (t *glueTable) put(partition Partition) {
	lowerNames(partition.StorageDescriptor.Columns)
	t.partitions[partitionKey(partition.Values)], t.order = partition, nil
}

func (t *glueTable) drop(values []string) {
	delete(t.partitions, partitionKey(values))
	t.order = nil
}
