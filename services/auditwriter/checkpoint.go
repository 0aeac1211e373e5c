package auditwriter

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/schemas"
)

// GetCheckpoint signs the trail once it holds every event that was acknowledged before the call. Any caller may request it.
func (s *Service) GetCheckpoint(ctx context.Context, _ string, request schemas.CheckpointRequest) (*schemas.Checkpoint, error) {
	signer, err := s.getSigner(ctx)
	if err != nil {
		return nil, err
	}
	head, err := s.readAcknowledgedHead(ctx)
	if err != nil {
		return nil, err
	}
	var proof tlog.TreeProof
	tree, err := s.getTree(head.seq)
	// If request.Extends exceeds the trail's size there is no proof, and the checkpoint shows the caller that events are missing.
	if err == nil && 0 < request.Extends && request.Extends <= tree.N {
		proof, err = tlog.ProveTree(tree.N, request.Extends, s.Trail)
	}
	if err != nil {
		return nil, err
	}
	err = s.IssuedSizes.Record(tree.N)
	if err != nil {
		s.Logger.Warn("recording the checkpoint's size failed, so an export of one delegation proves consistency with it only with --checkpoint", "size", tree.N, "cause", err)
	}
	checkpoint := signer.SignCheckpoint(tree)
	for _, hash := range proof {
		checkpoint.Proof = append(checkpoint.Proof, hash.String())
	}
	return &checkpoint, nil
}
