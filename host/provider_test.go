package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
)

func TestExpand(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"p": "\ufeffUser = a\r\nuser=hunter2\r\nmore=${env:X} \r\n", "token": "hunter2 \r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("KMEND_X", "hunter2")
	for _, c := range []struct{ value, want, fault string }{
		{value: "a${env:KMEND_X}.${topic}${1}", want: "ahunter2.${topic}${1}"},
		{value: "${file:DIR/p:User}:${FILE:DIR/p:user}", want: "a:hunter2"},
		{value: "${file:DIR/p:more}", want: "${env:X}"},
		{value: "${file:DIR/p:MORE}", want: "${env:X}"},
		{value: "${directory:DIR:token}", want: "hunter2"},
		{value: "${env:KMEND_X}${env:KMEND_UNSET}", fault: `"KMEND_UNSET" is not set`},
		{value: "${env:KMEND_UNSET:-hunter2}", fault: "no default"},
		{value: "${file:DIR/p:USER}", fault: `no key "USER"`},
		{value: "${file:DIR/q:user}", fault: "no such file"},
		{value: "${file:DIR/p}", fault: "PATH:KEY"},
		{value: "${vault:hunter2}", fault: `provider "vault"`},
	} {
		got, err := host.Expand(strings.ReplaceAll(c.value, "DIR", dir))
		if c.fault == "" && (err != nil || got != c.want) ||
			c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestProvidedValuesReachAPluginAndStayOutOfItsWords(t *testing.T) {
	t.Setenv("KMEND_X", "hunter2")
	config := with(steps("do=append text=${env:KMEND_X} at=10", "do=busy text=${env:KMEND_X} at=11"), "consumer.override.sasl.password=${env:KMEND_UNSET}")
	got := mend(t, new(rig).open(t, config), records("a", "b"))
	if len(got) != 2 || string(got[0].Record.Value) != "ahunter2" || got[1].Reason != "[secret]: i/o timeout" || !got[1].Retriable {
		t.Errorf("got %+v", got)
	}
}
