package programs

import (
	"context"

	"github.com/qilbee-tools/platform/contracts"
	"github.com/qilbee-tools/platform/gateway/client"
)

// Ship evaluates a revision and publishes it, through a client of a running server.
func Ship(ctx context.Context, c *client.Client, id string, request contracts.EvaluationRequest) error {
	evaluation, err := c.Evaluate(ctx, id, request)
	if err != nil {
		return err
	}
	if evaluation, err = c.Decide(ctx, evaluation, nil); err != nil {
		return err
	}
	_, err = c.Publish(ctx, request.Tool, contracts.PublishRequest{Decision: evaluation.ID})
	return err
}
