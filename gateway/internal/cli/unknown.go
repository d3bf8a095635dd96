package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qilbee-tools/platform/contracts"
)

// unknownError says how to learn the outcome of something that has an ID.
type unknownError struct {
	id, advice string
	cause      error
}

func (e unknownError) Error() string { return e.cause.Error() + "\n" + e.advice }

// ownID returns the ID that the user gave to what a command does or asks after, and so may have used before.
func ownID(cmd *cobra.Command, args []string) string {
	id := ""
	switch flags := cmd.Flags(); {
	case flags.Changed("id"):
		id, _ = flags.GetString("id")
	case cmd.Name() == "publish":
		id, _ = flags.GetString("decision")
	case slices.Contains([]string{"status", "cancel", "resolve"}, cmd.Name()) && len(args) > 0:
		id = args[0]
	}
	if contracts.CheckReference(id) != nil {
		return "" // no server ever took it
	}
	return id
}

// notLookedUp is the error of a command that could have no server look up the user's own ID (I12).
func notLookedUp(id string, cause error) error {
	return unknownError{id, "to learn what became of " + id + ", repeat this command unchanged", cause}
}

// qualifyForOwnID keeps an error from saying more about the user's own ID than its request found out.
func qualifyForOwnID(id string, err error) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	switch {
	case id == "" || !ok:
		return err
	case refusal.Inconclusive, refusal.Code == contracts.OutcomeUnknown:
		return notLookedUp(id, err)
	case contracts.IsAny(err, contracts.Unauthenticated, contracts.Forbidden):
		return fmt.Errorf("%w\nthis says nothing about an earlier request with the ID %s", err, id)
	}
	return err
}

// adviseOnUnknown says what to do about an unknown outcome that has no advice yet.
func adviseOnUnknown(cmd *cobra.Command, err error) error {
	id := unknownID(err)
	switch {
	case id == "" || errors.As(err, new(unknownError)):
		return err
	case cmd.Flags().Lookup("id") != nil:
		return unknownError{id, "to learn what became of it, repeat this command with --id " + id, err}
	case cmd.Name() == "ship" || cmd.Name() == "eval":
		advice := "run the same command again: an evaluation that began is continued, and not repeated"
		return unknownError{id, advice, err}
	case cmd.Parent().Name() == "key":
		advice := "if qilbee key list shows " + id + ", its token is lost: revoke that key, and issue another"
		return unknownError{id, advice, err}
	}
	advice := "running this command again makes a new request, so first check whether this one took effect"
	return unknownError{id, advice, err}
}

// unknownID returns the ID whose outcome an error leaves unknown, if there is one.
func unknownID(err error) string {
	if unknown, ok := errors.AsType[unknownError](err); ok {
		return unknown.id
	}
	if refusal, ok := errors.AsType[*contracts.Error](err); ok {
		return refusal.ID
	}
	return ""
}
