package suite

import (
	"strings"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/contracts/digest"
	"github.com/qilbee-tools/platform/qilbee/integrity"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(suites, func(e integrity.Exam, suite contracts.Suite) {
			_, sum, _ := strings.Cut(e.ID, "/")
			integrity.Remains(e, suite, sum)
		}),
		integrity.Of(hiddenSuites, func(e integrity.Exam, suite contracts.Suite) {
			integrity.Remains(e, suite, e.ID)
			e.Want(strings.HasPrefix(suite.Salt, integrity.Read(e, salts, "")), "its salt is not its scope's")
		}),
		integrity.Of(holdouts, func(e integrity.Exam, info contracts.SuiteInfo) {
			e.Named(info.Digest.Hex())
			NeedHidden(e, info.Digest)
		}),
		integrity.Of(salts, nil),
		integrity.Of(attached, nil),
	}
}

// NeedVisible wants a tool to have a visible suite with this digest.
func NeedVisible(e integrity.Exam, tool string, sum digest.Digest) {
	integrity.Need(e, suites, suiteID(tool, sum))
}

// NeedHidden wants there to be a hidden suite with this digest, unless that is empty.
func NeedHidden(e integrity.Exam, sum digest.Digest) {
	if sum != "" {
		integrity.Need(e, hiddenSuites, sum.Hex())
	}
}

// NeedCases wants the suites that a tool holds.
func NeedCases(e integrity.Exam, tool contracts.Tool) {
	if tool.Suite == "" {
		e.Want(tool.Release == nil, "it has a release, and no cases")
		return
	}
	NeedVisible(e, tool.Name, tool.Suite)
	NeedHidden(e, tool.HiddenSuite)
}
