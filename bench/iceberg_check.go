package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

type readFunc func(url string) ([]byte, error)

// checkIceberg compares the last snapshot of a metadata file with the log. Every file must have bounds.
func checkIceberg(read readFunc, metadataURL, root string, expected digest) error {
	var metadata struct {
		Snapshots []struct {
			List string `json:"manifest-list"`
		}
	}
	text, err := read(metadataURL)
	if err == nil {
		err = json.Unmarshal(text, &metadata)
	}
	if err != nil {
		return err
	}
	type manifest struct {
		URL string `avro:"manifest_path"`
	}
	type entry struct {
		File struct {
			URL   string `avro:"file_path"`
			Upper []struct {
				ID int32 `avro:"key"`
			} `avro:"upper_bounds"`
		} `avro:"data_file"`
	}
	found := digest{Manifests: expected.Manifests}
	addFile := func(e entry) error {
		path, inside := strings.CutPrefix(e.File.URL, root+"/")
		if !inside || len(e.File.Upper) == 0 {
			return fmt.Errorf("%s lies outside the table, or has no bounds", e.File.URL)
		}
		found.addFile([]byte(path))
		return nil
	}
	list := metadata.Snapshots[len(metadata.Snapshots)-1].List
	if err := eachRecord(read, list, func(m manifest) error { return eachRecord(read, m.URL, addFile) }); err != nil {
		return err
	}
	return found.check(expected)
}

func eachRecord[T any](read readFunc, url string, visit func(T) error) error {
	content, err := read(url)
	if err != nil {
		return err
	}
	in, err := ocf.NewReader(bytes.NewReader(content), ocf.WithDecodeOpts(avro.SkipUnknown()))
	for err == nil {
		var record T
		err = in.Decode(&record)
		if err == nil {
			err = visit(record)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}
