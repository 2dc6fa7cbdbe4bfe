package main

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

// plantedJSON returns a container with the secret 4242 here and there. A string that holds JSON starts with a bracket, and no other does.
func plantedJSON(rng *rand.Rand, depth int) string {
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	var items []string
	isObject := rng.IntN(2) == 0
	for i := range rng.IntN(4) {
		item := pick(`4242`, `-14242.5e3`, `0.4242`, `7`, `null`, `"4242"`, `"\"42\u00342\\"`, `"é\n4242\/"`, `"plain"`)
		if depth > 0 && rng.IntN(2) == 0 {
			item = plantedJSON(rng, depth-1)
			if rng.IntN(2) == 0 {
				quoted, _ := json.Marshal(item)
				item = string(quoted)
			}
		}
		if isObject {
			item = `"` + pick("k", "4242", `\"4242`) + string(rune('a'+i)) + `":` + item
		}
		items = append(items, item)
	}
	if isObject {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// outline gives the types in a JSON value by encoding/json, also of the JSON in its strings.
func outline(t *testing.T, value any) (counts [4]int) {
	var inner []any
	switch v := value.(type) {
	case json.Number:
		counts[0]++
	case string:
		counts[1]++
		if strings.IndexAny(v, "{[") == 0 {
			parsed, err := parse(v)
			if err != nil {
				t.Errorf("%q: %v", v, err)
			}
			inner = []any{parsed}
		}
	case []any:
		counts[2]++
		inner = v
	case map[string]any:
		counts[3]++
		for _, member := range v {
			inner = append(inner, member)
		}
	}
	for _, each := range inner {
		for i, n := range outline(t, each) {
			counts[i] += n
		}
	}
	return counts
}

func TestEveryLevelKeepsItsShape(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, c := range carriers {
		for _, fields := range []string{"", "doc", "doc.in"} {
			if name == "Avro bytes" && fields == "doc.in" {
				continue // paths lead into strings only
			}
			p := settings{literals: "4242", fields: fields}.start(t)
			for range 60 {
				doc := `{"in":` + plantedJSON(rng, 2) + "}"
				r := c.record(t, doc)
				size := len(valueOf(r))
				err := p.Mend(t.Context(), r)
				after := valueOf(r)
				if err != nil || len(after) != size || p.matcher.Match([]byte(after)) {
					t.Fatalf("%s, fields %q: %q gave %q, %v", name, fields, doc, after, err)
				}
				if outline(t, heldDoc(after, len(doc))) != outline(t, doc) {
					t.Fatalf("%s, fields %q: %q gave %q", name, fields, doc, after)
				}
			}
		}
	}
}
