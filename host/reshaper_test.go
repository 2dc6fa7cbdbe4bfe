package host_test

// The plugins that change layouts: one through package payload, and one that speaks the protocol itself.

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/datatype"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// reshaper does to each value what its "do" setting says.
type reshaper struct {
	Do     string         `key:"do"`
	Fields payload.Fields `key:"fields"`
	Name   string         `key:"name"`
	Check  bool           `key:"check"` // whether it asks for new schemas at the start
}

func (*reshaper) Decompression() sdk.Decompression { return sdk.DecompressWhole }

func (p *reshaper) ValidateFormats(empty *sdk.Record) error {
	if p.Check {
		return payload.Value(empty).CheckNewSchema()
	}
	return nil
}

func (p *reshaper) Mend(_ context.Context, r *sdk.Record) error {
	value := payload.Value(r)
	switch p.Do {
	case "remove":
		return value.Remove(p.Fields)
	case "remove-and-overwrite":
		err := value.Remove(p.Fields)
		r.Value = sdk.Bytes([]byte("other bytes"))
		return err
	case "upper-names":
		return value.Rename(payload.Fields{}, func(name string) (string, error) { return strings.ToUpper(name), nil })
	case "name-by-offset":
		return value.Put(fmt.Sprint("f", r.Origin().Offset), "x")
	case "set":
		_, err := value.Set(p.Name, "set")
		return err
	case "null":
		return value.Put("", nil)
	case "value-to-key":
		d, err := value.Datum()
		return errors.Join(err, payload.Key(r).SetDatum(d, d.Type()))
	case "extract-from-key":
		d, err := payload.Key(r).Datum()
		member, _ := d.Member(p.Name)
		return errors.Join(err, payload.Key(r).SetDatum(member, member.Type()))
	case "new-type-each-time":
		return value.SetDatum(payload.DatumOf(r.Origin().Offset, nil), &datatype.Type{Kind: datatype.Int64})
	case "name-schema":
		d, err := value.Datum()
		if err != nil {
			return err
		}
		named := d.Type().Copy()
		named.Name = p.Name
		return value.SetDatum(d, named)
	case "route":
		r.SetTopic(p.Name)
	case "gzip":
		r.Value = r.Value.Map(gzipped)
	}
	return nil
}

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data) // a buffer cannot fail
	_ = w.Close()
	return b.Bytes()
}

// claimLayout answers for the first record with the layout in its key, and the numbers in its header.
func claimLayout(q *pb.MendRequest) (*pb.MendResponse, error) {
	request, err := wire.ParseRequest(q.GetInline())
	if err != nil {
		return nil, err
	}
	var r wire.Record
	if _, err := request.Read(0, &r); err != nil {
		return nil, err
	}
	var w wire.ReplyWriter
	w.Reset(nil)
	w.Add(&wire.Change{Action: wire.Replace})
	response := &pb.MendResponse{Done: 1, Result: &pb.MendResponse_Inline{Inline: w.Finish()}, NewLayouts: [][]byte{r.Key}}
	for text := range strings.FieldsSeq(string(r.Headers[0].Value)) {
		number, _ := strconv.ParseInt(text, 10, 32)
		response.LayoutNumbers = append(response.LayoutNumbers, int32(number))
	}
	return response, nil
}
