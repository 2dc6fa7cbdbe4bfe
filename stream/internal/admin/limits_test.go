package admin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestLoggersBeyondTheLimits(t *testing.T) {
	const url, level = "http://localhost/admin/loggers/", `{"level":"INFO"}`
	a := newAPI(true, "")
	if code, _ := a.do(http.MethodPut, url+"x", "", strings.Repeat(" ", maxBody)+level); code != http.StatusBadRequest {
		t.Errorf("a long request gives %d", code)
	}
	code := 0
	for i := range maxLoggers + 1 {
		code, _ = a.do(http.MethodPut, fmt.Sprintf("%s%04d", url, i), "", level)
	}
	if n := len(a.Loggers.snapshot()); code != http.StatusBadRequest || n != maxLoggers {
		t.Errorf("the last gives %d, and there are %d", code, n)
	}
}
