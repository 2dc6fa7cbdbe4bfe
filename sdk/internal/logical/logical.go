// Package logical names the types whose values have more rules than their
// encoding tells, whichever format declares them. The names travel to plugins in
// wire.Type.Logical, so they never change.
package logical

import "strings"

// The types of strings and bytes.
const (
	JSON       = "json"
	UUID       = "uuid"
	Decimal    = "decimal"
	BigDecimal = "big-decimal" // Avro's, which holds its own scale
	Enum       = "enum"
	EnumSet    = "enum-set"
	XML        = "xml"
	Ltree      = "ltree"
	TextSearch = "tsvector"
	Range      = "range"
	IPAddress  = "ip-address"
	MACAddress = "mac-address"
	Date       = "date"
	Time       = "time"
	Timestamp  = "timestamp"
	Interval   = "interval"
)

// The types of records.
const (
	ChangeEvent   = "change-event"
	Geometry      = "geometry"
	SparseVector  = "sparse-vector"
	Any           = "any"
	FieldMask     = "field-mask"
	CalendarDate  = "calendar-date"
	Money         = "money"
	DecimalRecord = "decimal-record"
	// Value is Protobuf's message for any JSON value. One of its fields must be set.
	Value = "value"
	// Wrapper is a Protobuf message that stands for one value, and whose empty form is that value's zero.
	Wrapper = "wrapper"
)

// The types that a value has by its place in a record.
const (
	// Structural is a value that tells readers how to read its neighbours, and holds no data itself.
	Structural   = "structural"
	Operation    = "operation" // of a change event; one letter is structural
	WKB          = "wkb"
	Packed       = "packed" // the message inside an Any
	Identifier   = "identifier"
	Currency     = "currency"
	Year         = "year"
	Ordinal      = "ordinal" // a number that counts from 1
	Numeral      = "numeral" // a number in a string, without leading zeros
	ObjectID     = "object-id"
	Base64       = "base64"
	RegexOptions = "regex-options"
)

// Connect's and Debezium's other types are numbers or bytes for which zero is valid, or records and lists of those.
var connectNames = map[string]string{
	"org.apache.kafka.connect.data.Decimal": Decimal,
	"io.debezium.data.Json":                 JSON,
	"io.debezium.data.Uuid":                 UUID,
	"io.debezium.data.Enum":                 Enum,
	"io.debezium.data.EnumSet":              EnumSet,
	"io.debezium.data.Xml":                  XML,
	"io.debezium.data.Ltree":                Ltree,
	"io.debezium.data.Tsvector":             TextSearch,
	"io.debezium.data.SparseVector":         SparseVector,
	"io.debezium.data.SparseDoubleVector":   SparseVector,
	"io.debezium.data.geometry.Geometry":    Geometry,
	"io.debezium.data.geometry.Geography":   Geometry,
	"io.debezium.data.geometry.Point":       Geometry,
	"io.debezium.time.IsoDate":              Date,
	"io.debezium.time.IsoTime":              Time,
	"io.debezium.time.ZonedTime":            Time,
	"io.debezium.time.IsoTimestamp":         Timestamp,
	"io.debezium.time.ZonedTimestamp":       Timestamp,
	"io.debezium.time.Interval":             Interval,
}

// Debezium's JDBC sink casts a plain string to its source column's type, where the schema gives that.
var columnTypes = map[string]string{
	"INET": IPAddress, "CIDR": IPAddress, "MACADDR": MACAddress, "XML": XML, "TSVECTOR": TextSearch,
	"INT4RANGE": Range, "INT8RANGE": Range, "NUMRANGE": Range, "TSRANGE": Range, "TSTZRANGE": Range, "DATERANGE": Range,
}

// OfConnect returns the type of a Connect schema with that name and those
// parameters, or "", and the symbols of an enum or a set.
func OfConnect(name string, parameter func(key string) string) (logical string, allowed []string) {
	if strings.HasSuffix(name, ".Envelope") {
		return ChangeEvent, nil
	}
	logical, known := connectNames[name]
	if !known {
		return columnTypes[strings.ToUpper(parameter("__debezium.source.column.type"))], nil
	}
	if logical == Enum || logical == EnumSet {
		allowed = splitAllowed(parameter("allowed"))
	}
	return logical, allowed
}

// splitAllowed reads a comma list, in which a symbol's own comma has a backslash before it.
func splitAllowed(list string) []string {
	if list == "" {
		return nil
	}
	symbols := strings.Split(strings.ReplaceAll(list, `\,`, "\x00"), ",")
	for i := range symbols {
		symbols[i] = strings.ReplaceAll(symbols[i], "\x00", ",")
	}
	return symbols
}

var messageNames = map[string]string{
	"google.protobuf.Any": Any, "google.protobuf.FieldMask": FieldMask, "google.protobuf.Value": Value,
	"google.protobuf.Timestamp": Wrapper, "google.protobuf.Duration": Wrapper, "google.type.TimeOfDay": Wrapper,
	"google.protobuf.Struct": Wrapper, "google.protobuf.ListValue": Wrapper, "google.type.LatLng": Wrapper,
	"google.protobuf.DoubleValue": Wrapper, "google.protobuf.FloatValue": Wrapper, "google.protobuf.BoolValue": Wrapper,
	"google.protobuf.Int64Value": Wrapper, "google.protobuf.UInt64Value": Wrapper, "google.protobuf.StringValue": Wrapper,
	"google.protobuf.Int32Value": Wrapper, "google.protobuf.UInt32Value": Wrapper, "google.protobuf.BytesValue": Wrapper,
	"google.type.Date": CalendarDate, "google.type.DateTime": CalendarDate, "google.type.Money": Money,
	"confluent.type.Decimal": DecimalRecord,
}

// OfMessage returns the type of the Protobuf message with that full name, or "". A
// converter keeps only the last part of the name of one of Debezium's records.
func OfMessage(name string) string {
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "Geometry", "Geography", "Point":
		return Geometry
	case "SparseVector", "SparseDoubleVector":
		return SparseVector
	case "Envelope":
		return ChangeEvent
	}
	return messageNames[name]
}

var members = map[[2]string]string{
	{ChangeEvent, "op"}: Operation,
	{Geometry, "wkb"}:   WKB, {Geometry, "srid"}: Structural,
	{SparseVector, "dimensions"}: Structural, {SparseVector, "vector"}: sparseEntries,
	{Any, "type_url"}: Structural, {Any, "value"}: Packed,
	{FieldMask, "paths"}:   Identifier,
	{CalendarDate, "year"}: Year, {CalendarDate, "month"}: Ordinal, {CalendarDate, "day"}: Ordinal,
	{Money, "currency_code"}: Currency,
	{DecimalRecord, "scale"}: Structural, {DecimalRecord, "precision"}: Structural,
	{sparseEntry, "key"}: Ordinal,
}

// A sparse vector's map has numbers as keys, so each format writes it as a list of entries.
const (
	sparseEntries = "sparse-entries"
	sparseEntry   = "sparse-entry"
)

// OfMember returns the type that a record's type gives to one of its fields, or "".
func OfMember(parent string, name []byte) string {
	if parent == "" {
		return ""
	}
	return members[[2]string{parent, string(name)}]
}

// OfElement returns the type that a list's type gives to one of its elements, or "".
func OfElement(parent string, index int) string {
	switch {
	case parent == Identifier:
		return Identifier
	case parent == sparseEntries:
		return sparseEntry
	case parent == sparseEntry && index == 0:
		return Ordinal
	}
	return ""
}

// OfMapKey returns the type that a map's type gives to its keys, or "".
func OfMapKey(parent string) string {
	if parent == sparseEntries {
		return Ordinal
	}
	return ""
}

// OfExtendedJSON returns the type that MongoDB's extended JSON gives to a member
// of the object that is itself the member parent, or "".
func OfExtendedJSON(parent, name []byte) string {
	switch string(name) {
	case "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal":
		return Numeral
	case "$oid":
		return ObjectID
	case "$uuid":
		return UUID
	case "$date":
		return Timestamp
	case "$binary":
		return Base64
	case "$regex":
		return Identifier
	case "$minKey", "$maxKey", "$undefined":
		return Structural
	}
	switch {
	case string(parent) == "$binary" && string(name) == "base64":
		return Base64
	case string(parent) == "$binary" && string(name) == "subType":
		return Structural
	case string(parent) == "$regularExpression" && string(name) == "pattern":
		return Identifier
	case string(parent) == "$regularExpression" && string(name) == "options", string(name) == "$options":
		return RegexOptions
	}
	return ""
}
