//go:build !amd64

package packed

func nextRun(data []byte) (start int, binary bool) { return nextRunPortable(data) }
