//go:build docker

package dockerstack

import "testing"

// Docker 20.10 builds without BuildKit unless told otherwise.
func TestTheClassicBuilderBuildsEveryImage(t *testing.T) {
	// It runs every stage up to its target, so those that PROGRAMS_IMAGE replaces are cut out.
	const script = `
		recipe=$(mktemp)
		trap 'rm "$recipe"' EXIT
		cut='/ AS uv-wheel$/,/^COPY --from=uv-wheel/d'
		[ -n "${PROGRAMS_IMAGE:-}" ] || cut=
		sed "$cut" refserver/deploy/Dockerfile >"$recipe"
		DOCKER_BUILDKIT=0 docker build --file "$recipe" --tag "$1" --build-arg={GO,DEBIAN,NODE,POSTGRES,VAULT,SEAWEEDFS,PROGRAMS}_IMAGE .
		docker image rm "$1"`
	newShell(t).run(t, script, prefix+"-classic")
}
