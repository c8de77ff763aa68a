package plain

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"github.com/deltasync/deltasync/deltalog"
)

const (
	secondsPerDay = 86_400
	microsPerDay  = secondsPerDay * microsPerSecond
	// julianDayOfEpoch is 1970-01-01 as an INT96 counts it.
	julianDayOfEpoch = 2_440_588
)

// conversion appends the value of a declared type, in its usual form, that equals a
// stored one. It is false if there is none.
type conversion func(dst, value []byte) ([]byte, bool)

// conversionOf reads dates and instants in the calendar of their file.
func conversionOf(from storedType, to deltalog.Type, c calendar) conversion {
	target := usual(to).family
	isNumber := func(f family) bool { return f == integers || f == floats || f == decimals }
	switch {
	case from.countsAs(to):
		return unchanged
	case from.holdsDays(to) && target == dates:
		return func(dst, v []byte) ([]byte, bool) {
			days := c.day(int32At(v))
			return binary.LittleEndian.AppendUint32(dst, uint32(days)), days == int64(int32(days))
		}
	case from.family == dates && target == timestamps:
		return func(dst, v []byte) ([]byte, bool) {
			micros, ok := multiply(c.day(int32At(v)), microsPerDay)
			return binary.LittleEndian.AppendUint64(dst, uint64(micros)), ok
		}
	case from.family == timestamps && target == timestamps:
		return func(dst, v []byte) ([]byte, bool) {
			micros, ok := microsAt(from, v)
			return binary.LittleEndian.AppendUint64(dst, uint64(c.instant(micros))), ok
		}
	case isNumber(from.family) && isNumber(target):
		return numberConversion(from, to)
	case from.family == uuids && to.Kind == deltalog.String:
		return func(dst, v []byte) ([]byte, bool) { return appendUUID(dst, v), true }
	case (from.family == byteStrings || from.family == uuids) && target == byteStrings:
		return unchanged
	}
	return func(dst, _ []byte) ([]byte, bool) { return dst, false }
}

func unchanged(dst, v []byte) ([]byte, bool) { return append(dst, v...), true }

// microsAt drops nanoseconds, as Delta's readers do.
func microsAt(t storedType, v []byte) (_ int64, ok bool) {
	const nanosPerMicro = nanosPerSecond / microsPerSecond
	switch {
	case t.physical == format.Int96:
		micros, ok := multiply(int32At(v[8:])-julianDayOfEpoch, microsPerDay)
		return micros + floorDivide(int64At(v), nanosPerMicro), ok
	case t.perSecond == nanosPerSecond:
		return floorDivide(int64At(v), nanosPerMicro), true
	}
	return multiply(int64At(v), microsPerSecond/t.perSecond)
}

func multiply(n, factor int64) (_ int64, ok bool) {
	return n * factor, math.MinInt64/factor <= n && n <= math.MaxInt64/factor
}

func floorDivide(n, divisor int64) int64 {
	if n%divisor < 0 {
		return n/divisor - 1
	}
	return n / divisor
}

func appendUUID(dst, v []byte) []byte {
	return fmt.Appendf(dst, "%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
}

// spell returns a stored value as a message shows it.
func spell(t storedType, v []byte) string {
	switch t.family {
	case booleans:
		return strconv.FormatBool(!bytes.Equal(v, []byte{0}))
	case integers, decimals:
		return rational(t, v).FloatString(t.scale)
	case floats:
		return strconv.FormatFloat(floatAt(v), 'g', -1, max(t.bits, 32))
	case dates:
		return time.Unix(int32At(v)*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case timesOfDay:
		return spell(t.bare(), v)
	case timestamps:
		micros, ok := microsAt(t, v)
		if !ok {
			return "a time that is over 290,000 years away"
		}
		return time.UnixMicro(micros).UTC().Format("2006-01-02 15:04:05.999999")
	case uuids:
		return string(appendUUID(nil, v))
	}
	return fmt.Sprintf("%.40q", v)
}
