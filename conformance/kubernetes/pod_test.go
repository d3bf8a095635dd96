package kubernetes

import (
	"fmt"
	"slices"
)

// The fields of Kubernetes' objects that the test reads.

type metadata struct {
	Name, Namespace, UID, DeletionTimestamp string
	Labels                                  map[string]string
	OwnerReferences                         []object
}

type pod struct {
	Metadata metadata
	Spec     struct {
		ServiceAccountName, RestartPolicy string
		TerminationGracePeriodSeconds     int
		SecurityContext                   struct{ RunAsUser, RunAsGroup, FSGroup int }
		Containers                        []container
		Volumes                           []volume
	}
	Status struct{ Conditions []condition }
}

type condition struct{ Type, Status string }

func (p pod) ready() bool { return slices.Contains(p.Status.Conditions, condition{"Ready", "True"}) }

func (p pod) path() string { return core(p.Metadata.Namespace, "pods/"+p.Metadata.Name) }

func (p pod) component() string { return p.Metadata.Labels["app.kubernetes.io/component"] }

type container struct {
	Image         string
	Command, Args []string
	Env           []struct{ Name, Value string }
	EnvFrom       []struct{ SecretRef struct{ Name string } }
	VolumeMounts  []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	SecurityContext struct {
		SeccompProfile struct{ LocalhostProfile string }
	}
	StartupProbe, ReadinessProbe, LivenessProbe *httpProbe
	Lifecycle                                   struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
}

func (c container) url(probe *httpProbe, address string) string {
	for _, port := range c.Ports {
		if port.Name == probe.HTTPGet.Port {
			address += fmt.Sprint(":", port.ContainerPort)
		}
	}
	return probe.HTTPGet.Scheme + "://" + address + probe.HTTPGet.Path
}

type httpProbe struct {
	HTTPGet struct{ Scheme, Port, Path string }
}

type volume struct {
	source
	Name                  string
	HostPath              *struct{ Path string }
	PersistentVolumeClaim *struct{ ClaimName string }
	Projected             *struct {
		DefaultMode uint32
		Sources     []source
	}
}

// source is where a volume's files come from.
type source struct {
	Secret, ConfigMap   *reference
	ServiceAccountToken *struct {
		Path, Audience    string
		ExpirationSeconds int
	}
}

type reference struct {
	Name, SecretName string
	DefaultMode      uint32
	Items            []struct{ Key, Path string }
}
