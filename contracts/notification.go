package contracts

import "time"

// NotificationType says what a webhook is told of.
type NotificationType string

// The types.
const (
	NotifyAwaitsReview  NotificationType = "revision.awaits_review"
	NotifyFailureGroup  NotificationType = "failure_group.new"
	NotifyCanaryStopped NotificationType = "canary.stopped"
	NotifyCallUnknown   NotificationType = "call.unknown"
)

// NotificationTypes returns every type.
func NotificationTypes() []NotificationType {
	return []NotificationType{NotifyAwaitsReview, NotifyFailureGroup, NotifyCanaryStopped, NotifyCallUnknown}
}

// WebhookEvent is the body of a request to a webhook.
type WebhookEvent struct {
	Type NotificationType `json:"type"`
	// Timestamp is when it happened, and is the same in every attempt.
	Timestamp time.Time    `json:"timestamp"`
	Data      Notification `json:"data"`
}

// Notification names something that needs a person. It holds no input, output or message of a call.
type Notification struct {
	Namespace
	Tool string `json:"tool"`
	// ID is that of the decision, the failure group, the canary or the call.
	ID string `json:"id"`
	// More counts the scope's other unknown calls that were found with this one, and get no notification of their own.
	More int `json:"more,omitzero"`
}
