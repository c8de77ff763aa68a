package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/deltasync/deltasync/internal/layout"
)

// object is how both kinds of S3 event name what was written.
type object struct {
	Bucket struct{ Name string }
	Object struct{ Key string }
}

var (
	commitKey = regexp.MustCompile(`(?s)^(?:(.*)/)?_delta_log/([0-9]{20})\.json$`)
	ownFolder = regexp.MustCompile(`(^|/)(` + layout.Own + `|` + layout.Manifests + `)/`)
	// formEncoded matches a key that has nothing which encoding would have escaped.
	formEncoded = regexp.MustCompile(`^[\w.~*!'()/+%-]*$`)
)

// parseNotification reads a record of an S3 notification, whose key is form-encoded.
func parseNotification(eventName string, o object) ([]Task, error) {
	if eventName != "" && !strings.Contains(eventName, "ObjectCreated") {
		return nil, nil
	}
	return commit(o.Bucket.Name, decodeKey(o.Object.Key))
}

// parseEventBridge reads an event whose key may or may not be form-encoded: AWS
// does not say, and its own libraries and the emulators disagree.
func parseEventBridge(detailType string, detail []byte) ([]Task, error) {
	if detailType != "Object Created" {
		return nil, nil
	}
	var o object
	if err := json.Unmarshal(detail, &o); err != nil {
		return nil, fmt.Errorf("the event's detail is malformed (%w); check what sends it", err)
	}
	raw, rawErr := commit(o.Bucket.Name, o.Object.Key)
	key := decodeKey(o.Object.Key)
	if key == o.Object.Key {
		return raw, rawErr
	}
	decoded, _ := commit(o.Bucket.Name, key)
	switch {
	case len(decoded) == 0:
		return raw, rawErr
	case len(raw) == 0:
		return decoded, nil
	case !formEncoded.MatchString(o.Object.Key):
		raw[0].Alternative = decoded[0].URL
		return raw, nil
	}
	decoded[0].Alternative = raw[0].URL
	return decoded, nil
}

// decodeKey undoes form encoding. S3's keys are UTF-8 and it escapes every %, so
// text that does not decode to UTF-8 is already the key.
func decodeKey(text string) string {
	if key, err := url.QueryUnescape(text); err == nil && utf8.ValidString(key) {
		return key
	}
	return text
}

// commit returns the task of a key that is a commit, and none for any other.
func commit(bucket, key string) ([]Task, error) {
	if bucket == "" || key == "" {
		return nil, errors.New("the event names no bucket or no key; check what sends it")
	}
	match := commitKey.FindStringSubmatch(key)
	if match == nil || ownFolder.MatchString(key) {
		return nil, nil
	}
	version, err := strconv.ParseInt(match[2], 10, 64)
	if err != nil {
		return nil, nil // No version is that large.
	}
	table, err := parseURL("s3://" + bucket + "/" + match[1])
	if err != nil {
		return nil, err
	}
	return []Task{{Kind: Sync, URL: table, Version: &version}}, nil
}
