package payload_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

func ExamplePart_EditStrings() {
	r := sdk.NewRecord(sdk.Origin{})
	r.Value = sdk.Bytes([]byte(`{"name": "Ren\u00e9 ", "price": 1.10, "tags": [" new"]}`))

	err := payload.Value(r).EditStrings(payload.Fields{}, func(s *payload.String) error {
		s.Set(strings.TrimSpace(s.Text()))
		return nil
	})

	value, _ := r.Value.Get()
	fmt.Println(string(value), err)
	// Output: {"name": "Ren\u00e9", "price": 1.10, "tags": ["new"]} <nil>
}

func ExampleFields() {
	// As a plugin's setting, Fields is filled in before the first record.
	var fields payload.Fields
	if err := fields.UnmarshalText([]byte("users.*.card")); err != nil {
		log.Fatal(err)
	}
	r := sdk.NewRecord(sdk.Origin{})
	r.Value = sdk.Bytes([]byte(`{"users":[{"card":"4111111111111111","id":"7"}]}`))

	err := payload.Value(r).EditStrings(fields, func(s *payload.String) error {
		hidden := max(0, len(s.Text())-4)
		s.Replace(0, hidden, strings.Repeat("*", hidden))
		fmt.Println(s.Path())
		return nil
	})

	value, _ := r.Value.Get()
	fmt.Println(string(value), err)
	// Output:
	// users.0.card
	// {"users":[{"card":"************1111","id":"7"}]} <nil>
}

func ExamplePart_Set() {
	r := sdk.NewRecord(sdk.Origin{})
	r.Value = sdk.Bytes([]byte(`{"schema":null,"payload":{"after":{"ts":1700000000}}}`))

	ts, _, err := payload.Value(r).Get("after.ts")
	if seconds, ok := ts.(int64); ok {
		_, err = payload.Value(r).Set("after.ts", seconds*1000)
	}

	value, _ := r.Value.Get()
	fmt.Println(string(value), err)
	// Output: {"schema":null,"payload":{"after":{"ts":1700000000000}}} <nil>
}

func ExamplePart_MayContain() {
	r := sdk.NewRecord(sdk.Origin{})
	for _, value := range []string{`{"a":"x\u0000"}`, `{"a":"c:\\u0000"}`} {
		r.Value = sdk.Bytes([]byte(value))
		fmt.Println(payload.Value(r).MayContain(payload.Fields{}, "\x00"))
	}
	// Output:
	// true
	// false
}
