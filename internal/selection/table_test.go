package selection

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func TestColumn(t *testing.T) {
	const plain = "name,email\nAnna,anna@example.com\nBen,ben@example.com\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	for _, table := range []string{
		plain, utf16, strings.ReplaceAll(plain, "\n", "\r"),
		"\ufeffsep=;\r\nEmail\r\n\"Requests\" of May;;\r\nName; EMAIL ;Note\r\nM\xfcller, Anna;anna@example.com;\"two\nlines\"\r\n;;\r\n\r\nBen;ben@example.com\r\n",
		"email\nanna@example.com\n\nben@example.com",
		"\"email\",\"id\"\n\"anna@example.com\",1\nNULL,2\n\\N,3\n,4\nemail,id\nben@example.com,5,,\n",
	} {
		var spec Spec
		if err := (Lists{KeyFiles: []string{"-"}, Column: "email"}).AddTo(&spec, strings.NewReader(table)); err != nil || !slices.Equal(spec.Keys, []string{"anna@example.com", "ben@example.com"}) {
			t.Errorf("%q: %q, %v", table, spec.Keys, err)
		}
	}
	var spec Spec
	if err := (Lists{SecretFiles: []string{"-"}, Column: "b"}).AddTo(&spec, strings.NewReader("a;b\n1;token=x,y\n2;\"p,q;r\"\n")); err != nil ||
		!slices.Contains(spec.Secrets, "token=x,y") || !slices.Contains(spec.Secrets, "p,q;r") {
		t.Errorf("cells with separators: %q, %v", spec.Secrets, err)
	}
}

func TestTablesThatAreRefused(t *testing.T) {
	for table, want := range map[string]string{
		"name,mail\nAnna,anna@example.com\n":                       `no row has the heading "email"`,
		"email,Email\nanna@example.com,x\n":                        "line 1 has the heading \"email\" twice",
		"title\nname,email\nSchmidt, Anna,anna@example.com\n":      "line 3 has more cells",
		"email,name\nanna@example.com,Anna\n(1 row)\n":             "line 3 has fewer cells",
		"email,name\nanna@example.com,\"Anna\nben@example.com,B\n": "line 2 has a quote out of place",
		"email,name\n\"anna@example.com\nben@example.com\",x\n":    "line 2 has a line break",
		"title\nemail;name\n\n1,23E+15;Anna\n":                     "line 4 is a number that a spreadsheet has rounded",
		"email,name\n":                                             "the list is empty",
	} {
		err := Lists{IDFiles: []string{"-"}, Column: "email"}.AddTo(new(Spec), strings.NewReader(table))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "anna") {
			t.Errorf("%q: %v, want %q", table, err, want)
		}
	}
}

func TestIdentityOfIDs(t *testing.T) {
	identities := func(list string) []string {
		var spec Spec
		if list != "" {
			if err := (Lists{IDFiles: []string{"-"}}).AddTo(&spec, strings.NewReader(list)); err != nil {
				t.Fatal(err)
			}
		}
		s, err := New(spec, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		return []string{s.Identity(), s.ContentIdentity(), s.IdentityWithoutSecrets()}
	}
	stored := []string{`[] "" [] 0 9223372036854775807 "" "" [] [] [] []`, `[] [] [] []`, `[] "" [] 0 9223372036854775807 "" "" [] 0 0 []`}
	if got := identities(""); !slices.Equal(got, stored) {
		t.Errorf("without ids: %q", got)
	}
	both, reordered, one := identities("anna\nbert"), identities("BERT\nanna\nanna"), identities("anna")
	for i := range both {
		if both[i] != reordered[i] || both[i] == one[i] {
			t.Errorf("got %q, %q and %q", both[i], reordered[i], one[i])
		}
	}
}

func FuzzReadColumn(f *testing.F) {
	f.Add("title\r\na;id\r\n1;\"x\"\"y\"\r\n")
	f.Add("id\rx\r")
	f.Fuzz(func(t *testing.T, table string) {
		list, _, err := readColumn(strings.NewReader(table), "id")
		if lines := strings.Count(table, "\n") + strings.Count(table, "\r"); err == nil && strings.Count(string(list), "\n") > lines {
			t.Errorf("%q has more lines than the table", list)
		}
	})
}
