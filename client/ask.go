package client

import (
	"context"
	"iter"

	"github.com/devir-dev/devir/schemas"
)

// Asks yields the open asks that the caller can answer, oldest delegation first.
func (c *Client) Asks(ctx context.Context) iter.Seq2[*schemas.Ask, error] {
	return iteratePages("", func(a *schemas.Ask) string { return a.Cursor }, func(after string) (*[]schemas.Ask, error) {
		return c.sendRead[[]schemas.Ask](ctx, schemas.VerbAsks, 0, schemas.Page{After: after})
	})
}

// Reply answers an ask. One that was answered, replaced or withdrawn gives CodeOutdatedAsk.
func (c *Client) Reply(ctx context.Context, reply schemas.Reply, options ...Option) (*schemas.Delegation, error) {
	return c.sendCommand[schemas.Delegation](ctx, schemas.VerbReply, 0, reply, options)
}

// SetDeputy names the person who answers asks for the caller. The zero Deputy withdraws the choice.
func (c *Client) SetDeputy(ctx context.Context, deputy schemas.Deputy, options ...Option) (*schemas.Deputy, error) {
	return c.sendCommand[schemas.Deputy](ctx, schemas.VerbDeputy, 0, deputy, options)
}
