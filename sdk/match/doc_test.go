package match

import "testing"

// The examples of docs/reference/matching.md.
func TestFormsInTheManual(t *testing.T) {
	m, err := New([]string{"p@ss/w0rd!"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`p@ss/w0rd!`: true, `p\u0040ss\/w0rd!`: true, `p%40ss%2Fw0rd%21`: true, `p\\u0040ss%2Fw0rd!`: true, `dXNlcjpwQHNzL3cwcmQh`: true,
		`cCU0MHNzJTJGdzByZCUyMQ==`: true, `704073732f7730726421`: true, "p\x00@\x00s\x00s\x00/\x00w\x000\x00r\x00d\x00!\x00": true,
		`P@SS/W0RD!`: false, `p&#64;ss/w0rd!`: false, `70 40 73 73 2f 77 30 72 64 21`: false,
	} {
		if got := m.Match([]byte(text)); got != want {
			t.Errorf("Match(%q) = %v", text, got)
		}
	}
}
