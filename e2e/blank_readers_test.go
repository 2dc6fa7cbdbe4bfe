package e2e

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/apicurio"
	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/readers"
	"github.com/kmend/kmend/e2e/internal/suite"
	"github.com/kmend/kmend/host"
)

// blanked returns the values after a plugin from the folder bin, which must fail none of them.
func blanked(t *testing.T, bin string, config host.Config, values [][]byte, flags ...string) [][]byte {
	t.Helper()
	args := append([]string{"plugin", "try", "--plugin-path", bin}, flags...)
	for key, value := range config {
		args = append(args, "--property", key+"="+value)
	}
	type encoded struct {
		Base64 []byte `json:"base64"`
	}
	var in bytes.Buffer
	for _, value := range values {
		suite.Must(t, json.NewEncoder(&in).Encode(map[string]encoded{"value": {Base64: value}}))
	}
	var results [][]byte
	for line := range strings.Lines(kmend.Pipe(t, in.String(), args...).Finish(0).Stdout) {
		var asText struct{ Value string }
		var asBytes struct{ Value encoded }
		if json.Unmarshal([]byte(line), &asText) == nil {
			results = append(results, []byte(asText.Value))
			continue
		}
		suite.Must(t, json.Unmarshal([]byte(line), &asBytes))
		results = append(results, asBytes.Value.Base64)
	}
	if len(results) != len(values) {
		t.Fatalf("%d results of %d values", len(results), len(values))
	}
	return results
}

func erasing() host.Config { return host.Config{"transforms": "t", "transforms.t.type": "erase"} }

func masking(fields []string) host.Config {
	return host.Config{"transforms": "t", "transforms.t.type": "MaskField", "transforms.t.fields": strings.Join(fields, ",")}
}

func TestRealReadersTakeBlanks(t *testing.T) {
	t.Parallel()
	registry := apicurio.Shared(t).URL
	byFormat := map[string][]readers.Sample{}
	for _, sample := range readers.Invent(t, registry, kafka.Name("blanks"), 1, 100) {
		byFormat[sample.Format] = append(byFormat[sample.Format], sample)
	}
	after := func(t *testing.T, bin string, config host.Config, samples []readers.Sample) []readers.Sample {
		config["value.converter.schema.registry.url"] = registry
		var values [][]byte
		for _, sample := range samples {
			values = append(values, sample.Value)
		}
		samples = slices.Clone(samples)
		for i, value := range blanked(t, bin, config, values) {
			samples[i].Value = value
		}
		return samples
	}

	var originals, blanks []readers.Sample
	for format, samples := range byFormat {
		originals = append(originals, samples...)
		erased := after(t, kmend.Install(t), erasing(), samples)
		for i, again := range after(t, kmend.Install(t), erasing(), erased) {
			if len(erased[i].Value) != len(samples[i].Value) || !bytes.Equal(again.Value, erased[i].Value) {
				t.Fatalf("%s: %q became %q, and then %q", format, samples[i].Value, erased[i].Value, again.Value)
			}
		}
		blanks = slices.Concat(blanks, erased, after(t, kmend.Install(t), masking(samples[0].Fields), samples))
	}
	all := slices.Concat(originals, blanks)
	for i, reading := range readers.Read(t, registry, all) {
		holds := slices.ContainsFunc(all[i].Private, func(text string) bool {
			return strings.Contains(reading.Text, text) || bytes.Contains(all[i].Value, []byte(text))
		})
		isBlank := i >= len(originals)
		if reading.Refusal != "" || holds == isBlank || isBlank && strings.Contains(reading.Text, "true") {
			t.Fatalf("%s: %q is read as %+v; blank: %v", all[i].Format, all[i].Value, reading, isBlank)
		}
	}

	t.Run("and refuse those of release 1", func(t *testing.T) {
		old := release1Binaries(t)
		// Release 1 fails a record with a bare NaN.
		mongo := slices.DeleteFunc(byFormat["mongo"], func(s readers.Sample) bool { return !json.Valid(s.Value) })
		refused := slices.Concat(
			after(t, old, erasing(), byFormat["jsonschema"]), after(t, old, erasing(), byFormat["protobuf"]), after(t, old, erasing(), mongo),
			after(t, old, masking([]string{"id"}), byFormat["avro"]), after(t, old, masking([]string{"iban"}), byFormat["jsonschema"]))
		for i, reading := range readers.Read(t, registry, refused) {
			if reading.Refusal == "" {
				t.Fatalf("%s: the readers take %q", refused[i].Format, refused[i].Value)
			}
		}
	})
}
