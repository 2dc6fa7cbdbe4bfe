package e2e

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// The image holds no loader and no C library, so this also shows that the programs are static.
func TestImageRunsAsAnyUser(t *testing.T) {
	t.Parallel()
	image := unpackImage(t)
	var own podUser
	if _, err := fmt.Sscanf(image.Config.User, "%d:%d", &own.UID, &own.GID); err != nil || own.UID == 0 {
		t.Fatalf("the image's user is %q; Kubernetes needs a number that is not root's", image.Config.User)
	}
	var debug podContainer
	readManifest(t, "debug-container.yaml", &debug)

	for name, user := range map[string]podUser{"its own": own, "the debug profile's": debug.User} {
		t.Run(name, func(t *testing.T) {
			c := image.container(t, user, debug.Mounts[0].Path)
			c.flags = append(c.flags, "--perms", "1777", "--size", strconv.Itoa(5<<20), "--tmpfs", "/tmp")
			doesTheJobs(t, c.volume, func(args ...string) *exec.Cmd { return c.command(slices.Concat(image.Config.Entrypoint, args)) })
		})
	}

	authorities, err := os.ReadFile(filepath.Join(image.root, "etc/ssl/certs/ca-certificates.crt"))
	if !x509.NewCertPool().AppendCertsFromPEM(authorities) {
		t.Errorf("the image has no certificate authorities where Go looks for them (%v)", err)
	}
	if info, err := os.Stat(filepath.Join(image.root, "tmp")); err != nil || info.Mode().Perm() != 0o777 {
		t.Errorf("where nothing is mounted on /tmp, not every user may write to it (%v)", err)
	}
}

// The Job mounts no /tmp.
func TestImageRunsTheRecoveryJob(t *testing.T) {
	t.Parallel()
	image := unpackImage(t)
	var job struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []podContainer }
			}
		}
	}
	readManifest(t, "recover-job.yaml", &job)
	spec := job.Spec.Template.Spec.Containers[0]
	c := image.container(t, spec.User, spec.Mounts[0].Path)
	logDir := filepath.Join(c.volume, "kafka-log0") // where Strimzi has it
	suite.Must(t, os.CopyFS(logDir, os.DirFS(suite.Root(t, "examples", "demo", "logdir"))))
	// What a rewrite leaves when it dies before its first write.
	marker := filepath.Join(logDir, "INTERRUPTED_run_kmend_recover")
	suite.Must(t, os.Mkdir(marker, 0o755))
	giveLike(t, c.volume, logDir)

	out, err := proc.Output(c.command(spec.Command))
	suite.Must(t, err)
	if exists(marker) {
		t.Errorf("the broker still cannot start after:\n%s", out)
	}
}

type podUser struct {
	UID uint32 `yaml:"runAsUser"`
	GID uint32 `yaml:"runAsGroup"`
}

type podContainer struct {
	Command []string
	User    podUser `yaml:"securityContext"`
	Mounts  []struct {
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

func readManifest(t *testing.T, name string, into any) {
	t.Helper()
	text, err := os.ReadFile(suite.Root(t, "examples", "kubernetes", name))
	suite.Must(t, err)
	suite.Must(t, yaml.Unmarshal(text, into))
}

type unpackedImage struct {
	OS, Architecture string
	Config           struct {
		User            string
		Env, Entrypoint []string
	}
	root string
}

func unpackImage(t *testing.T) (image unpackedImage) {
	t.Helper()
	suite.Need(t, "bwrap")
	saved := t.TempDir()
	mustRun(t, "tar", "-xf", kmend.MakeRelease(t).Stem+".image.tar", "-C", saved)
	read := func(name string, into any) {
		text, err := os.ReadFile(filepath.Join(saved, name))
		suite.Must(t, err)
		suite.Must(t, json.Unmarshal(text, into))
	}
	var manifest []struct {
		Config           string
		Layers, RepoTags []string
	}
	read("manifest.json", &manifest)
	read(manifest[0].Config, &image)
	if tags := manifest[0].RepoTags; image.OS != "linux" || image.Architecture != runtime.GOARCH || !slices.Equal(tags, []string{"kmend:" + kmend.ReleaseVersion}) {
		t.Errorf("the image is %s, for %s on %s", tags, image.OS, image.Architecture)
	}
	image.root = reachableDir(t)
	for _, layer := range manifest[0].Layers {
		mustRun(t, "tar", "--force-local", "-xpzf", filepath.Join(saved, layer), "-C", image.root)
	}
	return image
}

// reachableDir is like t.TempDir, but other users can enter it.
func reachableDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "kmend-image-")
	suite.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	suite.Must(t, os.Chmod(dir, 0o755))
	return dir
}

// sandbox stands in for a container: the image is its read-only root, and it has one volume.
type sandbox struct {
	volume string // outside
	flags  []string
	as     *syscall.Credential
}

// container starts programs in the volume. Only root can really become the
// user; for others, the ids are mapped to their own, who own the image's files.
func (image unpackedImage) container(t *testing.T, user podUser, mountPath string) sandbox {
	t.Helper()
	for _, point := range []string{"proc", "dev", mountPath} {
		mustRun(t, "install", "-d", filepath.Join(image.root, point))
	}
	s := sandbox{volume: reachableDir(t)}
	if os.Getuid() == 0 {
		s.as = &syscall.Credential{Uid: user.UID, Gid: user.GID}
		suite.Must(t, os.Chown(s.volume, int(user.UID), int(user.GID)))
	}
	s.flags = []string{
		"--unshare-user", "--uid", fmt.Sprint(user.UID), "--gid", fmt.Sprint(user.GID), "--unshare-pid", "--die-with-parent", "--clearenv",
		"--ro-bind", image.root, "/", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev", "--bind", s.volume, mountPath, "--chdir", mountPath,
	}
	for _, variable := range image.Config.Env {
		name, value, _ := strings.Cut(variable, "=")
		s.flags = append(s.flags, "--setenv", name, value)
	}
	return s
}

func (s sandbox) command(words []string) *exec.Cmd {
	cmd := exec.Command("bwrap", slices.Concat(s.flags, words)...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: s.as}
	return cmd
}
