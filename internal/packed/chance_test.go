package packed

// Raw snappy in a field has no magic number, so other data passes for it now and then.

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/sdk/match"
)

func inAvro(field []byte) []byte { return slices.Concat(lengthPrefixes["Avro"](len(field)), field) }

func TestLinesOfTextAreNoRawSnappy(t *testing.T) {
	// From the second 2 on, this is a block of the length "0", in which each line break is a copy.
	text := []byte("Müller 2024-01-05 4100228\r\nplease\r\nUS Total Müller\r\n12.50 tk_0123456789")
	secrets, _ := match.New([]string{"12.50 tk_0123456789"}, nil)
	opened, _ := Open(text)
	if found, err := Search(text, secrets); opened != nil || !found || err != nil {
		t.Errorf("opened %t, found %t, %v", opened != nil, found, err)
	}
}

func TestChanceBlockHidesNothingAndIsNotCompressedAnew(t *testing.T) {
	// A string ends in a length, a size and a literal. The fields 31, 1 and 0 then read as a copy.
	value := []byte("\x00\x00\x00\x00\x07\x38token=7hQ* <0123456789abcdef\x3e\x02\x00")
	opened, err := Open(value)
	if opened == nil || err != nil || len(opened.Views) != 2 {
		t.Fatalf("the value does not pass for a block: %v", err)
	}
	secrets, _ := match.New([]string{"7hQ* <0123"}, nil)
	if found, _ := Search(value, secrets); !found {
		t.Error("a secret that reaches into the block is not found")
	}
	// A regex may match what the copy repeats, which the record does not hold.
	content := bytes.Clone(opened.Views[1].Data)
	copy(content[8:], strings.Repeat("*", len(content)))
	if closed, err := opened.Close([][]byte{opened.Views[0].Data, content}); !errors.Is(err, ErrNoFit) {
		t.Errorf("%q became %q: %v", value, closed, err)
	}
}

func TestChanceBlockGivesWayToDataThatItCutsInto(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 1))
	for _, f := range []form{zlibForm, gzipForm, rawForm} {
		field := inAvro(f.pack(splitByACopy(random)))
		// A literal, a copy, and a literal that takes in the start of the field.
		const taken = 11
		block := []byte{2 + 4 + taken, 1 << 2, 'U', 'S', 1, 2, (taken - 1) << 2}
		value := slices.Concat(lengthPrefixes["Avro"](len(block)+taken), block, field)
		opened, err := Open(value)
		if opened == nil || err != nil || opened.root.inner[0].end != len(value) {
			t.Errorf("%s is not opened: %v", f.name, err)
		}
	}
}

// A changed block is padded to its old length, in a way that no producer writes.
func TestRawSnappyInAFieldIsStillOpenedAfterAMask(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 2))
	for range 1_000 {
		first := make([]byte, 8+random.IntN(60))
		for i := range first {
			first[i] = byte('a' + random.IntN(26))
		}
		plain := fmt.Appendf(nil, `{"%s":"%s","b":"%s","first":"%s","token":"%s"}`,
			strings.Repeat("a", random.IntN(30)), strings.Repeat("some ", random.IntN(9)), secret[:16], first, secret)
		block := rawForm.pack(plain)
		if bytes.HasSuffix(block, plain) {
			continue
		}
		opened, _ := Open(inAvro(block))
		if opened == nil {
			t.Fatalf("%q is not opened", block)
		}
		content := bytes.Replace(plain, first, bytes.Repeat([]byte("*"), len(first)), 1)
		closed, err := opened.Close([][]byte{opened.Views[0].Data, content})
		if errors.Is(err, ErrNoFit) {
			continue
		}
		if found, searchErr := Search(closed, matcher); !found || err != nil {
			t.Fatalf("%v, %v: the second secret is not found in %q", err, searchErr, closed)
		}
	}
}

func TestShortPaddedRawSnappyIsOpened(t *testing.T) {
	plain := []byte(`["aaaaaaaaaaaaaaaaaaaaaaaa"]`)
	for size := 16; size < 40; size++ {
		block, err := rawSnappyFormat.compress(plain, nil, size)
		if back, _ := rawForm.unpack(block); err != nil || len(block) != size || !bytes.Equal(back, plain) {
			t.Fatalf("%d bytes: %q, %v", size, block, err)
		}
		for _, value := range [][]byte{block, base64.StdEncoding.AppendEncode(nil, block)} {
			if opened, _ := Open(value); opened == nil || !bytes.Equal(opened.Content(), plain) {
				t.Errorf("%q is not opened", value)
			}
		}
	}
}
