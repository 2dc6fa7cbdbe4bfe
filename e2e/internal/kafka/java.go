package kafka

import (
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// defaultVersion is the release of the brokers, unless KAFKA_VERSION or
// [Options] names another. The Java programs always use it.
const defaultVersion = "4.4.0"

const (
	avroVersion = "1.12.0"
	quietLog    = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
)

//go:embed java/*.java
var sources embed.FS

// classPathOf returns the class path of a Kafka release, with Connect and the
// tools. On first use Maven downloads it into KAFKA_CACHE (~/.cache/kafka-jars).
func classPathOf(t testing.TB, version string) string {
	t.Helper()
	artifacts := []string{"org.slf4j:slf4j-simple:1.7.36"}
	for _, name := range []string{"kafka_2.13", "kafka-tools", "connect-runtime", "connect-json", "connect-transforms"} {
		artifacts = append(artifacts, "org.apache.kafka:"+name+":"+version)
	}
	return jars(t, version, artifacts...)
}

// jars returns the class path of Maven artifacts, each GROUP:NAME:VERSION, and
// of what they need. They are kept in the named folder of the cache.
func jars(t testing.TB, folder string, artifacts ...string) string {
	t.Helper()
	suite.Need(t, "java")
	dir := suite.Cached(t, folder, func(dir string) error { return download(dir, artifacts) }, "mvn")
	return filepath.Join(dir, "libs", "*")
}

// Unpacked returns a folder of the cache with the content of a Java program's tar.gz from Maven.
func Unpacked(t testing.TB, group, name, version, classifier string) string {
	t.Helper()
	suite.Need(t, "java")
	return suite.Cached(t, name+"-"+version, func(dir string) error {
		fmt.Fprintf(os.Stderr, "downloading %s into %s\n", name, dir)
		artifact := strings.Join([]string{group, name, version, "tar.gz", classifier}, ":")
		cmd := exec.Command("mvn", "-q", "-B", "-U", "dependency:copy", "-Dartifact="+artifact, "-DoutputDirectory="+dir)
		cmd.Dir = dir
		if _, err := proc.Output(cmd); err != nil {
			return err
		}
		archive := filepath.Join(dir, name+"-"+version+"-"+classifier+".tar.gz")
		if _, err := proc.Output(exec.Command("tar", "-xzf", archive, "-C", dir)); err != nil {
			return err
		}
		return os.Remove(archive)
	}, "mvn", "tar")
}

func download(dir string, artifacts []string) error {
	const dependency = "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n"
	pom := "<project><modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>kafka</artifactId>\n" +
		"<version>1</version><packaging>pom</packaging><dependencies>\n"
	for _, artifact := range artifacts {
		parts := strings.Split(artifact, ":")
		pom += fmt.Sprintf(dependency, parts[0], parts[1], parts[2])
	}
	pom += "</dependencies></project>\n"
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(pom), 0o644); err != nil {
		return err
	}

	fmt.Fprintf(os.Stderr, "downloading jars into %s\n", dir)
	_, err := proc.Output(exec.Command("mvn", "-q", "-B", "-U", "-f", filepath.Join(dir, "pom.xml"),
		"dependency:copy-dependencies", "-DoutputDirectory=libs", "-DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12"))
	return err
}

var programs struct {
	once sync.Once
	err  error
}

// Java returns a command that runs one of Kafka's classes, or a program of the
// folder java. Those are all compiled once, on first use.
func Java(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	return jvm(programsPath(t), []string{quietLog}, class, args...)
}

// JavaWithDebezium is [Java] with one of Debezium's connectors on the class path. Each has its transforms and converters.
func JavaWithDebezium(t testing.TB, connector, class string, args ...string) *exec.Cmd {
	t.Helper()
	return jvm(programsPath(t)+":"+debeziumPath(t, connector), []string{quietLog}, class, args...)
}

// JavaSource returns a command that runs a source file with Maven artifacts alone, which are kept in the named folder of the cache.
func JavaSource(t testing.TB, file, folder string, artifacts ...string) *exec.Cmd {
	t.Helper()
	return jvm(jars(t, folder, artifacts...), nil, file)
}

// debeziumPath returns the class path of one of Debezium's connectors.
func debeziumPath(t testing.TB, connector string) string {
	t.Helper()
	name := "debezium-connector-" + connector
	return filepath.Join(Unpacked(t, "io.debezium", name, debeziumVersion, "plugin"), name, "*")
}

// FullCompiler is the JVM option that gives up the quick start for the speed of production.
const FullCompiler = "-XX:TieredStopAtLevel=4"

// FastJava is [Java] with [FullCompiler].
func FastJava(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	return jvm(programsPath(t), []string{quietLog, FullCompiler}, class, args...)
}

// programsPath returns the class path of the folder java and of Kafka.
func programsPath(t testing.TB) string {
	t.Helper()
	suite.Need(t, "java", "javac")
	libs, classes := classPathOf(t, defaultVersion)+":"+jars(t, "avro-"+avroVersion, "org.apache.avro:avro:"+avroVersion), suite.Dir("classes")
	programs.once.Do(func() { programs.err = compile(libs, classes) })
	suite.Must(t, programs.err)
	return classes + ":" + libs
}

func compile(libs, dir string) error {
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	files, err := filepath.Glob(filepath.Join(dir, "java", "*.java"))
	if err != nil {
		return err
	}
	args := []string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-encoding", "UTF-8", "-cp", libs, "-d", dir}
	_, err = proc.Output(exec.Command("javac", append(args, files...)...))
	return err
}

// quickStart trades peak speed for about a quarter of the CPU time of a JVM's start, which is most of what a test costs.
const quickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"

// jvm starts quickly, unless the options have [FullCompiler]. Later options win over earlier ones.
func jvm(classPath string, options []string, class string, args ...string) *exec.Cmd {
	all := []string{"-Xmx1g", "-XX:-UsePerfData"}
	if !slices.Contains(options, FullCompiler) {
		all = append(all, strings.Fields(quickStart)...)
	}
	all = append(all, options...)
	// The codecs unpack native libraries, which a killed JVM would leave behind.
	all = append(all, "-Djava.io.tmpdir="+suite.Dir(""), "-cp", classPath, class)
	return exec.Command("java", append(all, args...)...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
