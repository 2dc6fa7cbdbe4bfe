package offline

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/internal/testlog"
)

func TestWhereCannotJudgeAnEncryptedField(t *testing.T) {
	const answer = `{"schemaType":"JSON","schema":"{\"properties\":{\"id\":{},\"email\":{\"confluent:tags\":[\"PII\"]}}}",
		"ruleSet":{"domainRules":[{"name":"e","kind":"TRANSFORM","mode":"WRITEREAD","type":"ENCRYPT","tags":["PII"]}]}}`
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "1.json"), []byte(answer), 0o600); err != nil {
		t.Fatal(err)
	}
	schemas, err := host.NewSchemas(host.Options{SchemaDir: folder})
	if err != nil {
		t.Fatal(err)
	}
	dir := smallDir(t, testlog.Batch(host.Record{Value: []byte("\x00\x00\x00\x00\x01" + `{"id":7,"email":"QUJD"}`)}))
	scan := func(path, value string) ([]Match, []Problem) {
		where := []Condition{{Path: path, Values: [][]string{{value}}}}
		_, matches, problems := mustScan(t, ScanOptions{Source: Source{DataDirs: []string{dir}, Schemas: schemas, Selection: Selection{Where: where}}})
		return matches, problems
	}
	if matches, problems := scan("email", "a@x.test"); len(matches) != 0 || len(problems) == 0 || problems[0].Reason != ReasonUndecodable {
		t.Errorf("by the encrypted field: %+v, %+v", matches, problems)
	}
	if matches, problems := scan("id", "7"); len(matches) != 1 || len(problems) != 0 {
		t.Errorf("by another field: %+v, %+v", matches, problems)
	}
}
