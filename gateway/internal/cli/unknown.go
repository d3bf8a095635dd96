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
func ownID(command *cobra.Command, args []string) string {
	id := ""
	switch flags := command.Flags(); {
	case flags.Changed("id"):
		id, _ = flags.GetString("id")
	case command.Name() == "publish":
		id, _ = flags.GetString("decision")
	case slices.Contains([]string{"status", "cancel", "resolve"}, command.Name()) && len(args) > 0:
		id = args[0]
	}
	if contracts.CheckReference(id) != nil {
		return "" // no server ever took it
	}
	return id
}

// unchecked is the error of a command that got no server's word on the user's own ID (I12).
func unchecked(id string, cause error) error {
	return unknownError{id, "to learn what became of " + id + ", repeat this command unchanged", cause}
}

// qualify keeps an error from saying more about the user's own ID than its request found out.
func qualify(id string, err error) error {
	refusal, ok := errors.AsType[*contracts.Error](err)
	switch {
	case id == "" || !ok:
		return err
	case refusal.Inconclusive, refusal.Code == contracts.OutcomeUnknown:
		return unchecked(id, err)
	case contracts.IsAny(err, contracts.Unauthenticated, contracts.Forbidden):
		return fmt.Errorf("%w\nthis says nothing about an earlier request with the ID %s", err, id)
	}
	return err
}

// advise says what to do about an unknown outcome that has no advice yet.
func advise(command *cobra.Command, err error) error {
	id := unknownID(err)
	switch {
	case id == "" || errors.As(err, new(unknownError)):
		return err
	case command.Flags().Lookup("id") != nil:
		return unknownError{id, "to learn what became of it, repeat this command with --id " + id, err}
	case command.Name() == "ship" || command.Name() == "eval":
		return unknownError{
			id,
			"run the same command again: an evaluation that began is continued, and not repeated",
			err,
		}
	case command.Parent().Name() == "key":
		return unknownError{
			id,
			"if qilbee key list shows " + id + ", its token is lost: revoke that key, and issue another",
			err,
		}
	}
	return unknownError{
		id,
		"running this command again makes a new request, so first check whether this one took effect",
		err,
	}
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
