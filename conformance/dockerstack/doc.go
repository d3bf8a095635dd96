// Package dockerstack tests the platform in containers: the conformance suite
// with real kills, the client image, and the commands of docs/guides/run-in-containers.md.
// Its tests have the build tag docker, and .scripts/conformance runs them.
package dockerstack
