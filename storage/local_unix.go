//go:build unix

package storage

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const stampAttribute = "user.deltasync"

// folder is an open directory. Every call goes through its descriptor, so a lock
// always guards the directory that is changed, even if its path is made anew.
type folder struct{ fd int }

func openFolder(path string) (*folder, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	return &folder{fd}, nil
}

// close unlocks first: a child between fork and exec shares the descriptor.
func (f *folder) close() {
	_ = unix.Flock(f.fd, unix.LOCK_UN)
	_ = unix.Close(f.fd)
}

// tryLock excludes other goroutines too, as each opens the directory for itself.
func (f *folder) tryLock() (bool, error) {
	err := uninterrupted(func() error { return unix.Flock(f.fd, unix.LOCK_EX|unix.LOCK_NB) })
	if err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
		return false, fmt.Errorf("lock its folder: %w: use a file system that has flock", err)
	}
	return err == nil, nil
}

func (f *folder) create(name string) (*os.File, error) {
	fd, err := openAt(f.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (f *folder) touch(name string, t time.Time) error {
	at := unix.NsecToTimespec(t.UnixNano())
	return uninterrupted(func() error { return unix.UtimesNanoAt(f.fd, name, []unix.Timespec{at, at}, 0) })
}

func (f *folder) stat(name string) (fileState, error) {
	var stat unix.Stat_t
	err := uninterrupted(func() error { return unix.Fstatat(f.fd, name, &stat, 0) })
	return stateOf(&stat), err
}

func (f *folder) rename(from, to string) error {
	return uninterrupted(func() error { return unix.Renameat(f.fd, from, f.fd, to) })
}

func (f *folder) link(from, to string) error {
	err := uninterrupted(func() error { return unix.Linkat(f.fd, from, f.fd, to, 0) })
	if errors.Is(err, unix.EPERM) || errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("link it (%v): use a file system that has hard links", err)
	}
	return err
}

func (f *folder) sync() error {
	return uninterrupted(func() error { return unix.Fsync(f.fd) })
}

func (f *folder) remove(name string) error {
	return uninterrupted(func() error { return unix.Unlinkat(f.fd, name, 0) })
}

// unlinkFile leaves a folder as it is, since that is no object.
func unlinkFile(path string) error {
	err := (&folder{unix.AT_FDCWD}).remove(path)
	if err == nil {
		return nil
	}
	if state, statErr := statFile(path); statErr == nil && !state.regular {
		return nil
	}
	return err
}

func removeEmptyFolder(path string) error {
	// A link to a folder must stop the pruning, not count as a folder that is gone.
	err := uninterrupted(func() error { return unix.Rmdir(path) })
	if errors.Is(err, unix.ENOTDIR) {
		return unix.ENOTEMPTY
	}
	return err
}

func statFile(path string) (fileState, error) {
	return (&folder{unix.AT_FDCWD}).stat(path)
}

// openFile spares the five system calls with which os.Open tries the poller.
func openFile(path string) (*os.File, fileState, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_NONBLOCK) // A named pipe would wait for a writer.
	if err != nil {
		return nil, fileState{}, err
	}
	var stat unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(fd, &stat) }); err != nil {
		_ = unix.Close(fd)
		return nil, fileState{}, err
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // NewFile would try the poller too.
	return os.NewFile(uintptr(fd), path), stateOf(&stat), nil
}

func stateOf(stat *unix.Stat_t) fileState {
	return fileState{
		size:     stat.Size,
		modified: time.Unix(stat.Mtim.Unix()),
		id:       stat.Ino,
		regular:  stat.Mode&unix.S_IFMT == unix.S_IFREG,
	}
}

func readStamp(file *os.File) (stamp string, stampable bool) {
	var value [2048]byte // all that S3 allows for metadata
	n, err := unix.Fgetxattr(int(file.Fd()), stampAttribute, value[:])
	if err != nil {
		return "", !errors.Is(err, errors.ErrUnsupported)
	}
	return string(value[:n]), true
}

func writeStamp(file *os.File, stamp string) error {
	err := uninterrupted(func() error { return unix.Fsetxattr(int(file.Fd()), stampAttribute, []byte(stamp), 0) })
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = uninterrupted(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0o666)
		return err
	})
	return fd, err
}

// uninterrupted repeats a call that one of the Go runtime's signals cut short.
func uninterrupted(call func() error) error {
	for {
		err := call()
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
