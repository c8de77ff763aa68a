package plain_test

import (
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/deltasync/deltasync/deltalog"
	own "github.com/deltasync/deltasync/internal/parquet"
)

func TestACopyOfALargeFileFetchesLittleOfItTwice(t *testing.T) {
	dice, rows := rand.New(rand.NewPCG(1, 0)), make([]parquet.Row, own.SmallFileBytes/4)
	for i := range rows {
		rows[i] = parquet.Row{parquet.Int64Value(dice.Int64()).Level(0, 0, 0)}
	}
	s := newTable(t, write(t, parquet.Group{"c": parquet.Int(64)}, rows), 0)
	var unmapped deltalog.ColumnMapping
	s.copy(t, unmapped, field("c", long))
	if twice := s.bytes.Load() - s.file.Size; twice > own.TailBytes {
		t.Errorf("it fetched %d bytes twice", twice)
	}
}
