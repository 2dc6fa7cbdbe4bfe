package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"

	"github.com/kmend/kmend/e2e/internal/kafka"
	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// Each batch of the stress is one value of this size, which is one letter repeated.
const stressValueSize = 16_000

// A stressRig is a broker whose topic "hot" is read over and over by eight consumers.
type stressRig struct {
	*kafka.Broker
	batches, passes int
	caFile          string
	java            *proc.Process
	stopConsumers   func()

	mu   sync.Mutex
	kcat []string // lines like those of Reread.java
}

// events counts what each consumer has met so far: "lap", "crc" and "half".
func (s *stressRig) events() map[string]map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]map[string]int{"lap": {}, "crc": {}, "half": {}}
	for line := range strings.Lines(s.java.Stdout() + strings.Join(s.kcat, "")) {
		if name, event, _ := strings.Cut(strings.TrimSpace(line), " "); counts[event] != nil {
			counts[event][name]++
		}
	}
	return counts
}

func (s *stressRig) note(name, event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kcat = append(s.kcat, name+" "+event+"\n")
}

// valueChecker takes kcat's output, which is the values back to back.
type valueChecker struct {
	value []byte
	half  func()
}

func (c *valueChecker) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), stressValueSize-len(c.value))
		if c.value, rest = append(c.value, rest[:n]...), rest[n:]; len(c.value) < stressValueSize {
			break
		}
		if !bytes.Equal(c.value[1:], c.value[:stressValueSize-1]) {
			c.half()
		}
		c.value = c.value[:0]
	}
	return len(p), nil
}

// kcatLaps checks CRCs in every other lap: by default, librdkafka does not.
func (s *stressRig) kcatLaps(ctx context.Context, t *testing.T, name string) {
	for lap := 0; ctx.Err() == nil; lap++ {
		args := []string{"-F", "/dev/null", "-C", "-t", "hot", "-o", "beginning", "-c", strconv.Itoa(s.batches), "-q", "-f", "%s", "-b", s.Addr,
			"-X", fmt.Sprint("check.crcs=", lap%2 == 1), "-X", "fetch.message.max.bytes=8388608", "-X", "fetch.error.backoff.ms=10"}
		if strings.Contains(name, "tls") {
			args = append(args, "-b", s.Listeners["TLS"], "-X", "security.protocol=ssl", "-X", "ssl.ca.location="+s.caFile,
				"-X", "ssl.endpoint.identification.algorithm=none")
		}
		cmd := exec.Command("kcat", args...)
		cmd.Stdout = &valueChecker{half: func() { s.note(name, "half") }}
		p, err := proc.Start(cmd)
		if err != nil {
			t.Error(err)
			return
		}
		for !p.Ended() && ctx.Err() == nil {
			if time.Sleep(100 * time.Millisecond); strings.HasSuffix(name, "stalling") {
				p.Signal(syscall.SIGSTOP)
				time.Sleep(500 * time.Millisecond)
				p.Signal(syscall.SIGCONT)
			}
		}
		switch p.Kill(); {
		case strings.Contains(p.Stderr(), "CRC"):
			s.note(name, "crc")
		case p.ExitCode() == 0:
			s.note(name, "lap")
		case ctx.Err() == nil:
			t.Errorf("%s: %v\n%s", name, cmd.ProcessState, p.Stderr())
			return
		}
	}
}

func startStress(t *testing.T, batches int) *stressRig {
	suite.Need(t, "kcat")
	kmend.Install(t) // built before the machine gets busy
	ca := kafka.NewIdentity(t, "ca", nil)
	server := kafka.NewIdentity(t, "broker", ca, net.IPv4(127, 0, 0, 1))
	s := &stressRig{batches: batches, caFile: writeFile(t, "ca.pem", ca.CertPEM())}
	// With the full compiler, TLS runs at its real speed.
	s.Broker = kafka.New(t, kafka.Options{Listeners: map[string]string{"TLS": "SSL"}, JavaOptions: []string{kafka.FullCompiler}, Settings: map[string]string{
		"ssl.keystore.type": "PEM", "ssl.keystore.location": writeFile(t, "server.pem", server.KeyPEM(t)+server.CertPEM()),
		promptWatermarks: "100",
	}})
	s.Start(t)
	s.CreateTopic(t, "hot", 1, nil)
	records := make([]kafka.Record, batches)
	value := bytes.Repeat([]byte{'0'}, stressValueSize)
	for i := range records {
		records[i] = kafka.Record{Topic: "hot", Timestamp: epoch, Value: value}
	}
	s.Produce(t, records, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(stressValueSize+1000))

	cmd := kafka.FastJava(t, "Reread", "hot", strconv.Itoa(batches), s.Addr, s.Listeners["TLS"], s.caFile)
	var err error
	s.java, err = proc.Start(cmd)
	suite.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, name := range []string{"kcat-plaintext-fast", "kcat-plaintext-stalling", "kcat-tls-fast", "kcat-tls-stalling"} {
		running.Go(func() { s.kcatLaps(ctx, t, name) })
	}
	s.stopConsumers = func() {
		cancel()
		s.java.Kill()
		running.Wait()
	}
	t.Cleanup(s.stopConsumers)
	s.awaitLaps(t)
	return s
}

// awaitLaps waits until every consumer has ended a lap, and so has seen all that it was sent before.
func (s *stressRig) awaitLaps(t *testing.T) {
	before := s.events()["lap"]
	suite.Eventually(t, "a lap of each consumer", func() bool {
		if s.java.Ended() {
			t.Fatal(s.java.Stderr())
		}
		done := 0
		for name, laps := range s.events()["lap"] {
			done += min(1, laps-before[name])
		}
		return done == 8
	})
}

// edit rewrites all batches again and again, until enough says so, and returns the damage that consumers met.
func (s *stressRig) edit(t *testing.T, live, says string, enough func(edits, damage int) bool) int {
	damage := func() (n int) {
		for _, event := range []string{"crc", "half"} {
			for _, count := range s.events()[event] {
				n += count
			}
		}
		return n
	}
	began, edits, left, before := time.Now(), 0, 0, damage()
	for idle := 0; !enough(edits, damage()-before); s.passes++ {
		run := kmend.Run(t, kmend.AnyCode, "rewrite", "--json", "--data-dir", s.LogDir, "--topic", "hot", "--offset-max", strconv.Itoa(s.batches-1),
			"--updater", "destroy-value", "--set", fmt.Sprintf("blank.char=%c", 'a'+s.passes%26), live, "--live-timeout", "10s")
		run.Says(says)
		for _, p := range run.Lines("problem") {
			if p.Reason != "busy" {
				t.Fatalf("%+v\n%v", p, run)
			}
		}
		edits, left = edits+run.Summary().Changed, left+run.Summary().Left
		if idle++; run.Summary().Changed > 0 {
			idle = 0
		} else if idle == 10 {
			t.Fatalf("nothing gets written\n%v", run)
		}
	}
	took := time.Since(began)
	s.awaitLaps(t)
	t.Logf("%d edits in %v, %d left as busy; so far: %v", edits, took.Round(time.Second), left, s.events())
	return damage() - before
}

// withoutCachestat makes programs that this goroutine starts see a kernel before 6.5.
func withoutCachestat(t *testing.T) {
	runtime.LockOSThread() // for good, so that the thread and its filter end with the goroutine
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CACHESTAT, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	suite.Must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(program))); errno != 0 {
		t.Fatal(errno)
	}
}

func TestLiveStress(t *testing.T) {
	want := setting(t, "STRESS_EDITS", 500)
	s := startStress(t, 8000)
	// The appends go to the segment that is being edited.
	appended := keepProducing(t, s.Broker, "hot", 1)

	done := func(edits, _ int) bool { return edits >= want }
	t.Run("cachestat", func(t *testing.T) {
		if damage := s.edit(t, "--live", "probe=cachestat", done); damage > 0 {
			t.Errorf("consumers met %d torn batches", damage)
		}
	})
	t.Run("mincore", func(t *testing.T) {
		withoutCachestat(t)
		kmend.Run(t, 5, "rewrite", "--data-dir", s.LogDir, "--topic", "hot", "--updater", "destroy-value", "--live").
			Says("cachestat is not available", "Nothing was touched", "--live=mincore")
		// This guard lets a rare tear through. Without one, 50,000 edits tear about 20 reads.
		if damage := s.edit(t, "--live=mincore", "a weaker guard", done); damage > 1+want/10_000 {
			t.Errorf("consumers met %d torn batches", damage)
		}
	})
	t.Run("unguarded", func(t *testing.T) {
		enough := func(edits, damage int) bool { return edits >= want && damage > 0 || edits > 100*want }
		if s.edit(t, "--live=unguarded", "no guard", enough) == 0 {
			t.Error("even without the guard there is no damage, so this stress shows nothing")
		}
	})

	records := appended()
	s.stopConsumers()
	s.Kill()
	s.StartWithRecovery(t)
	stored := s.Consume(t, "hot")
	kafka.Same(t, "the appended records", stored[s.batches:], records)
	kmend.Run(t, 0, "verify", "--data-dir", s.LogDir)
}
