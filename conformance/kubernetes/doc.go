// Package kubernetes tests the Helm chart on a real API server with real controllers, PostgreSQL and Vault.
// The test itself stands in for the scheduler, the kubelet, DNS and the ingress controller.
// It runs as root, with -kubernetes: see make check-kubernetes. -kubelet adds a run on a real kubelet.
package kubernetes
