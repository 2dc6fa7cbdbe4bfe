package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// Apache Avro resolves both versions to the newer one, as a consumer would.
func TestARenamedFieldIsErasedInEveryVersion(t *testing.T) {
	suite.Need(t, "java", "javac")
	t.Parallel()
	dir := t.TempDir()
	for name, fields := range map[string]string{
		"1.avsc": `{"name":"userId","type":"string"},{"name":"mail","type":"string"}`,
		"2.avsc": `{"name":"contact","type":"string","aliases":["mail"]},{"name":"user_id","type":"string","aliases":["userId"]}`,
	} {
		suite.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(`{"type":"record","name":"User","fields":[`+fields+`]}`), 0o600))
	}
	var records []kafka.Record
	for i, value := range [][]byte{framed(1, "u42", "Ada"), framed(1, "u7", "Bob"), framed(2, "Ada", "u42"), framed(2, "Bob", "u7")} {
		records = append(records, kafka.Record{Offset: int64(i), Timestamp: epoch, Value: value})
	}
	const pair = `{"contact": "***", "user_id": "u42"}` + "\n" + `{"contact": "Bob", "user_id": "u7"}`
	for id, field := range map[string]string{"user_id": "contact", "userId": "mail"} {
		var values strings.Builder
		for _, r := range streamed(t, records, "--schema-dir", dir, "--where", id+"=u42", "--updater", "erase", "--set", "fields="+field) {
			fmt.Fprintln(&values, base64.StdEncoding.EncodeToString(r.Value))
		}
		cmd := kafka.Java(t, "AvroResolve", dir, "2")
		cmd.Stdin = strings.NewReader(values.String())
		got, err := proc.Output(cmd)
		suite.Must(t, err)
		if strings.TrimSpace(got) != pair+"\n"+pair {
			t.Errorf("by %s and %s, a consumer reads:\n%s", id, field, got)
		}
	}
}
