package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// inString returns a text as a JSON string, so many times over.
func inString(text string, times int) string {
	for range times {
		quoted, _ := json.Marshal(text) // a string cannot fail
		text = string(quoted)
	}
	return text
}

// tryValue tries a plugin on a record with this value.
func tryValue(code int, says, value string, args ...string) beyond {
	return beyond{append([]string{"plugin", "try", "--updater"}, args...), strings.NewReader(`{"value":` + inString(value, 1) + "}"), code, says}
}

func beyondPlugins(t *testing.T) map[string]beyond {
	underSchema := func(says, name, schema, payload string, args ...string) beyond {
		folder := filepath.Dir(writeFile(t, name, schema))
		return beyond{append([]string{"plugin", "try", "--schema-dir", folder, "--updater"}, args...), strings.NewReader(framedLine(1, payload)), 4, says}
	}
	embedded := `{"a":"b"}`
	for range 17 {
		embedded = `{"a":` + inString(embedded, 1) + "}"
	}
	deep := `{"type":"record","name":"R","fields":[{"name":"a","type":` + strings.Repeat(`{"type":"array","items":`, 201) + `"int"` + strings.Repeat("}", 201) + "}]}"
	wide := `{"schema":{"type":"struct","fields":[` + numbered(`{"field":"f%d","type":"int8","optional":true},`, 100_001) +
		`{"field":"s","type":"struct","optional":true,"fields":[]}]},"payload":{}}`
	return map[string]beyond{
		"embedded JSON":   tryValue(4, "limit of 16 levels", embedded, "edit", "--set", "do=remove value"+strings.Repeat(".a", 18)),
		"quotes":          tryValue(4, "limit of 8 layers", inString("{}", 9), "fix-json", "--set", "unquote=true"),
		"exponent":        underSchema("more than 4 digits", "1.json", `{"type":"integer"}`, "1e999999999", "validate"),
		"derived depth":   underSchema("limit of 200 levels", "1.avsc", deep, "\x00", "ReplaceField$Value", "--set", "renames=a:b"),
		"Flatten's depth": tryValue(4, "limit of 100 levels", strings.Repeat(`{"a":`, 102)+"1"+strings.Repeat("}", 102), "Flatten$Value"),
		"Flatten's width": tryValue(4, "limit of 100000 fields", wide, "Flatten$Value"),
		"Flatten's names": tryValue(4, "limit of 64 MiB", `{"`+strings.Repeat("n", 1<<20)+`":{`+numbered(`"f%d":1,`, 65)+`"g":1}}`, "Flatten$Value"),
	}
}

func beyondEdit(t *testing.T) map[string]beyond {
	do := func(code int, says, statement, value string) beyond {
		return tryValue(code, says, value, "edit", "--set", "file="+writeFile(t, "statements", statement))
	}
	text := func(size int) string { return fmt.Sprintf(`repeat("a", offset + %d)`, size) }
	return map[string]beyond{
		"statements": tryValue(2, "limit of 1 MiB", "{}", "edit", "--set", "file=/dev/zero"),
		"hmac's key": tryValue(2, "limit of 1 MiB", "{}", "edit", "--set", "do=drop", "--set", "hmac.key.file=/dev/zero"),
		"nodes":      do(2, "nodes", "value.a = ["+strings.Repeat("1,", 10_001)+"1]", "{}"),
		"brackets":   do(2, "nesting depth", "value.a = "+strings.Repeat("(", 500_000)+"1"+strings.Repeat(")", 500_000), "{}"),
		"digits":     do(4, "more than 1000 digits", "value.a = it + 1", `{"a":1e1000}`),
		"fromJSON":   do(4, "units of work", `value.a = fromJSON('"' + `+text(8<<20)+` + '"')`, "{}"),
		"toJSON":     do(4, "16 Mi units", "value.a = toJSON("+text(16<<20+1)+")", "{}"),
		"members":    do(4, "units of work", "value.* = it + 1", "{"+numbered(`"f%d":1,`, 17_000)+`"g":1}`),
		"work":       do(4, "units of work", "value.a = let a = 1..offset + 9999; any(a, any(a, any(a, # < 0)))", "{}"),
	}
}
