// Package manifests keeps a table's files in Iceberg manifests that each cover a range of keys.
//
// Any file therefore has one manifest in which it can be. A commit reads and replaces only the
// manifests of its own files, and sees if one of them is listed already. Manifests split as they
// grow and merge as they shrink, so their number follows the table's size and not its age.
package manifests

import (
	"sort"

	"github.com/deltasync/deltasync/internal/table/publish/iceberg/spec"
)

// UsualFiles is how many files a new manifest lists. It is a variable so that tests can split small tables.
var UsualFiles = 1000

func maxFiles() int { return 2 * UsualFiles }
func minFiles() int { return UsualFiles / 4 }

// Manifest is a line of the manifest list, and what that line has no room for.
type Manifest struct {
	spec.Manifest `json:"-"`
	// First is the least key among its files.
	First Key `json:"first"`
	// Checksum is the CRC-32 of its content, and Bytes the size of its files together.
	Checksum uint32 `json:"crc"`
	Bytes    int64  `json:"bytes"`
	// Digest is that of its files, vectors aside, and HasCopies says that some are copies.
	// With the checksum, these spare a full run the decoding.
	Digest    Digest `json:"digest"`
	HasCopies bool   `json:"hasCopies,omitempty"`
}

// Set is a snapshot's manifests of data, or those of position deletes, in the order of their keys.
type Set []Manifest

// Find returns the index of the manifest that covers a key. That is 0 for an empty set.
func (s Set) Find(key Key) int {
	return max(0, sort.Search(len(s), func(i int) bool { return s[i].First.compare(key) > 0 })-1)
}

// Splits reports whether one more file with this key would split its manifest.
func (s Set) Splits(key Key) bool { return len(s) > 0 && s[s.Find(key)].Files() >= maxFiles() }

// Totals adds up the files that the manifests list.
func (s Set) Totals() (files, rows, bytes int64) {
	for _, m := range s {
		files += int64(m.Files())
		rows += m.Rows()
		bytes += m.Bytes
	}
	return files, rows, bytes
}

// cut divides files, which are in the order of their keys, among as many manifests as they need.
func cut[T any](files []T, key func(T) Key) (pieces [][]T) {
	left := 1
	if len(files) > maxFiles() {
		left = (len(files) + UsualFiles/2) / UsualFiles
	}
	for ; len(files) > 0; left-- {
		end := max(1, len(files)/left)
		for end < len(files) && key(files[end]) == key(files[end-1]) {
			end++
		}
		pieces = append(pieces, files[:end])
		files = files[end:]
	}
	return pieces
}
