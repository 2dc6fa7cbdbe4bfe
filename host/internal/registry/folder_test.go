package registry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const someUUID = "0a000000-0000-4000-8000-000000000001"

func folderOf(t *testing.T, files map[string]string) (*Folder, error) {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return OpenFolder(dir)
}

func TestAFolderKeepsTheKindsOfIDsApart(t *testing.T) {
	f, err := folderOf(t, map[string]string{
		"007.AVSC": "\ufeff\"int\"", "globalId-7.avsc": `"long"`, "contentId-8.json": `{"schema":"message M {}","schemaType":"PROTOBUF"}`,
		strings.ToUpper(someUUID) + ".json": `{"SchemaDefinition":"\"bytes\"","DataFormat":"AVRO"}`, "._7.avsc": "hidden",
	})
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[ID]string{
		{Number: 7}: `AVRO "int"`, {Number: 7, Kind: GlobalID}: `AVRO "long"`, {Number: 7, Kind: ContentID}: "none",
		{Number: 8}: "none", {Number: 8, Kind: EitherID}: "PROTOBUF message M {}", {GUID: someUUID, Kind: GlueVersion}: `AVRO "bytes"`,
	} {
		got := "none"
		d, err := f.Find(t.Context(), id, "")
		if d != nil {
			got = fmt.Sprint(d.Encoding, " ", d.Text)
		}
		if err != nil || got != want {
			t.Errorf("%+v gives %s, %v", id, got, err)
		}
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"it holds no <id>.avsc":   {"notes.txt": ""},
		"two files have the id 7": {"7.avsc": `"int"`, "07.json": "{}"},
		`"common.avsc"`:           {"7.avsc": `"int"`, "common.avsc": "{"},
	} {
		if _, err := folderOf(t, files); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v gives %v, want %s", files, err, want)
		}
	}
}
