package proc

import (
	"os"
	"syscall"
)

// regionSize leaves room for a full frame and for a reply that grew it. Only
// pages that were touched take memory, and larger frames travel inline.
const regionSize = 8 << 20

// sharedMemory carries the frames of one process, and is never given to another.
type sharedMemory struct {
	requestFile, replyFile *os.File
	requests, replies      []byte
}

func newSharedMemory() (*sharedMemory, error) {
	m := &sharedMemory{}
	var err error
	if m.requestFile, m.requests, err = newRegion("kmend-requests", regionSize, true); err != nil {
		return nil, err
	}
	if m.replyFile, m.replies, err = newRegion("kmend-replies", regionSize, false); err != nil {
		m.release()
		return nil, err
	}
	return m, nil
}

func (m *sharedMemory) release() {
	if m == nil {
		return
	}
	closeAll([]*os.File{m.requestFile, m.replyFile})
	for _, region := range [][]byte{m.requests, m.replies} {
		_ = syscall.Munmap(region) // fails only for a region that was never mapped
	}
}
