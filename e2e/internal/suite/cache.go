package suite

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Cached returns the named folder of KAFKA_CACHE (~/.cache/kafka-jars). On first
// use, fill puts the downloads there, with the programs that it needs.
func Cached(t testing.TB, folder string, fill func(dir string) error, needs ...string) string {
	t.Helper()
	home, _ := os.UserHomeDir()
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	dir := filepath.Join(cmp.Or(os.Getenv("KAFKA_CACHE"), filepath.Join(cache, "kafka-jars")), folder)
	marker := filepath.Join(dir, "complete")
	if _, err := os.Stat(marker); err == nil {
		return dir
	}
	Need(t, needs...)
	Must(t, os.MkdirAll(dir, 0o755))
	lock, err := os.Open(dir)
	Must(t, err)
	defer lock.Close()
	Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	if _, err := os.Stat(marker); err == nil { // another test was quicker
		return dir
	}
	for range 3 { // each try keeps what the last one fetched
		if err = fill(dir); err == nil {
			Must(t, os.WriteFile(marker, nil, 0o644))
			return dir
		}
	}
	t.Fatalf("download into %s: %v", dir, err)
	return ""
}
