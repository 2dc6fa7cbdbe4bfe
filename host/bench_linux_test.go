package host_test

// What a record costs on its way through the shipped plugins, as processes.

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kmend/kmend/host"
)

var pluginFolder = flag.String("plugins", "", "a folder of plugin binaries for BenchmarkShipped, in place of newly built ones")

const (
	orderEnvelope = `{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"id"},` +
		`{"type":"string","optional":true,"field":"name"},{"type":"string","optional":true,"field":"email"},` +
		`{"type":"string","optional":true,"field":"note"},{"type":"int32","optional":true,"field":"cents"}],` +
		`"optional":false,"name":"orders"},"payload":`
	orderSchema = `{"type":"record","name":"orders","fields":[{"name":"id","type":"long"},{"name":"name","type":["null","string"]},` +
		`{"name":"email","type":["null","string"]},{"name":"note","type":["null","string"]},{"name":"cents","type":["null","int"]}]}`
)

// orderTexts returns a name, an address and a note, whose lengths vary with n.
func orderTexts(n int, mark string) []string {
	const words = "leave the parcel at back door ring twice call before delivery gate code is fragile please not after six"
	return []string{words[n%7:][:8+n%9], fmt.Sprintf("u%08x@example.com", n*7919), "call" + mark + " " + words[:35+n*13%55]}
}

func jsonOrder(n int, mark string) []byte {
	texts := orderTexts(n, mark)
	return fmt.Appendf(nil, `%s{"id":%d,"name":"%s","email":"%s","note":"%s","cents":%d}}`, orderEnvelope, n*271, texts[0], texts[1], texts[2], n*31%100_000)
}

func avroOrder(n int, mark string) []byte {
	const present = 2 // branch 1 of a union
	b := binary.AppendVarint([]byte{0, 0, 0, 0, 1}, int64(n*271))
	for _, text := range orderTexts(n, mark) {
		b = binary.AppendVarint(append(b, present), int64(len(text)))
		b = append(b, text...)
	}
	return binary.AppendVarint(append(b, present), int64(n*31%100_000))
}

// cpuOf returns the nanoseconds that the running threads of a process have taken.
func cpuOf(pid string) (total float64) {
	files, _ := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
	for _, file := range files {
		var nanoseconds float64
		text, _ := os.ReadFile(file) // the thread may have ended
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		total += nanoseconds
	}
	return total
}

func peakMiBOf(b *testing.B, pid string) float64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		b.Fatal(err)
	}
	return kib / 1024
}

func onlyChild(b *testing.B) string {
	var pids []string
	files, _ := filepath.Glob("/proc/self/task/*/children")
	for _, file := range files {
		text, _ := os.ReadFile(file) // the thread may have ended
		pids = append(pids, strings.Fields(string(text))...)
	}
	if len(pids) != 1 {
		b.Fatalf("%d child processes run", len(pids))
	}
	return pids[0]
}

func BenchmarkShipped(b *testing.B) {
	const (
		count  = 4000 // 2 MB of JSON, as in a stream's chunk
		secret = "hunter2-hunter2"
	)
	plugins := *pluginFolder
	if plugins == "" {
		plugins = b.TempDir()
		if output, err := exec.Command("go", "build", "-ldflags=-s", "-o", plugins, "../plugins/...").CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
	}
	schemas := b.TempDir()
	if err := os.WriteFile(filepath.Join(schemas, "1.avsc"), []byte(orderSchema), 0o600); err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		name, plugin string
		setting      []string
		order        func(int, string) []byte
		mark         string
		changed      int
	}{
		{"MaskField/json", "MaskField", []string{"fields=note"}, jsonOrder, "", count},
		{"MaskField/avro", "MaskField", []string{"fields=note"}, avroOrder, "", count},
		{"MaskField/replacement", "MaskField", []string{"fields=note", "replacement=gone"}, jsonOrder, "", count},
		{"ReplaceField/json", "ReplaceField", []string{"exclude=note"}, jsonOrder, "", count},
		{"strip-null/json/dirty", "strip-null", nil, jsonOrder, `\u0000`, count},
		{"strip-null/json/clean", "strip-null", nil, jsonOrder, "", 0},
		{"strip-null/json/escapes", "strip-null", nil, jsonOrder, `\n`, 0},
		{"strip-null/avro/dirty", "strip-null", nil, avroOrder, "\x00", count},
		{"strip-null/avro/clean", "strip-null", nil, avroOrder, "", 0},
		{"erase/json", "erase", nil, jsonOrder, "", count},
		{"erase/avro", "erase", nil, avroOrder, "", count},
		{"redact/json/dirty", "redact", []string{"literals=" + secret}, jsonOrder, " " + secret, count},
		{"redact/json/clean", "redact", []string{"literals=" + secret}, jsonOrder, "", 0},
		{"redact/avro/dirty", "redact", []string{"literals=" + secret}, avroOrder, " " + secret, count},
	} {
		b.Run(c.name, func(b *testing.B) {
			in := make([]host.Record, count)
			for n := range in {
				in[n] = host.Record{Topic: "orders", Offset: int64(n), Timestamp: 1_700_000_000_000, Value: c.order(n, c.mark)}
			}
			chain, err := host.Open(b.Context(), host.Options{Updater: c.plugin, Settings: pairs(c.setting...), PluginPath: []string{plugins}, SchemaDir: schemas})
			if err != nil {
				b.Fatal(err)
			}
			defer chain.Close()
			var results host.Results
			child := onlyChild(b)
			inHost := cpuOf("self")
			inPlugin := cpuOf(child)
			for b.Loop() {
				outcomes, err := chain.MendInto(b.Context(), in, &results)
				if err != nil || len(outcomes) != c.changed || c.changed > 0 && outcomes[0].Action != host.Changed {
					b.Fatalf("%d outcomes, error %v", len(outcomes), err)
				}
			}
			records := float64(b.N * count)
			b.ReportMetric(0, "ns/op") // the time on the clock says little of two processes
			b.ReportMetric((cpuOf("self")-inHost)/records, "host-ns/record")
			b.ReportMetric((cpuOf(child)-inPlugin)/records, "plugin-ns/record")
			b.ReportMetric(peakMiBOf(b, child), "plugin-MiB")
		})
	}
}
