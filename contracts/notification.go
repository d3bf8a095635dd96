package contracts

// NotificationType says what a webhook is told of.
type NotificationType string

// The types.
const (
	NotifyAwaitsReview  NotificationType = "revision.awaits_review"
	NotifyFailureGroup  NotificationType = "failure_group.new"
	NotifyCanaryStopped NotificationType = "canary.stopped"
	NotifyCallUnknown   NotificationType = "call.unknown"
)

// Notification names something that needs a person. It holds no input, output or message of a call.
type Notification struct {
	Namespace
	Tool string `json:"tool"`
	// ID is that of the decision, the failure group, the canary or the call.
	ID string `json:"id"`
}
