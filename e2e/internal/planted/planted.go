// Package planted invents log dirs in which a value is planted, with a command that
// is meant to remove it, and judges what that command left. It imports nothing of kmend's:
// it reads with the standard library, franz-go, goavro and Google's Protobuf.
package planted

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// Case is one log dir and one command. All of its planted records share their place,
// format and encoding, so that a problem with one cannot hide a false success with another.
type Case struct {
	// Kind says what the selection is, and what is wrong with it.
	Kind string
	// Traits name the format, the place, the encodings and the compressions.
	Traits []string
	// Mendable says that the selection is right, and that the manual gives no reason to leave a record.
	Mendable bool
	// Args are the flags of rewrite and scan. Their paths are relative to the case's folder.
	Args []string
	// RewriteArgs are further flags that only rewrite takes.
	RewriteArgs []string

	random *rand.Rand
	files  map[string]string
	format *format
	// value is what must go.
	value string
	// layers lie around the value at each of its spots, and valueLayers around a record's whole value.
	layers, valueLayers stack
	records             []record
	segment             []byte
}

// A record is a bystander unless it has spots.
type record struct {
	key, value, header []byte
	// spots are the leaves that hold the planted value: "key", "header", or "value" and a path.
	spots []string
	// editable are further leaves that the command may change.
	editable []string
}

// New returns the case of this number. It depends on the seed and the number alone.
func New(seed uint64, number int) *Case {
	c := &Case{
		random: rand.New(rand.NewPCG(seed, uint64(number))),
		files:  map[string]string{"logs/meta.properties": "version=0\nbroker.id=1\n"},
		Args:   []string{"--data-dir", "logs"},
	}
	if number%2 == 0 {
		c.plantSecret()
	} else {
		c.plantPerson()
	}
	if len(c.format.schemaFiles) > 0 {
		c.Args = append(c.Args, "--schema-dir", "schemas")
	}
	for name, text := range c.format.schemaFiles {
		c.files["schemas/"+name] = text
	}
	c.segment = c.buildSegment()
	c.files[segmentPath] = string(c.segment)
	return c
}

// Write puts the log dir, the lists and the schemas into a folder.
func (c *Case) Write(dir string) error {
	for name, content := range c.files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *Case) String() string {
	text := fmt.Sprintf("%s; %s\nplanted: %q\nlayers from the inside: %v, and around the whole value: %v\nflags: %q %q",
		c.Kind, strings.Join(c.Traits, ", "), c.value, c.layers.names(), c.valueLayers.names(), c.Args, c.RewriteArgs)
	if list, ok := c.files[listFile]; ok {
		text += fmt.Sprintf("\n%s: %q", listFile, list)
	}
	for offset, r := range c.records {
		if len(r.spots) > 0 {
			text += fmt.Sprintf("\noffset %d, at %v: key %.200q, header %.200q, value %.500q", offset, r.spots, r.key, r.header, r.value)
		}
	}
	return text
}

const (
	listFile      = "list.txt"
	lowerCase     = "abcdefghijklmnopqrstuvwxyz"
	alphanumerics = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *Case) oneIn(n int) bool { return c.random.IntN(n) == 0 }

func (c *Case) word(alphabet string, length int) string {
	letters := []rune(alphabet)
	word := make([]rune, length)
	for i := range word {
		word[i] = pick(c.random, letters...)
	}
	return string(word)
}

func (c *Case) sentence() string {
	words := make([]string, 3+c.random.IntN(20))
	for i := range words {
		words[i] = pick(c.random, "order", "shipped", "to", "the", "São Paulo", "depot", "retry", "50%", "a/b", "paid", "late", "invoice")
	}
	return strings.Join(words, " ")
}

// choosePlanted returns, for each record of a new log, its rank among the planted ones, or -1.
func (c *Case) choosePlanted(planted int) []int {
	ranks := c.random.Perm(planted + 4 + c.random.IntN(12))
	for i, rank := range ranks {
		if rank >= planted {
			ranks[i] = -1
		}
	}
	return ranks
}
