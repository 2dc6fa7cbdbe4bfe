package sdk_test

import (
	"context"
	"fmt"
	"regexp"

	"github.com/kmend/kmend/sdk"
)

type hide struct {
	Pattern *regexp.Regexp `key:"pattern,required" help:"Text to hide."`
}

func (p *hide) Mend(_ context.Context, r *sdk.Record) error {
	r.Value = r.Value.Map(func(b []byte) []byte {
		return p.Pattern.ReplaceAllLiteral(b, []byte("***"))
	})
	return nil
}

func ExampleServe() {
	sdk.Serve(sdk.Spec{Name: "hide", Summary: "Hides text in values.", New: func() sdk.Plugin { return new(hide) }})
}

func ExampleNewRecord() {
	r := sdk.NewRecord(sdk.Origin{Topic: "orders"})
	r.Value = sdk.Bytes([]byte("pin 123"))

	err := (&hide{Pattern: regexp.MustCompile(`\d+`)}).Mend(context.Background(), r)

	value, _ := r.Value.Get()
	fmt.Println(string(value), err)
	// Output: pin *** <nil>
}
