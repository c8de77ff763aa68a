package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/klauspost/compress/s2"
)

// shelf keeps bytes for a while: in memory at first, and then in a temporary file. It is safe for concurrent use.
type shelf struct {
	room Room

	mu                     sync.Mutex
	memoryBytes, diskBytes int64
	file                   *os.File
}

// shelved is either in memory or at an offset.
type shelved struct {
	data         []byte
	offset       int64
	size         uint32
	checksum     uint32
	isCompressed bool
}

// maxPlainBytes is how much of an ample disk is filled before it is worth a sixth of a sort's time to compress.
const maxPlainBytes = 1 << 30

// scratches has the buffers for compressed bytes.
var scratches = sync.Pool{New: func() any { return new([]byte) }}

// put does not keep the slice.
func (s *shelf) put(data []byte) (shelved, error) {
	if s.takeMemory(len(data)) {
		return shelved{data: slices.Clone(data)}, nil
	}
	item := shelved{isCompressed: s.mustCompress(len(data))}
	if item.isCompressed {
		scratch := scratches.Get().(*[]byte)
		defer scratches.Put(scratch)
		//nolint:staticcheck // Its successor is another module, and these bytes never outlive the process.
		*scratch = s2.Encode(resize(*scratch, s2.MaxEncodedLen(len(data))), data)
		data = *scratch
	}
	item.size, item.checksum = uint32(len(data)), crc32.ChecksumIEEE(data)
	var err error
	item.offset, err = s.takeDisk(len(data))
	if err == nil {
		_, err = s.file.WriteAt(data, item.offset)
	}
	switch {
	case errors.Is(err, ErrNoRoom) || errors.Is(err, syscall.ENOSPC):
		return item, ErrNoRoom
	case err != nil:
		return item, spillError(err)
	}
	return item, nil
}

// spillError wraps nothing, since the fault is not that of a source.
func spillError(err error) error {
	return fmt.Errorf("sorting needs a temporary file (%s); set TMPDIR to a folder on a sound disk", err.Error())
}

func (s *shelf) takeMemory(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := s.memoryBytes+int64(bytes) <= s.room.Memory
	if fits {
		s.memoryBytes += int64(bytes)
	}
	return fits
}

func (s *shelf) mustCompress(bytes int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.diskBytes+int64(bytes) > min(s.room.Disk/8, maxPlainBytes)
}

func (s *shelf) takeDisk(bytes int) (offset int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.diskBytes+int64(bytes) > s.room.Disk {
		return 0, ErrNoRoom
	}
	if s.file == nil {
		s.file, err = os.CreateTemp("", "deltasync-sort-")
		if err != nil {
			return 0, err
		}
		_ = os.Remove(s.file.Name()) // So that no row outlasts a killed process. Windows refuses.
	}
	offset = s.diskBytes
	s.diskBytes += int64(bytes)
	return offset, nil
}

// appendTo appends what was put.
func (s *shelf) appendTo(dst []byte, item shelved) ([]byte, error) {
	if item.data != nil {
		return append(dst, item.data...), nil
	}
	scratch := scratches.Get().(*[]byte)
	defer scratches.Put(scratch)
	*scratch = resize(*scratch, int(item.size))
	if _, err := s.file.ReadAt(*scratch, item.offset); err != nil {
		return nil, spillError(err)
	}
	if crc32.ChecksumIEEE(*scratch) != item.checksum {
		return nil, spillError(errors.New("it does not hold what was written"))
	}
	if !item.isCompressed {
		return append(dst, *scratch...), nil
	}
	size, err := s2.DecodedLen(*scratch)
	if err != nil {
		return nil, spillError(err)
	}
	dst = slices.Grow(dst, size)
	if _, err := s2.Decode(dst[len(dst):][:size], *scratch); err != nil {
		return nil, spillError(err)
	}
	return dst[:len(dst)+size], nil
}

func (s *shelf) clear() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed.
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}
