package storage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/windows"
)

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// folder is a directory. Its lock is a file that is opened without sharing, and
// that Windows deletes when the handle closes, however the process ends.
type folder struct {
	path   string
	lock   windows.Handle
	denied int
}

func openFolder(path string) (*folder, error) { return &folder{path: path}, nil }

func (f *folder) join(name string) string { return filepath.Join(f.path, name) }

func (f *folder) close() {
	if f.lock != 0 {
		_ = windows.CloseHandle(f.lock)
	}
}

func (f *folder) tryLock() (bool, error) {
	handle, err := createFile(f.join(tempPrefix+"lock"), windows.GENERIC_WRITE, 0,
		windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE)
	switch {
	case err == nil:
		f.lock = handle
		return true, nil
	case errors.Is(err, windows.ERROR_SHARING_VIOLATION):
		return false, nil
	case errors.Is(err, windows.ERROR_ACCESS_DENIED) && f.denied < 100:
		f.denied++ // Also the answer while the last holder's file is being deleted.
		return false, nil
	}
	return false, err
}

func (f *folder) create(name string) (*os.File, error) {
	return os.OpenFile(f.join(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (f *folder) touch(name string, t time.Time) error { return os.Chtimes(f.join(name), t, t) }

func (f *folder) stat(name string) (fileState, error) { return statFile(f.join(name)) }

// rename waits out readers and virus scanners, whose handles make it fail.
func (f *folder) rename(from, to string) error {
	pace := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
		err := os.Rename(f.join(from), f.join(to))
		busy := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !busy {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(2*time.Second))
	return err
}

func (f *folder) link(from, to string) error { return os.Link(f.join(from), f.join(to)) }

// sync does nothing, as Windows cannot flush a folder.
func (f *folder) sync() error { return nil }

func (f *folder) remove(name string) error {
	if name == tempPrefix+"lock" {
		return nil // It goes when its holder lets go.
	}
	return os.Remove(f.join(name))
}

// unlinkFile leaves a folder as it is, since that is no object.
func unlinkFile(path string) error {
	state, err := statFile(path)
	if err != nil || !state.regular {
		return err
	}
	return os.Remove(path)
}

func removeEmptyFolder(path string) error {
	// RemoveDirectory would take away a link to a folder that is not empty.
	if info, err := os.Lstat(path); err != nil {
		return err
	} else if !info.IsDir() {
		return windows.ERROR_DIR_NOT_EMPTY
	}
	name, err := windows.UTF16PtrFromString(longPath(path))
	if err != nil {
		return err
	}
	return windows.RemoveDirectory(name)
}

func statFile(path string) (fileState, error) {
	file, state, err := openWith(path, windows.FILE_READ_ATTRIBUTES)
	if err != nil {
		return fileState{}, err
	}
	return state, file.Close()
}

func openFile(path string) (*os.File, fileState, error) { return openWith(path, windows.GENERIC_READ) }

func openWith(path string, access uint32) (*os.File, fileState, error) {
	handle, err := createFile(path, access, shareAll, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return nil, fileState{}, err
	}
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(handle, &info); err != nil {
		_ = windows.CloseHandle(handle)
		return nil, fileState{}, err
	}
	return os.NewFile(uintptr(handle), path), fileState{
		size:     int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow),
		modified: time.Unix(0, info.LastWriteTime.Nanoseconds()),
		id:       uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow),
		regular:  info.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY == 0,
	}, nil
}

func createFile(path string, access, share, disposition, flags uint32) (windows.Handle, error) {
	name, err := windows.UTF16PtrFromString(longPath(path))
	if err != nil {
		return 0, err
	}
	return windows.CreateFile(name, access, share, nil, disposition, flags, 0)
}

// longPath lifts the limit of 260 characters from an absolute path.
func longPath(path string) string {
	path = filepath.Clean(path)
	if share, ok := strings.CutPrefix(path, `\\`); ok {
		return `\\?\UNC\` + share
	}
	return `\\?\` + path
}

func readStamp(*os.File) (stamp string, stampable bool) { return "", false }

func writeStamp(*os.File, string) error { return nil }
