package restore

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

const highWaterMark = "delta.identity.highWaterMark"

// object is JSON whose other parts stay as they are.
type object map[string]json.RawMessage

// column is a top-level field of a schema, where alone identity columns may be.
type column struct {
	Name     string          `json:"name"`
	Type     json.RawMessage `json:"type"`
	Nullable json.RawMessage `json:"nullable"`
	Metadata object          `json:"metadata"`
}

type schema struct {
	Type   string   `json:"type"`
	Fields []column `json:"fields"`
}

// keepHighWaterMarks gives an earlier schema the marks of the newest, so that no identity value is given out twice.
func keepHighWaterMarks(earlier, newest string) (string, error) {
	if !strings.Contains(newest, highWaterMark) {
		return earlier, nil
	}
	var then, now schema
	if err := cmp.Or(json.Unmarshal([]byte(earlier), &then), json.Unmarshal([]byte(newest), &now)); err != nil {
		return "", err
	}
	byPlace := map[string]column{}
	for _, c := range now.Fields {
		byPlace[c.physicalName()] = c
	}
	changed := false
	for _, c := range then.Fields {
		if later := byPlace[c.physicalName()]; c.isBehind(later) {
			c.Metadata[highWaterMark], changed = later.Metadata[highWaterMark], true
		}
	}
	if !changed {
		return earlier, nil
	}
	text, err := json.Marshal(then)
	return string(text), err
}

func (c column) get(key string) gjson.Result { return gjson.ParseBytes(c.Metadata[key]) }

func (c column) physicalName() string {
	return cmp.Or(c.get("delta.columnMapping.physicalName").Str, c.Name)
}

// isBehind reports whether c is an identity column that has counted less far than a later one.
func (c column) isBehind(later column) bool {
	direction := cmp.Compare(c.get("delta.identity.step").Int(), 0)
	mark, laterMark := c.get(highWaterMark), later.get(highWaterMark)
	if direction == 0 || !laterMark.Exists() {
		return false
	}
	return !mark.Exists() || cmp.Compare(laterMark.Int(), mark.Int()) == direction
}

// sameJSON disregards spacing and the order of keys.
func sameJSON(a, b string) bool {
	const canonical = `@pretty:{"sortKeys":true}|@ugly`
	return a == b || gjson.Get(a, canonical).Raw == gjson.Get(b, canonical).Raw
}
