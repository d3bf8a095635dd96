package artifact

import (
	"cmp"
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/language"
)

// Clean checks a push as far as can be done without running it, and returns it with its hosts and its
// source normalised, so that the editor which saved a file does not affect its digest.
func Clean(push contracts.PushRequest) (_ contracts.PushRequest, err error) {
	l := language.ForFile(push.File)
	push.Source = l.Normalize(push.Source)
	if push.Modules, err = cleanModules(push, l); err != nil {
		return push, err
	}
	if push.Hosts, err = contracts.CleanHosts(push.Hosts); err != nil {
		return push, err
	}
	if push.Bindings, err = contracts.CleanBindings(push.Bindings, push.Secrets); err != nil {
		return push, err
	}
	if len(push.Files) == 0 {
		push.Files = nil // an empty map would change the digest
	}
	err = cmp.Or(
		checkData(push.Files),
		checkSecrets(push.Secrets), contracts.CheckSize("the source", len(push.Source), contracts.MaxSourceBytes),
		contracts.CheckSize("the function's name", len(push.Function), 256),
	)
	if err != nil {
		return push, err
	}
	return push, cmp.Or(checkKind(push), checkLineage(push.Lineage))
}

func checkKind(push contracts.PushRequest) error {
	switch {
	case push.Kind == contracts.KindProcedure && !isPlainText(push):
		return contracts.InvalidRequest.Errorf(
			"a procedure is a text that is not empty, and has no function, schema, profile, package, host or secret",
		)
	case push.Kind != "" && push.Kind != contracts.KindTool && push.Kind != contracts.KindProcedure:
		return contracts.InvalidRequest.Errorf("an artifact's kind is tool or procedure")
	}
	return nil
}

func checkLineage(lineage contracts.Lineage) error {
	switch {
	case lineage.Parent != "" && !lineage.Parent.Valid():
		return contracts.InvalidRequest.Errorf("the parent %.80q is not a digest", lineage.Parent)
	case lineage.Request != "":
		return contracts.CheckReference(lineage.Request)
	}
	return nil
}

func isPlainText(push contracts.PushRequest) bool {
	bare := contracts.PushRequest{
		Kind:        push.Kind,
		Source:      push.Source,
		Description: push.Description,
		Lineage:     push.Lineage,
	}
	push.NoInherit = false
	return strings.TrimSpace(push.Source) != "" && sameJSON(push, bare)
}

func sameJSON(a, b any) bool {
	sumA, errA := digest.Of(a)
	sumB, errB := digest.Of(b)
	return errA == nil && errB == nil && sumA == sumB
}

func checkSecrets(names []string) error {
	if len(names) > contracts.MaxSecrets {
		return contracts.LimitExceeded.Errorf("there are %d secrets, over the limit of %d",
			len(names), contracts.MaxSecrets)
	}
	for _, name := range names {
		if err := contracts.CheckSecretName(name); err != nil {
			return err
		}
	}
	return nil
}
