package mediaserver

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
)

const blockBytes = 64 << 10

// tracked is a file that knows which of its blocks were read. Padding does not count.
type tracked struct {
	file   *os.File
	size   int64
	blocks int

	mu     sync.Mutex
	unread map[int64]bool
}

func track(file *os.File) (*tracked, error) {
	t := &tracked{file: file, unread: map[int64]bool{}}
	block, padding := make([]byte, blockBytes), make([]byte, blockBytes)
	for {
		n, err := file.ReadAt(block, t.size)
		if !bytes.Equal(block[:n], padding[:n]) {
			t.unread[t.size/blockBytes] = true
		}
		t.size, t.blocks = t.size+int64(n), len(t.unread)
		if errors.Is(err, io.EOF) {
			return t, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (t *tracked) ReadAt(p []byte, offset int64) (int, error) {
	n, err := t.file.ReadAt(p, offset)
	t.mu.Lock()
	defer t.mu.Unlock()
	for block := offset / blockBytes; n > 0 && block*blockBytes < offset+int64(n); block++ {
		delete(t.unread, block)
	}
	return n, err
}

func (t *tracked) share() float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return 1 - float64(len(t.unread))/float64(max(t.blocks, 1))
}
