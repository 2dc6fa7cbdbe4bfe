package host_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/sdk/wire"
)

// summarize writes outcomes as "index action step topic value".
func summarize(outcomes []host.Outcome) string {
	var lines []string
	for _, o := range outcomes {
		action := map[host.Action]string{host.Changed: "changed", host.Dropped: "dropped", host.Failed: "failed"}[o.Action]
		lines = append(lines, strings.Join(strings.Fields(
			fmt.Sprintf("%d %s %s %s %s %s", o.Index, action, o.Step.Alias, o.Record.Topic, o.Record.Value, o.Reason)), " "))
	}
	return strings.Join(lines, "; ")
}

func wantOutcomes(t *testing.T, got []host.Outcome, want string) {
	t.Helper()
	if summarize(got) != want {
		t.Fatalf("got  %s\nwant %s", summarize(got), want)
	}
}

func TestTransportIsTheOneAskedFor(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		want := strconv.FormatBool(r.transport == "auto" && runtime.GOOS == "linux")
		if got := valueOf(t, r.open(t, steps("do=shared"))); got != want {
			t.Errorf("the plugin has shared memory: %s, want %s", got, want)
		}
	})
}

// Random records span many frames, and the plugin writes into the bytes it is given.
func TestRandomRecordsComeBackWithExactlyTheChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pool := make([]byte, 1<<16)
	for i := range pool {
		pool[i] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ\x00\x01z"[random.IntN(29)]
	}
	data := func() []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		start := random.IntN(1 << 15)
		return pool[start : start+[]int{0, 1, 9, 6000}[random.IntN(4)]]
	}
	upper := func(b []byte) []byte {
		if len(b) == 0 {
			return b
		}
		return bytes.ToUpper(b)
	}
	var in []host.Record
	var want []host.Outcome
	for i := range 3000 {
		r := host.Record{Topic: "t" + strconv.Itoa(i/700), Offset: int64(i), Timestamp: -1, Key: data(), Value: data()}
		out := r
		out.Key, out.Value = upper(r.Key), upper(r.Value)
		for range random.IntN(3) {
			h := host.Header{Name: []byte("h" + strconv.Itoa(random.IntN(2))), Value: data()}
			r.Headers, out.Headers = append(r.Headers, h), append(out.Headers, host.Header{Name: h.Name, Value: upper(h.Value)})
		}
		if in = append(in, r); !reflect.DeepEqual(r, out) {
			want = append(want, host.Outcome{Index: i, Action: host.Changed, Record: out})
		}
	}
	before := bytes.Clone(pool)

	overBothTransports(t, func(t *testing.T, r *rig) {
		chain := r.open(t, steps("do=upper"))
		got := mend(t, chain, in)
		mend(t, chain, records(strings.Repeat("overwrites the reply memory", 100_000)))
		for i := range got {
			got[i].Step = host.Step{}
		}
		if !reflect.DeepEqual(got, want) || len(want) == 0 || len(want) == len(in) {
			t.Errorf("got %d outcomes that differ from the %d wanted", len(got), len(want))
		}
		if !bytes.Equal(pool, before) {
			t.Error("the input was changed")
		}
	})
}

func TestNullAndEmptyStayApart(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		in := []host.Record{{Topic: "t", Key: []byte{}}, {Topic: "t", Value: []byte{}}, {Topic: "t"}}
		got := mend(t, r.open(t, steps("do=swap")), in)
		if len(got) != 2 || !reflect.DeepEqual(got[0].Record, in[1]) || !reflect.DeepEqual(got[1].Record, in[0]) {
			t.Errorf("got %#v", got)
		}
	})
}

func TestAppendingToAKeySparesTheValue(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		got := mend(t, r.open(t, steps("do=append-key text=++")), []host.Record{{Topic: "t", Key: []byte("k"), Value: []byte("value")}})
		if len(got) != 1 || string(got[0].Record.Key) != "k++" || string(got[0].Record.Value) != "value" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestRecordOf64MiB(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		huge := strings.Repeat("x", 64<<20)
		got := mend(t, r.open(t, with(steps("do=append text=!"), "plugin.timeout.ms=300000")), records("a", huge, "b"))
		if len(got) != 3 || string(got[0].Record.Value) != "a!" || string(got[1].Record.Value) != huge+"!" || string(got[2].Record.Value) != "b!" {
			t.Error("the records did not come back whole")
		}
	})
}

func TestRecordBeyondTheLimitFailsAlone(t *testing.T) {
	in := records("a", "", "b")
	in[1].Value = make([]byte, wire.MaxRecord)
	wantOutcomes(t, mend(t, new(rig).open(t, steps("do=upper")), in),
		"0 changed a orders A; 1 failed a the record has 268435512 bytes; plugins take at most 268435456; 2 changed a orders B")
}

func TestRepliesThatOutgrowTheirFrame(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		in := records("a", "bb", "ccc", "dddd", "e", "f", "ggggggggg", "h")
		got := mend(t, r.open(t, steps("do=inflate")), in)
		for i := range in {
			if len(got) != len(in) || !bytes.Equal(got[i].Record.Value, bytes.Repeat(in[i].Value, 1<<20)) {
				t.Fatalf("record %d of %d is wrong", i, len(got))
			}
		}
	})
}

func TestSlowPluginIsNotAHungOne(t *testing.T) {
	r := new(rig)
	in := records(slices.Repeat([]string{"x"}, 100)...) // four seconds of work
	if got := mend(t, r.open(t, with(steps("do=slow"), "plugin.timeout.ms=3000")), in); len(got) != len(in) {
		t.Errorf("%d of %d records were mended", len(got), len(in))
	}
}

func TestChain(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		chain := r.open(t, steps("do=append text=1", "do=drop at=11", "do=error at=12 token=hunter2", "do=route text=other at=13", "do=append text=2"))
		wantOutcomes(t, mend(t, chain, records("a", "b", "c", "d")),
			`0 changed e orders a12; 1 dropped b; 2 failed c bad\n"[secret]"; 3 changed e other d12`)
		wantOutcomes(t, mend(t, chain, nil), "")

		wantOutcomes(t, mend(t, r.open(t, steps("do=upper", "do=lower")), records("same", "Differs")), "1 changed b orders differs")
	})
}

func TestOrigin(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		chain := r.open(t, with(steps("do=route text=new", "do=origin"), "key.converter=org.apache.kafka.connect.storage.StringConverter",
			"value.converter=JsonConverter", "value.converter.schemas.enable=False"))
		in := records("", "")
		in[0].Timestamp, in[1].Timestamp = -1, 1500
		wantOutcomes(t, mend(t, chain, in), "0 changed b new new orders 3 10 0001-01-01 00:00:00 +0000 UTC 2 3; "+
			"1 changed b new new orders 3 11 1970-01-01 00:00:01.5 +0000 UTC 2 3")
	})
}

func TestIllegalTopicFailsTheRecord(t *testing.T) {
	for _, topic := range []string{"a/b", "..", "", strings.Repeat("x", 250)} {
		got := mend(t, new(rig).open(t, steps("do=route text="+topic)), records("x"))
		if len(got) != 1 || got[0].Action != host.Failed || !strings.Contains(got[0].Reason, "topic") {
			t.Errorf("%q: got %s", topic, summarize(got))
		}
	}
}

func TestPredicatesSeeEarlierSteps(t *testing.T) {
	chain := new(rig).open(t, with(
		steps("do=route text=orders2 at=10", "do=header text=seen at=11", "do=append text=T predicate=topic",
			"do=append text=H predicate=header", "do=drop predicate=Tomb", "do=append text=N predicate=header negate=TRUE"),
		"predicates=topic, header, tomb",
		"predicates.topic.type=org.apache.kafka.connect.transforms.predicates.TopicNameMatches", "predicates.topic.pattern=x|orders",
		"predicates.header.type=HasHeaderKey", "predicates.header.name=seen", "predicates.tomb.type=RecordIsTombstone"))
	in := records("a", "b", "", "")
	in[2].Value = nil
	wantOutcomes(t, mend(t, chain, in), "0 changed f orders2 aN; 1 changed d orders bTH; 2 dropped e; 3 changed f orders TN")
}

func TestConcurrentCallsShareAtMostTasksMaxProcesses(t *testing.T) {
	overBothTransports(t, func(t *testing.T, r *rig) {
		chain := r.open(t, with(steps("do=pid at=10", "do=slow at=11"), "tasks.max=2"))
		var (
			calls sync.WaitGroup
			pids  sync.Map
		)
		for i := range 12 {
			calls.Go(func() {
				got, err := chain.Mend(context.Background(), records("", fmt.Sprint("call", i)))
				if err != nil || len(got) != 2 || string(got[1].Record.Value) != fmt.Sprint("CALL", i) {
					t.Errorf("call %d got %s, %v", i, summarize(got), err)
					return
				}
				pids.Store(string(got[0].Record.Value), true)
			})
		}
		calls.Wait()
		if err := chain.Close(); err != nil {
			t.Fatal(err)
		}
		count := 0
		for pid := range pids.Range {
			if count++; running(fmt.Sprint(pid)) {
				t.Errorf("process %s outlived Close", pid)
			}
		}
		if count > 2 {
			t.Errorf("%d processes ran", count)
		}
	})
}

func TestHostChangesThePluginsLogLevel(t *testing.T) {
	r := new(rig)
	chain := r.open(t, steps("do=log token=hunter2"))
	mend(t, chain, records("quiet"))
	chain.SetLogLevel(0, slog.LevelDebug)
	mend(t, chain, records("a", "b")[1:])
	r.logs.await(t, "level=DEBUG msg=saw plugin=act-out step=a offset=11 token=[secret]")
	if strings.Contains(r.logs.String(), "offset=10") {
		t.Errorf("a debug entry was logged at level info:\n%s", r.logs.String())
	}
}

func TestFieldThatNeverMatchedIsWarnedAbout(t *testing.T) {
	r := new(rig)
	chain := r.openWith(t, host.Options{Updater: "field-upper", Settings: map[string]string{"fields": "ssn,op"}})
	wantOutcomes(t, mend(t, chain, records(`{"after":{"ssn":"x"},"op":"u"}`)), `0 changed orders {"after":{"ssn":"x"},"op":"U"}`)
	if err := chain.Close(); err != nil {
		t.Fatal(err)
	}
	if log := r.logs.String(); !strings.Contains(log, "setting=fields path=ssn nearest=after.ssn") || strings.Contains(log, "path=op") {
		t.Errorf("the log is\n%s", log)
	}
}

// BenchmarkMend sends 500-byte records, of which the plugin changes one in a hundred.
func BenchmarkMend(b *testing.B) {
	in := records(slices.Repeat([]string{strings.Repeat("x", 500)}, 7000)...)
	for i := range in {
		in[i].Offset = int64(i % 100)
	}
	for _, transport := range []string{"auto", "inline"} {
		b.Run(transport, func(b *testing.B) {
			chain := (&rig{transport: transport}).open(b, steps("do=append text=! at=0"))
			b.SetBytes(int64(500 * len(in)))
			b.ReportAllocs()
			for b.Loop() {
				mend(b, chain, in)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(in)), "ns/record")
		})
	}
}

func TestAStepGetsOnlyValuesWithATriggerOrASchema(t *testing.T) {
	const framed = "\x00\x00\x00\x00\x01e"
	schemas := t.TempDir()
	if err := os.WriteFile(filepath.Join(schemas, "1.avsc"), []byte(`"int"`), 0o600); err != nil {
		t.Fatal(err)
	}
	for converter, want := range map[string][]string{
		"": {"ax!?", "b", "cyz!?", "yd", framed + "!?"},
		"value.converter=io.confluent.connect.avro.AvroConverter": {"ax!?", "b!?", "cyz!?", "yd!?", framed + "!?"},
	} {
		// The second step is triggered by what the first has written.
		config := with(steps("do=append text=! when=x,yz", "do=append text=? when=!"), strings.Fields(converter)...)
		got := []string{"ax", "b", "cyz", "yd", framed}
		for _, o := range mend(t, new(rig).openWith(t, host.Options{Config: config, SchemaDir: schemas}), records(got...)) {
			got[o.Index] = string(o.Record.Value)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", converter, got)
		}
	}
}

func TestUnchangedRecordsCostNoAllocationEach(t *testing.T) {
	chain, in := new(rig).open(t, steps("do=upper")), records(slices.Repeat([]string{"1"}, 20_000)...)
	if n := testing.AllocsPerRun(3, func() { mend(t, chain, in) }); n > 1000 { // a call has some hundred
		t.Errorf("%v allocations for %d records", n, len(in))
	}
}
