package blank

import (
	"encoding/hex"
	"math/rand/v2"
	"net/mail"
	"net/netip"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/internal/logical"
)

var shapes = map[string]string{
	"Anna": "", "Ada": "", "Anna Smith": "", "12 Main St.": "", "Washington": "",
	"01234": "00000", "-12.50": "000.00", "+4915112345": "+0000000000", "1.5e-3": "0.0000",
	"65a1b2c3d4e5f60718293a4b": "000000000000000000000000", "0xFF12": "0x0000",
	"YWJj": "AAAA", "Kg==": "AA==", "eyJ1aWQiOjd9_-aB1": "", "eyJ1aWQiOjd9_-aB12": "AAAAAAAAAAAAAAAAAA",
	"a@b.c": "x@x.x", "anna@mail.test": "xxxxxxxxx@x.xx",
	"192.168.1.77": "0.10.100.100", "10.1.0.0/16": "0.0.0.10/32", "2001:db8::1": "::0:0:0:0:0", "08:00:2b:01:02:03": "00:00:00:00:00:00",
	"https://anna.test/me?q=1": "https://x.xx/xxxxxxxxxxx", "mailto:anna@b.test": "mailto:xxxxxx@x.xx",
	"08:15:00Z": "00:00:00Z", "1985-04-12Z": "1970-01-01Z", "12.04.1985": "01.01.1970", "1985/04/12 10:11": "1970/01/01 00:00",
	"1985-04-12T23:20:50-05:00[America/Lima]": "1970-01-01T00:00:00+00:00[UTC]",
	"Fri, 12 Apr 1985 23:20:50 GMT":           "Thu, 01 Jan 1970 00:00:00 GMT",
	"P1Y-2M3DT4H5M6.78S":                      "P0Y00M0DT0H0M0.00S",
	`{"a":1}`:                                 "{}     ",
}

func TestShapes(t *testing.T) {
	for text, want := range shapes {
		if got, _ := Shape(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzShape(f *testing.F) {
	for text := range shapes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := Shape(text)
		if again, _ := Shape(got); ok && (again != got || len(got) > len(text)) {
			t.Fatalf("%q became %q, and then %q", text, got, again)
		}
	})
}

func TestAddressesOfEveryLengthParse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		var raw [16]byte
		for i := range raw {
			raw[i] = byte(random.IntN(256) >> random.IntN(24))
		}
		address := netip.AddrFrom16(raw)
		if random.IntN(2) == 0 {
			address = netip.AddrFrom4([4]byte(raw[:4]))
		}
		got, _ := Shape(address.String())
		if parsed, err := netip.ParseAddr(got); err != nil || parsed.Is4() != address.Is4() || len(got) != len(address.String()) {
			t.Fatalf("%s became %s", address, got)
		}
		network := netip.PrefixFrom(address, random.IntN(address.BitLen())).Masked().String()
		got, _ = Shape(network)
		if parsed, err := netip.ParsePrefix(got); err != nil || parsed != parsed.Masked() || len(got) != len(network) {
			t.Fatalf("%s became %s", network, got)
		}
	}
	for n := 1; n < 200; n++ {
		old := strings.Repeat("a", n) + "@b"
		got, _ := Shape(old)
		if _, err := mail.ParseAddress(got); err != nil || len(got) != len(old) || strings.Index(got, "@") > 64 {
			t.Fatalf("%s became %s", old, got)
		}
	}
}

func TestGeometriesLoseOnlyTheirCoordinates(t *testing.T) {
	// C stands for a coordinate.
	for _, form := range []string{
		"01 01000000 CC", "00 00000001 CC", "01 010000a0 e6100000 CCC", "01 b90b0000 CCCC", "01 02000000 02000000 CC CC",
		"01 03000000 01000000 04000000 CC CC CC CC", "01 07000000 02000000 01 04000000 01000000 01 01000000 CC 01 01000000 CC",
	} {
		form = strings.ReplaceAll(form, " ", "")
		old, _ := hex.DecodeString(strings.ReplaceAll(form, "C", "0123456789abcdef"))
		got, err := Type{Logical: logical.WKB}.Bytes(old)
		if err != nil || hex.EncodeToString(got) != strings.ReplaceAll(form, "C", "0000000000000000") {
			t.Errorf("%s became %x, %v", form, got, err)
		}
		if _, err := (Type{Logical: logical.WKB}).Bytes(old[:len(old)-1]); err == nil {
			t.Errorf("%s was read without its last byte", form)
		}
	}
}

func FuzzGeometry(f *testing.F) {
	f.Add([]byte("\x01\x04\x00\x00\x00\x01\x00\x00\x00\x01\x01\x00\x00\x000123456789abcdef"))
	f.Fuzz(func(t *testing.T, old []byte) {
		got, err := Type{Logical: logical.WKB}.Bytes(old)
		if err != nil {
			return
		}
		if again, err := (Type{Logical: logical.WKB}).Bytes(got); err != nil || string(again) != string(got) {
			t.Fatalf("%x became %x, and then %x, %v", old, got, again, err)
		}
	})
}
