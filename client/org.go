package client

import (
	"context"
	"iter"

	"github.com/devir-dev/devir/schemas"
)

// maxUploadAttempts bounds the uploads of one call, which are repeated if a gateway no longer has the files.
const maxUploadAttempts = 5

// ApplyOrg makes files the current organisation. files maps paths such as "org.yaml" and "agents/buyer/policy.md" to their text.
// An error in them gives CodeBadOrganisation, and changes nothing.
func (c *Client) ApplyOrg(ctx context.Context, files map[string]string, message string, options ...Option) (*schemas.OrgVersion, error) {
	apply := schemas.ApplyRequest{Digest: schemas.OrgDigest(files), Message: message}
	options = []Option{Key(resolveKey(options))}
	return c.withUpload(ctx, files, func() (*schemas.OrgVersion, error) {
		return c.sendCommand[schemas.OrgVersion](ctx, schemas.VerbApply, slowCallTimeout, apply, options)
	})
}

// PreviewApply returns what ApplyOrg would change.
func (c *Client) PreviewApply(ctx context.Context, files map[string]string) (*schemas.Preview, error) {
	apply := schemas.ApplyRequest{Digest: schemas.OrgDigest(files)}
	return c.withUpload(ctx, files, func() (*schemas.Preview, error) {
		return c.sendRead[schemas.Preview](ctx, schemas.VerbPreview, slowCallTimeout, apply)
	})
}

// RestoreOrg applies an earlier version's files as a new version.
func (c *Client) RestoreOrg(ctx context.Context, version int, message string, options ...Option) (*schemas.OrgVersion, error) {
	return c.sendCommand[schemas.OrgVersion](ctx, schemas.VerbApply, slowCallTimeout, schemas.ApplyRequest{Version: version, Message: message}, options)
}

// PreviewRestore returns what RestoreOrg would change.
func (c *Client) PreviewRestore(ctx context.Context, version int) (*schemas.Preview, error) {
	return c.sendRead[schemas.Preview](ctx, schemas.VerbPreview, slowCallTimeout, schemas.ApplyRequest{Version: version})
}

// SuggestPolicy returns a policy.md drafted from the recorded requests to an agent. It stores nothing.
func (c *Client) SuggestPolicy(ctx context.Context, request schemas.SuggestRequest) (*schemas.Suggestion, error) {
	return c.sendRead[schemas.Suggestion](ctx, schemas.VerbSuggest, slowCallTimeout, request)
}

// withUpload uploads files and calls use. It repeats both after CodeNotFound, which means that the gateway lacks the upload.
func (c *Client) withUpload[T any](ctx context.Context, files map[string]string, use func() (*T, error)) (reply *T, err error) {
	chunks := schemas.SplitIntoChunks(files)
	for range maxUploadAttempts {
		err = c.uploadChunks(ctx, chunks)
		if err == nil {
			reply, err = use()
		}
		if CodeOf(err) != schemas.CodeNotFound {
			break
		}
	}
	return reply, err
}

func (c *Client) uploadChunks(ctx context.Context, chunks []schemas.Chunk) error {
	for i, chunk := range chunks {
		if _, err := c.sendRead[struct{}](ctx, schemas.VerbUpload, 0, schemas.UploadRequest{Index: i, Chunk: chunk}); err != nil {
			return err
		}
	}
	return nil
}

// ListOrgVersions yields the organisation's versions, newest first.
func (c *Client) ListOrgVersions(ctx context.Context) iter.Seq2[*schemas.OrgVersion, error] {
	return iteratePages("", func(v *schemas.OrgVersion) string { return v.Cursor }, func(after string) (*[]schemas.OrgVersion, error) {
		return c.sendRead[[]schemas.OrgVersion](ctx, schemas.VerbVersions, 0, schemas.Page{After: after})
	})
}

// GetOrgFiles returns a version's files by path. Version 0 is the current version.
func (c *Client) GetOrgFiles(ctx context.Context, version int) (map[string]string, error) {
	if version == 0 {
		// Resolve the version first, so that an Apply between two chunks cannot mix versions.
		latest, err := Collect(c.ListOrgVersions(ctx), 1)
		if err != nil {
			return nil, err
		}
		for _, v := range latest {
			version = v.Version
		}
	}
	var chunks []schemas.Chunk
	for {
		chunk, err := c.sendRead[schemas.Chunk](ctx, schemas.VerbOrgFiles, 0, schemas.OrgFilesRequest{Version: version, Index: len(chunks)})
		if err != nil {
			return nil, err
		}
		if len(*chunk) == 0 {
			return schemas.JoinChunks(chunks), nil
		}
		chunks = append(chunks, *chunk)
	}
}
