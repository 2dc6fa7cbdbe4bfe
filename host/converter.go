package host

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/sdk/wire/pb"
)

var converters = map[string]pb.Format{
	"ByteArrayConverter":  pb.Format_FORMAT_BYTES,
	"StringConverter":     pb.Format_FORMAT_TEXT,
	"JsonConverter":       pb.Format_FORMAT_JSON_ENVELOPE,
	"AvroConverter":       pb.Format_FORMAT_AVRO,
	"ProtobufConverter":   pb.Format_FORMAT_PROTOBUF,
	"JsonSchemaConverter": pb.Format_FORMAT_JSON_SCHEMA,
	"ShortConverter":      pb.Format_FORMAT_BYTES,
	"IntegerConverter":    pb.Format_FORMAT_BYTES,
	"LongConverter":       pb.Format_FORMAT_BYTES,
	"FloatConverter":      pb.Format_FORMAT_BYTES,
	"DoubleConverter":     pb.Format_FORMAT_BYTES,
	"BooleanConverter":    pb.Format_FORMAT_BYTES,
}

// converterFormat reads key.converter or value.converter. As in Connect, the
// keys below it count only if it is set, and schemas.enable defaults to true.
func converterFormat(c Config, key string) (pb.Format, error) {
	class := c[key]
	if class == "" {
		return pb.Format_FORMAT_UNKNOWN, nil
	}
	if lower := strings.ToLower(class); strings.Contains(lower, "apicurio") || strings.Contains(lower, "amazonaws") {
		return 0, explain.Usagef("%s: %q is not supported, as Apicurio and AWS Glue frame records in their own ways", key, class)
	}
	name, err := pickClass(class, slices.Sorted(maps.Keys(converters)))
	if err != nil {
		return 0, explain.Usagef("%s: %w", key, err)
	}
	format := converters[name]
	switch enable, given := c[key+".schemas.enable"]; {
	case format == pb.Format_FORMAT_JSON_ENVELOPE && given:
		envelope, err := parseBool(key+".schemas.enable", enable)
		if !envelope {
			return pb.Format_FORMAT_JSON, err
		}
	case format == pb.Format_FORMAT_TEXT:
		if charset := c[key+".encoding"]; charset != "" && catalog.Fold(charset) != "utf8" {
			return 0, explain.Usagef("%s.encoding is %q, and kmend reads text only as UTF-8", key, charset)
		}
	}
	return format, nil
}

// pickClass returns which of the simple names a Java class has.
func pickClass(class string, names []string) (string, error) {
	simple := catalog.SimpleName(class)
	for _, name := range names {
		if catalog.Fold(name) == catalog.Fold(simple) {
			return name, nil
		}
	}
	return "", fmt.Errorf("%q is not supported%s; kmend knows %s", class, explain.DidYouMean(simple, names), strings.Join(names, ", "))
}
