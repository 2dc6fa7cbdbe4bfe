package match

import "testing"

// The examples of docs/matching.md.
func TestFormsInTheManual(t *testing.T) {
	m, err := New([]string{"p@ss/w0rd!"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		`p@ss/w0rd!`: true, `p\u0040ss\/w0rd!`: true, `p%40ss%2Fw0rd%21`: true, `p\\u0040ss%2Fw0rd!`: true, `dXNlcjpwQHNzL3cwcmQh`: true,
		`P@SS/W0RD!`: false, `704073732f7730726421`: false,
	} {
		if got := m.Match([]byte(text)); got != want {
			t.Errorf("Match(%q) = %v", text, got)
		}
	}
}
