package client

import (
	"context"

	"github.com/devir-dev/devir/schemas"
)

// IssuedToken is a new token. Its secret never left this process, so it cannot be read again.
type IssuedToken struct {
	schemas.Token
	// Text is "<id>.<secret>", for Config.Token.
	Text string `json:"token"`
}

// IssueToken issues a token for a person or an agent. The operator and admins may call it.
func (c *Client) IssueToken(ctx context.Context, holder string) (*IssuedToken, error) {
	return c.IssueCustomToken(ctx, schemas.IssueTokenRequest{For: holder})
}

// IssueReplayToken issues an auditor's token that is valid only for a JetStream client.
func (c *Client) IssueReplayToken(ctx context.Context, auditor string) (*IssuedToken, error) {
	return c.IssueCustomToken(ctx, schemas.IssueTokenRequest{For: auditor, Replay: true})
}

// SignInLink is a one-time link that signs a person in to the web console.
type SignInLink struct {
	schemas.Token
	URL string `json:"url"`
}

// IssueSignInLink issues a SignInLink that expires after lifetime. The operator and admins may call it.
func (c *Client) IssueSignInLink(ctx context.Context, person string, lifetime schemas.Duration) (*SignInLink, error) {
	self, err := c.GetSelf(ctx)
	if err != nil {
		return nil, err
	}
	if self.Console == "" {
		return nil, schemas.Errorf(schemas.CodeWrongState, "The gateway knows of no console. Start it with --http-listen or --public-url.")
	}
	token, err := c.IssueCustomToken(ctx, schemas.IssueTokenRequest{For: person, Use: schemas.UseLink, Lifetime: lifetime})
	if err != nil {
		return nil, err
	}
	return &SignInLink{Token: token.Token, URL: self.Console + "/signin?link=" + token.Text}, nil
}

// ConnectAs issues holder a token, and opens another connection with it, configured like this one.
func (c *Client) ConnectAs(ctx context.Context, holder string) (*Client, error) {
	token, err := c.IssueToken(ctx, holder)
	if err != nil {
		return nil, err
	}
	config := c.config
	config.Token = token.Text
	return Connect(config)
}

// IssueCustomToken issues a token of any kind, such as one that expires. It generates the secret and sets issue.Hash.
func (c *Client) IssueCustomToken(ctx context.Context, issue schemas.IssueTokenRequest) (*IssuedToken, error) {
	secret := schemas.NewSecret()
	issue.Hash = schemas.HashSecret(secret)
	token, err := c.sendCommand[schemas.Token](ctx, schemas.VerbTokenIssue, 0, issue, nil)
	if err != nil {
		return nil, err
	}
	return &IssuedToken{Token: *token, Text: token.For + "." + secret}, nil
}

// ListTokens returns the valid tokens.
func (c *Client) ListTokens(ctx context.Context) ([]schemas.Token, error) {
	return derefList(c.sendRead[[]schemas.Token](ctx, schemas.VerbTokenList, 0, schemas.Page{}))
}

// RevokeToken revokes the token with this id, or all tokens of the holder with this id, and closes their connections. It returns
// the holder's remaining tokens.
func (c *Client) RevokeToken(ctx context.Context, id string, options ...Option) ([]schemas.Token, error) {
	return derefList(c.sendCommand[[]schemas.Token](ctx, schemas.VerbTokenRevoke, 0, schemas.RevokeTokenRequest{ID: id}, options))
}
