package notify

import (
	"slices"
	"strings"
	"time"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/qilbee/integrity"
	"github.com/qilbee-tools/platform/qilbee/service/callstore"
)

// RecordKinds are this package's records, for integrity.Check.
func RecordKinds() []integrity.Kind {
	return []integrity.Kind{
		integrity.Of(outbox, func(e integrity.Exam, event contracts.WebhookEvent) {
			e.Within(event.Data.Namespace)
			verifyType(e, event)
		}),
		integrity.Of(deliveries, func(e integrity.Exam, d delivery) {
			e.Want(e.Rank == "" || strings.HasPrefix(e.Rank, d.Webhook+"/"), "it is in another webhook's queue")
			verifyType(e, d.Event)
		}),
		integrity.Of(announced, func(e integrity.Exam, _ time.Time) { integrity.Need(e, callstore.Invocations, e.ID) }),
	}
}

func verifyType(e integrity.Exam, event contracts.WebhookEvent) {
	e.Want(slices.Contains(contracts.NotificationTypes(), event.Type), "%q is not a type of notification", event.Type)
}
