package checkpoint

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/property"
	"github.com/deltasync/deltasync/internal/upkeep/features"
)

const protectionProperty = "delta.requireCheckpointProtectionBeforeVersion"

// codecs has the values of delta.parquet.compression.codec. The protocol lets any other mean the default.
var codecs = map[string]format.CompressionCodec{
	"uncompressed": format.Uncompressed, "none": format.Uncompressed, "snappy": format.Snappy,
	"gzip": format.Gzip, "lz4_raw": format.Lz4Raw, "zstd": format.Zstd,
}

// settings is what a table's protocol and properties ask of a checkpoint.
type settings struct {
	codec format.CompressionCodec
	// v2 asks for a checkpointMetadata action.
	v2                         bool
	statsAsJSON, statsAsStruct bool
	// Tombstones and transactions up to these times, in milliseconds, have expired.
	tombstonesExpire, txnsExpire int64
}

func settingsOf(head deltalog.Head, now time.Time) (settings, error) {
	const never = -1
	fileRetention, fileErr := property.FileRetention(head)
	txnRetention, txnErr := property.Interval(head, "delta.setTransactionRetentionDuration", never)
	asJSON, jsonErr := property.Bool(head, "delta.checkpoint.writeStatsAsJson", true)
	// Who turns only the JSON off expects the struct, as Spark writes it.
	asStruct, structErr := property.Bool(head, "delta.checkpoint.writeStatsAsStruct", !asJSON)

	s := settings{
		codec: codecOf(head), v2: features.Has(head.Protocol, "v2Checkpoint"),
		statsAsJSON: asJSON || needsJSON(head.Protocol, asStruct), statsAsStruct: asStruct,
		tombstonesExpire: now.Add(-fileRetention).UnixMilli(), txnsExpire: math.MinInt64,
	}
	if txnRetention != never {
		s.txnsExpire = now.Add(-txnRetention).UnixMilli()
	}
	return s, cmp.Or(fileErr, txnErr, jsonErr, structErr)
}

// needsJSON reports whether the JSON holds what must not be lost: the bounds of
// variants, which our struct has no place for, or the row count that a deletion vector requires.
func needsJSON(p deltalog.Protocol, asStruct bool) bool {
	return features.Has(p, "variantShredding") || !asStruct && features.Has(p, "deletionVectors")
}

func codecOf(head deltalog.Head) format.CompressionCodec {
	name, _ := property.Text(head, "delta.parquet.compression.codec")
	if codec, ok := codecs[strings.ToLower(strings.TrimSpace(name))]; ok {
		return codec
	}
	return format.Zstd
}

// keepsTxn keeps one that has no time, since losing it would let its application write twice.
func (s settings) keepsTxn(txn deltalog.Txn) bool {
	return txn.LastUpdated == nil || *txn.LastUpdated > s.txnsExpire
}

// protectedBefore is the version below which checkpoints may not be written, nor be deleted bit by bit.
func protectedBefore(head deltalog.Head) (int64, error) {
	if !features.Has(head.Protocol, "checkpointProtection") {
		return 0, nil
	}
	return property.Int(head, protectionProperty, 0)
}
