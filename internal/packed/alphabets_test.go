package packed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"testing"
)

func TestBase64WithoutSignsTakesItsNeighboursAlphabet(t *testing.T) {
	for name, encodings := range map[string][]*base64.Encoding{
		"for URLs": {base64.URLEncoding}, "standard, unpadded": {base64.RawStdEncoding}, "both": {base64.StdEncoding, base64.URLEncoding},
	} {
		t.Run(name, func(t *testing.T) {
			var alphabets Alphabets
			var all []*Opened
			for i := range 400 {
				// Some codecs will not do: zstd's magic number, for one, always has a sign in base64.
				stored := rawForm.pack(fmt.Appendf(nil, `{"uid":%d,"token":%q,"note":%q}`, i*7919, secret, []string{"a", "???"}[i/2%2]))
				opened, err := Open(encodings[i%len(encodings)].AppendEncode(nil, stored))
				if opened == nil || err != nil {
					t.Fatalf("value %d was not opened: %v", i, err)
				}
				alphabets.Add(opened)
				all = append(all, opened)
			}
			withoutSigns := 0
			for i, opened := range all {
				if !bytes.ContainsAny(opened.root.data, "+/-_") {
					withoutSigns++
				}
				// Three question marks give a sign at any alignment.
				var views [][]byte
				for _, view := range opened.Views {
					views = append(views, bytes.ReplaceAll(view.Data, []byte(secret[:4]), []byte("???x")))
				}
				closed, err := opened.Close(views)
				if errors.Is(err, ErrNoFit) && len(encodings) > 1 {
					continue
				}
				if _, decodeErr := encodings[i%len(encodings)].AppendDecode(nil, closed); err != nil || decodeErr != nil {
					t.Fatalf("value %d: %v, %v", i, err, decodeErr)
				}
			}
			if withoutSigns == 0 {
				t.Error("every value showed its alphabet")
			}
		})
	}
}
