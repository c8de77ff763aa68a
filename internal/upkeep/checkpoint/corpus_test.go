//go:build corpus

package checkpoint_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// unknownFeatures are the tables with a writer feature that the protocol does not describe, which are refused.
var unknownFeatures = []string{"delta/collations-table"}

// TestCorpus checkpoints other projects' logs, those without data too. It needs
// DELTASYNC_CORPUS to name a folder with tables.tar.gz and expected.json.
func TestCorpus(t *testing.T) {
	corpus, tables := os.Getenv("DELTASYNC_CORPUS"), t.TempDir()
	text, err := os.ReadFile(filepath.Join(corpus, "expected.json"))
	if err != nil {
		t.Fatal("set DELTASYNC_CORPUS to the corpus's folder: ", err)
	}
	var expected map[string]struct {
		Outcome string
		Files   []struct{ Path string }
	}
	if err := json.Unmarshal(text, &expected); err != nil {
		t.Fatal(err)
	}
	untar := exec.Command("tar", "-xzf", filepath.Join(corpus, "tables.tar.gz"), "-C", tables)
	if out, err := untar.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for name, want := range expected {
		if want.Outcome == "unsupported" || want.Outcome == "broken" || slices.Contains(unknownFeatures, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			files := checkRealLog(t, filepath.Join(tables, name, "_delta_log"))
			equal(t, "files", files, len(want.Files))
		})
	}
}
