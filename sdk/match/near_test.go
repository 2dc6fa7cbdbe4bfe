package match

import (
	"slices"
	"strings"
	"testing"
)

func TestNearMisses(t *testing.T) {
	const s = "Zq7mT2xK9vB4nL8cR1yH"
	token := []NearMiss{{Number: 1, Token: true}}
	otherCase := []NearMiss{{Number: 1}}
	for _, tt := range []struct {
		name, list string
		records    []string
		want       []NearMiss
	}{
		{"a header", "Authorization: Bearer " + s, []string{s}, token},
		{"a comment", s + "  # prod", []string{s}, token},
		{"a short secret and a comment", "hunter22 # prod", []string{"pw=hunter22"}, token},
		{"a short secret in quotes and a comment", "\"hunter22\",\t// prod", []string{"hunter22"}, token},
		{"a short secret and a note", "- 4711 (old) # pin", []string{"4711"}, token},
		{"a comment's word", "hunter22 # prod", []string{"prod"}, nil},
		{"a sign within a secret", "hunter22#prod", []string{"hunter22"}, nil},
		{"a quoted line with a sign", `"hunter22 # prod"`, []string{"hunter22"}, nil},
		{"a row", "17," + s, []string{s}, token},
		{"a row of quoted cells", `"17","` + s + `"`, []string{s}, token},
		{"a member", `"name": "` + s + `",`, []string{s}, token},
		{"a user", "Admin:" + s, []string{s}, token},
		{"a token with punctuation", "17,ab:cd=ef#gh:ij=kl", []string{"ab:cd=ef#gh:ij=kl"}, token},
		{"a URL", "postgres://app:" + s + "@db/prod", []string{s}, token},
		{"a full stop", s + ".", []string{s}, token},
		{"bold", "**" + s + "**", []string{s}, token},
		{"bold in a sentence", "It is **" + s + "**.", []string{s}, token},
		{"another address at the host", "anna@a-long-company-name.test", []string{"bert@a-long-company-name.test"}, nil},
		{"another JWT", "eyJhbGciOiJIUzI1NiJ9." + s, []string{"eyJhbGciOiJIUzI1NiJ9.e30"}, nil},
		{"a token in base64", "17," + s, []string{b64("u:" + s)}, token},
		{"a later line", "first\nsecond;\n17," + s, []string{"first", s}, []NearMiss{{Number: 3, Token: true}}},
		{"a short token", "17," + s[:15], []string{s}, nil},
		{"the line is found elsewhere", "Bearer " + s, []string{s, "Bearer " + s}, nil},
		{"the token is listed too", "Bearer " + s + "\n" + s, []string{s}, nil},
		{"a reading is found", s + ",", []string{s}, nil},
		{"a quoted line", `"Bearer ` + s + `"`, []string{s, "BEARER " + s}, nil},
		{"capitals", "ANNA@x.test", []string{"anna@x.test"}, otherCase},
		{"capitals beside the secret", "anna@x.test", []string{"anna@x.test Anna%40x.test"}, otherCase},
		{"capitals in base64", "anna@x.test", []string{b64("ANNA@X.TEST")}, otherCase},
		{"capitals beyond ASCII", "émile@x.test", []string{"Émile@x.test"}, otherCase},
		{"both cases are listed", "anna@x.test\nANNA@x.test", []string{"anna@x.test", "ANNA@x.test"}, nil},
		{"no letter differs", "anna@x.test", []string{"anna`x.test"}, nil},
		{"nothing is left", "17," + s, []string{strings.Repeat("*", 23)}, nil},
	} {
		t.Run(tt.name, func(t *testing.T) {
			literals, err := ParseList([]byte(tt.list))
			if err != nil {
				t.Fatal(err)
			}
			m := compile(t, literals)
			for _, record := range tt.records {
				listed := slices.ContainsFunc(literals, func(literal string) bool { return strings.Contains(record, literal) })
				if m.Match([]byte(record)) != listed {
					t.Errorf("Match(%q) = %t", record, !listed)
				}
			}
			if got := m.NearMisses(); !slices.Equal(got, tt.want) {
				t.Errorf("got %v, want %v", got, tt.want)
			}
			got, ok := m.NearMissIn([]byte(tt.records[0]))
			if len(tt.records) == 1 && (ok != (tt.want != nil) || ok && got != tt.want[0]) {
				t.Errorf("in the record: got %v, %t, want %v", got, ok, tt.want)
			}
		})
	}
}

func TestOtherCaseIsNotedInLongLists(t *testing.T) {
	for _, length := range []int{6, 12, 40} {
		secrets := tokens(3000, length)
		m := compile(t, secrets)
		for _, secret := range secrets {
			swapped := strings.Map(func(r rune) rune {
				if r >= 'A' {
					return r ^ 0x20
				}
				return r
			}, secret)
			m.Match([]byte("some text " + swapped + " and some more"))
		}
		if got := len(m.NearMisses()); got != len(secrets) {
			t.Errorf("of %d secrets of %d bytes, %d were noted", len(secrets), length, got)
		}
	}
}
