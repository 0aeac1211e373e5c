package gateway

import "github.com/devir-dev/devir/schemas"

// checkDiskSpace rejects an event while the disk is full, except the administrative events of a person or the operator.
// Those are stored in the space that the data directory reserves for them.
func (cc *commandContext) checkDiskSpace(kind schemas.Kind) error {
	if cc.DiskFullErr == nil {
		return nil
	}
	switch kind {
	case schemas.TokenRevoked, schemas.TokenIssued, schemas.PauseStarted, schemas.PauseEnded, schemas.ApprovalAnswered,
		schemas.RequestCancelled, schemas.CancelRequested, schemas.KeyRetired, schemas.ErasureRequested, schemas.LegalHoldPlaced:
		if !cc.viewer.IsAgent() {
			return nil
		}
	}
	return cc.DiskFullErr
}
