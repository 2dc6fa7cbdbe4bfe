package packed

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/match"
)

var lengthPrefixes = map[string]func(n int) []byte{
	"Avro":     func(n int) []byte { return binary.AppendVarint([]byte("\x00\x00\x00\x00\x07"), int64(n)) },
	"Protobuf": func(n int) []byte { return binary.AppendUvarint([]byte("\x08\x96\x01\x12"), uint64(n)) },
	"Thrift":   func(n int) []byte { return binary.BigEndian.AppendUint32([]byte("\x0b\x00\x01"), uint32(n)) },
	"BSON":     func(n int) []byte { return append(binary.LittleEndian.AppendUint32([]byte("\x05b\x00"), uint32(n)), 0) },
}

// The secret's first half stands before it, so that the block has only a copy for that half.
func splitByACopy(random *rand.Rand) []byte {
	noise := make([]byte, []int{0, 20, 100, 400, 70_000}[random.IntN(5)])
	for i := range noise {
		noise[i] = byte('0' + random.IntN(43))
	}
	return fmt.Appendf(nil, `{"a":"%s","b":"%s","token":"%s"%s}`, noise, secret[:16], secret, strings.Repeat(`,"c":"some more"`, random.IntN(9)))
}

func TestRawSnappyInABytesFieldIsFoundAndMasked(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 1))
	for name, prefix := range lengthPrefixes {
		hidden := 0
		for range 60 {
			plain := splitByACopy(random)
			block := rawForm.pack(plain)
			before := prefix(len(block))
			after := []byte("\x04ok"[:3*random.IntN(2)])
			value := slices.Concat(before, block, after)
			if found, err := Search(value, matcher); !found || err != nil {
				t.Fatalf("%s: found %t, %v in %q", name, found, err, value)
			}
			if holdsSecret(value) {
				continue
			}
			hidden++
			opened, _ := Open(value)
			closed, err := mask(opened)
			if err != nil || len(closed) != len(value) || !bytes.HasPrefix(closed, before) || !bytes.HasSuffix(closed, after) {
				t.Fatalf("%s: %v: %q became %q", name, err, value, closed)
			}
			got, err := rawForm.unpack(closed[len(before):][:len(block)])
			if err != nil || !bytes.Equal(got, masked(plain)) {
				t.Fatalf("%s: %v: the field holds %q", name, err, got)
			}
		}
		if hidden < 20 {
			t.Errorf("%s: only %d blocks hid the secret", name, hidden)
		}
	}
}

func TestOrdinaryAvroHasNoRawSnappy(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 2))
	for range 20_000 {
		value := []byte{0, 0, 0, 0, 1}
		for range 30 {
			value = binary.AppendVarint(value, random.Int64N(1<<random.IntN(24))-3)
			if text := "some words of a note"[:random.IntN(20)]; random.IntN(3) == 0 {
				value = append(binary.AppendVarint(append(value, 2), int64(len(text))), text...)
			}
		}
		if opened, err := Open(value); opened != nil || err != nil {
			t.Fatalf("%q is opened: %v", value, err)
		}
	}
}

func TestEndlessStartsOfRawSnappyAreGivenUp(t *testing.T) {
	// Each literal holds the size of a block that begins with the next one, and never ends.
	value := bytes.Repeat([]byte("\xf0\x03\xff\xff\xff\x7f"), 50_000)
	if _, err := Open(value); !errors.Is(err, errTooManyStarts) {
		t.Errorf("got %v", err)
	}
}

// The quick ways go by runs of digits, in steps of so many runs and so many bytes.
func TestShortPackedTextIsFoundAmongAnyNumberOfIds(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 3))
	const short = "abcdabcdabcdabcd-1"
	secrets, _ := match.New([]string{short}, nil)
	spellings := []func([]byte) string{base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString, hex.EncodeToString}
	for range 3_000 {
		f := []form{zlibForm, zstdForm, gzipForm, rawForm}[random.IntN(4)]
		spell := spellings[random.IntN(len(spellings))]
		if f.name == rawForm.name {
			spell = spellings[0]
		}
		ids := strings.Repeat(`"9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d",`, []int{random.IntN(30), 0}[random.IntN(2)])
		spaces := strings.Repeat(" ", []int{random.IntN(70), textStep - random.IntN(70)}[random.IntN(2)])
		stored := f.pack([]byte(strings.Repeat("abcd", random.IntN(40)) + short))
		value := fmt.Appendf(nil, `[%s%s"%s"%s]`, ids, spaces, spell(stored), []string{"", `,"\n"`}[random.IntN(2)])
		opened, _ := Open(value)
		if found, err := Search(value, secrets); opened == nil || !found || err != nil {
			t.Fatalf("%s: opened %t, found %t, %v in %q", f.name, opened != nil, found, err, value)
		}
	}
}
