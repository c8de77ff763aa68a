//go:build unix

package storage

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestDurablePutNeverReplacesAName(t *testing.T) {
	dir := t.TempDir()
	// A broken link passes the check for absence, as does a file that another writer makes just after it.
	if err := os.Symlink("nowhere", dir+"/1.json"); err != nil {
		t.Fatal(err)
	}
	options := PutOptions{IfAbsent: true, Durable: true}
	_, err := Local{}.Put(t.Context(), fileScheme+dir+"/1.json", nil, options)
	if !errors.Is(err, ErrConflict) {
		t.Errorf("got error %v, want a conflict", err)
	}
	_, err = Local{}.Put(t.Context(), fileScheme+dir+"/2.json", nil, options)
	if left, _ := os.ReadDir(dir); err != nil || len(left) != 2 {
		t.Errorf("got error %v, and left %v", err, left)
	}
}

func TestAHeldLockEndsTheWait(t *testing.T) {
	defer func(patience time.Duration) { lockPatience = patience }(lockPatience)
	lockPatience = 10 * time.Millisecond
	dir := t.TempDir()
	holder, err := openFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer holder.close()
	if err := lock(t.Context(), holder); err != nil {
		t.Fatal(err)
	}
	_, err = Local{}.Put(t.Context(), fileScheme+dir+"/a", nil, PutOptions{})
	if !errors.Is(err, errLocked) {
		t.Errorf("got error %v", err)
	}
}

func TestANamedPipeIsNoObject(t *testing.T) {
	path := t.TempDir() + "/pipe"
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Local{}.Get(t.Context(), fileScheme+path)
	if !errors.Is(err, ErrNotFound) {
		t.Errorf("got error %v", err)
	}
}
