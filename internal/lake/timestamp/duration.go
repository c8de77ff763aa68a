package timestamp

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const oneDay = 24 * time.Hour

var errUnknownDuration = errors.New("not a length of time; write it like 30d, 12h or '2 weeks'")

// units has no months or years, whose length varies.
var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": oneDay, "day": oneDay, "days": oneDay,
	"w": 7 * oneDay, "week": 7 * oneDay, "weeks": 7 * oneDay,
}

// ParseDuration reads a length of time such as "30d", "1d12h", "168 HOURS" or "interval 1 week".
// A bare number other than 0 is refused: Spark would take it for hours, and most people for days.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.Join(strings.Fields(strings.Trim(text, "\ufeff'\" \t\r\n")), " ")
	switch {
	case text == "0":
		return 0, nil
	case text == "" || len(text) > maxBytes:
		return 0, errUnknownDuration
	case match(`^\d+$`, text) != nil:
		return 0, errors.New("it needs a unit; write " + text + "d for days, or " + text + "h for hours")
	}
	var total float64
	for rest := text; rest != ""; {
		m := match(`^(?:interval )?(\d+(?:\.\d+)?) ?([a-z]+),? ?(.*)$`, rest)
		if m == nil {
			return 0, errUnknownDuration
		}
		unit, known := units[strings.ToLower(m[2])]
		if !known || m[2] == "M" { // To many tools, that is months.
			return 0, errUnknownDuration
		}
		amount, _ := strconv.ParseFloat(m[1], 64)
		total += amount * float64(unit)
		rest = m[3]
	}
	if total >= math.MaxInt64 {
		return 0, errors.New("it is longer than 292 years")
	}
	return time.Duration(math.Round(total)), nil
}
