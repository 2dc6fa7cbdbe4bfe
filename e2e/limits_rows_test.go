package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// casesOfRows says what passes each row of docs/reference/limits.md. That is a case in these files,
// which runs the binaries under the caps, or a package's test, where such a run would cost too much.
var casesOfRows = map[string][]string{
	"A configuration file, or one behind `${file:…}`": {"configuration", "provider"},
	"A key store, trust store, keytab or `krb5.conf`": {"store", "keytab", "krb5.conf"},
	"Files that `krb5.conf` includes":                 {"includes"},
	"A key for pseudonyms or `hmac`":                  {"pseudonyms' key", "hmac's key"},
	"A list of secrets, keys or ids":                  {"list's size", "list's lines", "list of redact", "table's column"},
	"A table for `--column`":                          {"table's header", "table's row"},
	"An id of `--id-file`":                            {"id"},
	"A secret":                                        {"short secret", "long secret"},
	"A regex's counts and nesting":                    {"regex's count", "regex's depth"},
	"A receipt":                                       {"receipt"},
	"`--schema-dir`":                                  {"schema folder"},
	"Steps, `tasks.max`, `--workers`":                 {"steps", "processes", "workers"},
	"A stream's name, group or client id":             {"name"},
	"`--diff-limit`, records for `plugin check`":      {"diff", "samples"},

	"A batch, stored or decompressed":                  {"stored batch", "packed batch", "records", "headers", "fetched bomb", "fetched records", "fetched headers"},
	"A broker's answer":                                {"broker's answer"},
	"Compressed data in a key, value or header":        {"bomb", "ratio", "streamed bomb"},
	"Compressed data's structure":                      {"compressions", "parts", "encodings"},
	"A segment that must grow":                         {"offline/internal/journal.TestGrowthStopsAt2GiB", "offline/internal/journal.TestGrowthRefusesAnIndexBeyondTheLimit"},
	"A batch that `repair` restores without a replica": {"flipped bit", "wrong length"},
	"What one `repair` writes":                         {"new bytes"},

	"A record, before and after a plugin":                      {"host.TestRecordBeyondTheLimitFailsAlone"},
	"A record that a stream writes":                            {"written record", "written timestamp"},
	"A stream's output topics":                                 {"stream/internal/topics.TestOutputsBeyondTheLimit"},
	"Nesting in a value":                                       {"JSON's depth", "Avro's depth", "Protobuf's depth"},
	"JSON nested in strings":                                   {"embedded JSON", "quotes"},
	"An exponent that is validated":                            {"exponent"},
	"Values in Avro or Protobuf":                               {"values"},
	"Values tried in Avro's unions":                            {"sdk/payload.TestTryingTheBranchesOfUnionsIsBounded"},
	"Fields for a Python plugin":                               {"sdk/document.TestADocumentIsBounded"},
	"A Python plugin's field accesses times the record's size": {"sdk/document.TestTheWorkOnOneRecordIsBounded"},
	"`Flatten`":                      {"Flatten's depth", "Flatten's width", "Flatten's names"},
	"A schema with its references":   {"schema's size", "Avro schema", "Protobuf schema", "JSON Schema", "Avro's names", "Protobuf's names", "JSON Schema paths"},
	"A schema that a plugin changes": {"derived depth", "sdk/payload.TestTheSearchForEmbeddedJSONInADerivedSchemaIsBounded"},
	"Nested Protobuf declarations":   {"nested messages"},

	"A file of statements":                     {"statements"},
	"An expression":                            {"nodes", "brackets"},
	"A number in a calculation or comparison":  {"digits"},
	"`fromJSON` and `toJSON`":                  {"fromJSON", "toJSON"},
	"Members that a final `*` sets or renames": {"members"},
	"Work for one record":                      {"work"},

	"A token file":                              {"internal/kafka/security.TestTokenFiles"},
	"A Kerberos ticket cache":                   {"internal/kafka/security/kerberos.TestAnEndlessCacheIsRefused"},
	"A line for `plugin try` or `plugin check`": {"line"},
	"`meta.properties`, a checkpoint":           {"meta.properties", "checkpoint"},
	"A registry's answer":                       {"Confluent's answer", "Apicurio's answer", "Glue's answer"},
	"A Connect worker's answer":                 {"Connect's answer"},
	"A schema's references":                     {"host/internal/registry.TestReferencesWithoutEnd"},
	"Schemas in one run":                        {"schemas"},
	"New schemas in one run":                    {"host.TestDerivedSchemasAreBounded", "host.TestASubjectGetsABoundedNumberOfSchemas"},

	"`--by tombstone`":              {"stream/internal/purge.TestManyKeys"},
	"Saved state of `--by replace`": {"stream/internal/replace.TestAStateBeyondTheLimitIsRefused"},
	"`--keep-offsets`":              {"stream/internal/replace.TestOffsetsBeyondTheLimitsAreNotKept"},

	"Encodings around a secret":                {"sdk/match.TestBase64IsDecodedUpToTheLimit", "sdk/match.TestEscapesAreUndoneUpToTheLimit"},
	"Places shown for a match":                 {"host/locate.TestPathsAreBounded"},
	"Fields or dead-letter kinds in a summary": {"cmd/kmend.TestTablesFitAScreen", "internal/findings.TestKindsBeyondTheLimitsShareARow"},
	"Fields in one diff":                       {"internal/diff.TestBoundsFieldsAndRecords"},
	"A plugin's reason, and log line":          {"sdk/wire.TestALongReasonIsCut", "host/internal/proc.TestALongLineIsCut"},
	"The admin API's loggers":                  {"stream/internal/admin.TestLoggersBeyondTheLimits"},
}

func textOfFiles(t *testing.T, pattern ...string) string {
	paths, err := filepath.Glob(suite.Root(t, pattern...))
	suite.Must(t, err)
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		suite.Must(t, err)
		all.Write(text)
	}
	return all.String()
}

func TestEachLimitHasACase(t *testing.T) {
	t.Parallel()
	page := textOfFiles(t, "docs", "reference", "limits.md")
	for line := range strings.Lines(page) {
		row, _, _ := strings.Cut(strings.TrimPrefix(line, "| "), " | ")
		if strings.HasPrefix(line, "| ") && row != "What" && len(casesOfRows[row]) == 0 {
			t.Errorf("the row %q has no case", row)
		}
	}
	cases := textOfFiles(t, "e2e", "limits*_test.go")
	for row, names := range casesOfRows {
		if !strings.Contains(page, "\n| "+row+" | ") {
			t.Errorf("the page has no row %q", row)
		}
		for _, name := range names {
			source, wanted := cases, "\t\t\""+name+"\":"
			if folder, test, ok := strings.Cut(name, ".Test"); ok {
				source, wanted = textOfFiles(t, folder, "*_test.go"), "\nfunc Test"+test+"("
			}
			if !strings.Contains(source, wanted) {
				t.Errorf("the row %q names the case %q, which does not exist", row, name)
			}
		}
	}
}
