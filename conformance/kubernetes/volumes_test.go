package kubernetes

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
)

// prepareVolume returns the folder of a pod's volume, with the owners and modes that a kubelet gives.
func (n *node) prepareVolume(ctx context.Context, p pod, v volume) (string, error) {
	dir := filepath.Join(n.dir, "pods", p.Metadata.UID, v.Name)
	sources, mode := []source{v.source}, uint32(0)
	switch {
	case v.HostPath != nil:
		dir = filepath.Join(n.dir, v.HostPath.Path)
	case v.PersistentVolumeClaim != nil:
		// By its UID, so that a claim that was deleted and made again is empty.
		var claim struct{ Metadata metadata }
		path := core(p.Metadata.Namespace, "persistentvolumeclaims/"+v.PersistentVolumeClaim.ClaimName)
		if err := n.do(ctx, http.MethodGet, path, nil, &claim); err != nil {
			return "", err
		}
		dir = filepath.Join(n.dir, "claims", claim.Metadata.UID)
	case v.Projected != nil:
		sources, mode = v.Projected.Sources, v.Projected.DefaultMode
	case v.Secret != nil:
		mode = v.Secret.DefaultMode
	case v.ConfigMap != nil:
		mode = v.ConfigMap.DefaultMode
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	if err := os.Chown(dir, 0, p.Spec.SecurityContext.FSGroup); err != nil {
		return "", err
	}
	if err := os.Chmod(dir, os.ModeSetgid|0o775); err != nil {
		return "", err
	}
	for _, source := range sources {
		files, err := n.fetch(ctx, p, source)
		if err != nil {
			return "", err
		}
		for name, content := range files {
			if err := writeFile(filepath.Join(dir, name), content, os.FileMode(mode)); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

func (n *node) fetch(ctx context.Context, p pod, s source) (map[string]string, error) {
	switch {
	case s.Secret != nil:
		keys, err := n.secret(ctx, p.Metadata.Namespace, s.Secret.SecretName)
		return s.Secret.pick(keys), err
	case s.ConfigMap != nil:
		var found struct{ Data map[string]string }
		err := n.do(ctx, http.MethodGet, core(p.Metadata.Namespace, "configmaps/"+s.ConfigMap.Name), nil, &found)
		return s.ConfigMap.pick(found.Data), err
	case s.ServiceAccountToken != nil:
		spec := object{
			"expirationSeconds": s.ServiceAccountToken.ExpirationSeconds,
			"boundObjectRef":    object{"kind": "Pod", "apiVersion": "v1", "name": p.Metadata.Name},
		}
		if s.ServiceAccountToken.Audience != "" {
			spec["audiences"] = []string{s.ServiceAccountToken.Audience}
		}
		var issued struct{ Status struct{ Token string } }
		path := core(p.Metadata.Namespace, "serviceaccounts/"+p.Spec.ServiceAccountName+"/token")
		err := n.do(ctx, http.MethodPost, path, object{"spec": spec}, &issued)
		return map[string]string{s.ServiceAccountToken.Path: issued.Status.Token}, err
	}
	return map[string]string{}, nil
}

func (n *node) secret(ctx context.Context, namespace, name string) (map[string]string, error) {
	var found struct{ Data map[string][]byte }
	err := n.do(ctx, http.MethodGet, core(namespace, "secrets/"+name), nil, &found)
	keys := map[string]string{}
	for key, value := range found.Data {
		keys[key] = string(value)
	}
	return keys, err
}

func (r reference) pick(keys map[string]string) map[string]string {
	if len(r.Items) == 0 {
		return keys
	}
	files := map[string]string{}
	for _, item := range r.Items {
		files[item.Path] = keys[item.Key]
	}
	return files
}
