package kubernetes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// setting is what a pod's processes run in: its network, files, user and variables.
// The machine's /usr, with the built programs, stands in for the image.
type setting struct {
	address string
	// wrapper goes before a command.
	wrapper, env []string
}

func (n *node) prepare(ctx context.Context, p pod, number int) (setting, error) {
	c := p.Spec.Containers[0]
	network, address, err := plugIn(ctx, number)
	if err != nil {
		return setting{}, err
	}
	// bwrap's own --proc would cover parts of /proc, under which the kernel lets no sandbox mount its own.
	wrapper := []string{
		"ip", "netns", "exec", network, "unshare", "--pid", "--mount-proc", "--kill-child",
		"bwrap", "--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/etc", "--chdir", "/",
		"--ro-bind", filepath.Dir(n.hosts), "/dns", "--symlink", "/dns/hosts", "/etc/hosts",
	}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"} {
		if target, err := os.Readlink(dir); err == nil {
			wrapper = append(wrapper, "--symlink", target, dir)
		} else {
			wrapper = append(wrapper, "--ro-bind-try", dir, dir)
		}
	}
	wrapper = append(wrapper, "--ro-bind", os.Getenv(binVariable), "/usr/local/bin")
	for _, mount := range c.VolumeMounts {
		v := p.Spec.Volumes[slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })]
		dir, err := n.prepareVolume(ctx, p, v)
		if err != nil {
			return setting{}, err
		}
		bind := "--bind"
		if mount.ReadOnly {
			bind = "--ro-bind"
		}
		wrapper = append(wrapper, "--dir", mount.MountPath, bind, dir, mount.MountPath)
	}
	user := p.Spec.SecurityContext
	wrapper = append(wrapper, "--remount-ro", "/", "setpriv", "--bounding-set=-all", "--inh-caps=-all",
		fmt.Sprint("--reuid=", user.RunAsUser), fmt.Sprint("--regid=", user.RunAsGroup),
		fmt.Sprint("--groups=", user.FSGroup))
	env, err := n.environment(ctx, p)
	return setting{address, wrapper, env}, err
}

func (n *node) environment(ctx context.Context, p pod) ([]string, error) {
	env := []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/home/qilbee",
		"KUBERNETES_SERVICE_HOST=" + nodeAddress, "KUBERNETES_SERVICE_PORT=443",
	}
	for _, from := range p.Spec.Containers[0].EnvFrom {
		keys, err := n.secret(ctx, p.Metadata.Namespace, from.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		for name, value := range keys {
			env = append(env, name+"="+value)
		}
	}
	for _, variable := range p.Spec.Containers[0].Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env, nil
}

func (s setting) command(ctx context.Context, command ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.wrapper[0], append(slices.Clone(s.wrapper[1:]), command...)...)
	cmd.Env = s.env
	return cmd
}

// terminate sends SIGTERM to a command's own process, which is below unshare and bwrap.
func terminate(cmd *exec.Cmd) error {
	pid := cmd.Process.Pid
	for range 2 {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
		if err != nil {
			return err
		}
		first, _, _ := strings.Cut(string(children), " ")
		if pid, err = strconv.Atoi(first); err != nil {
			return err
		}
	}
	return syscall.Kill(pid, syscall.SIGTERM)
}
