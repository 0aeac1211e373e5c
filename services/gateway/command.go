package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"reflect"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/schemas"
)

// validatedCommand is a command that has been decoded and validated, and is ready for the event loop.
type validatedCommand struct {
	*Call
	// id is the schemas.CommandID of the caller and the key.
	id string
	// fingerprint distinguishes a retry from another command with the same key.
	fingerprint string
	// onRetry, if set, runs instead of the handler when the command already has a receipt.
	onRetry func(*commandContext) error
}

// newValidatedCommand fingerprints the decoded cmd, so that whitespace and the order of members do not matter.
func newValidatedCommand[T any](call *Call, cmd T) (validatedCommand, error) {
	const keyName = "The event's id, which is the command's key,"
	switch {
	case call.Key == "":
		return validatedCommand{}, newBadRequestError("%s is required.", keyName)
	case len(call.Key) > schemas.MaxNameBytes:
		return validatedCommand{}, constraint.NewSizeError(keyName, len(call.Key), schemas.MaxNameBytes)
	}
	canonical, err := json.Marshal(cmd, jsontext.ReorderRawObjects(true))
	if err != nil {
		return validatedCommand{}, newBadRequestError("The command cannot be stored: %v.", err)
	}
	sum := sha256.Sum256(append(canonical, call.Verb...))
	caller, _ := schemas.SplitCaller(call.Caller)
	return validatedCommand{Call: call, id: schemas.CommandID(caller, call.Key), fingerprint: base64.RawURLEncoding.EncodeToString(sum[:9])}, nil
}

// commandContext is one run of a command on the event loop.
type commandContext struct {
	*engine.Tx
	validatedCommand
	viewer access.Viewer
	// receipt is the presenter's input. A handler that emits no event sets its Subject itself.
	receipt state.Receipt
}

// presenter builds a command's reply from its receipt, so that a retry gets the same reply.
// It returns nil if the call has become a long poll.
type presenter func(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON

// executeCommand submits one op that runs execute on request, and replies with present.
func executeCommand[T any](call *Call, request *T, execute func(*commandContext, *T) error, present presenter) error {
	command, err := newValidatedCommand(call, request)
	if err == nil {
		call.submitCommand(command.newOp(func(cc *commandContext) error { return execute(cc, request) }, present))
	}
	return err
}

// newOp returns the op that calls execute, unless the command already has a receipt, and then present.
func (vc validatedCommand) newOp(execute func(*commandContext) error, present presenter) engine.Op {
	return engine.Op{Fail: vc.Fail, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		cc, hasReceipt, err := vc.beginCommand(tx)
		if err == nil && !hasReceipt && vc.Verb == schemas.VerbApply {
			// An apply stages its files before it reaches the check in emitEvent.
			err = tx.DiskFullErr
		}
		if err == nil && !hasReceipt {
			err = execute(cc)
		}
		if err == nil && hasReceipt && vc.onRetry != nil {
			err = vc.onRetry(cc)
		}
		return cc.finishCommand(err, present)
	}}
}

// beginCommand identifies the caller. hasReceipt is true if the command already has a receipt.
func (vc validatedCommand) beginCommand(tx *engine.Tx) (cc *commandContext, hasReceipt bool, err error) {
	cc = &commandContext{Tx: tx, validatedCommand: vc}
	receipt := tx.State.GetReceipt(vc.id)
	if receipt != nil && vc.recorded {
		// The command must get its reply even if it revoked its own token.
		vc.session = nil
	}
	if cc.viewer, err = identifyCaller(&tx.ReadTx, vc.Call); err != nil {
		return cc, false, err
	}
	if receipt != nil && !vc.isRetryOf(receipt) {
		return cc, true, schemas.Errorf(schemas.CodeKeyReused,
			"You have used the key %q for another command. Send the same command to retry it, or use a new key.", vc.Key)
	}
	if receipt != nil {
		cc.receipt = *receipt
	}
	return cc, receipt != nil, nil
}

// isRetryOf reports whether vc is the command that receipt records. Erasure removes a fingerprint, since it is a digest of
// content. Any command on a delegation then counts as a retry, so that none runs twice.
func (vc validatedCommand) isRetryOf(receipt *state.Receipt) bool {
	if receipt.Fingerprint != "" {
		return receipt.Fingerprint == vc.fingerprint
	}
	spec, _ := schemas.LookupVerb(vc.Verb)
	return spec.ReplyType == reflect.TypeFor[schemas.Delegation]()
}

// finishCommand returns the function that responds after the commit: with err if it is not nil, and otherwise with present.
func (cc *commandContext) finishCommand(err error, present presenter) func(*engine.ReadTx) {
	return func(v *engine.ReadTx) {
		if err != nil {
			cc.Fail(err)
			return
		}
		cc.viewer.GlobalSnapshot = v.GlobalSnapshot
		body := present(cc.viewer, v.State, &cc.receipt)
		if body != nil {
			cc.Respond(body)
		}
	}
}

// recordEvent emits the event that creates the command's receipt.
func (cc *commandContext) recordEvent(kind schemas.Kind, delegation string, data schemas.Payload) error {
	base := data.Base()
	if base.Content == nil {
		base.Content = &schemas.Content{}
	}
	err := cc.chargeStorage(kind, delegation, data)
	if err != nil {
		return err
	}
	base.Command, base.Content.Fingerprint = cc.id, cc.fingerprint
	if err := cc.emitEvent(kind, delegation, data); err != nil {
		return err
	}
	cc.receipt, cc.recorded = *cc.State.GetReceipt(cc.id), true
	return nil
}

// emitEvent emits an event without a receipt, for a command that has several.
func (cc *commandContext) emitEvent(kind schemas.Kind, delegation string, data schemas.Payload) error {
	err := cc.checkDiskSpace(kind)
	if err != nil {
		return err
	}
	data.Base().By = cc.viewer.ID
	noOpReason := cc.Emit(schemas.Gateway, kind, delegation, data)
	if noOpReason != "" {
		return schemas.Errorf(schemas.CodeUnavailable, "The %s event was not stored, because %s. Send the same command again.", kind, noOpReason)
	}
	return nil
}

// getVisibleDelegation returns not_found if the delegation does not exist or viewer has no access to it.
func getVisibleDelegation(viewer access.Viewer, s *state.State, id string) (*state.Delegation, error) {
	d := s.Get(id)
	if viewer.AccessLevel(d) == access.LevelNone {
		return nil, access.NewNotFoundError(id)
	}
	return d, nil
}

func identifyCaller(v *engine.ReadTx, call *Call) (access.Viewer, error) {
	viewer, err := access.IdentifyCaller(v, call.Caller)
	err = cmp.Or(err, call.session.checkToken(v))
	spec, _ := schemas.LookupVerb(call.Verb)
	switch {
	case err != nil:
	case viewer.Job != "" && !spec.AllowsJobToken:
		err = newForbiddenError("A job token may not send %s. It may only request and manage children of its job.", call.Verb)
	case v.Org == nil && call.Verb != schemas.VerbUpload && call.Verb != schemas.VerbApply && call.Verb != schemas.VerbStatus:
		err = schemas.Errorf(schemas.CodeWrongState, "No organisation is in force yet. Run `devir apply DIR`.")
	}
	return viewer, err
}

func presentDelegation(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON {
	d, err := getVisibleDelegation(viewer, s, r.Subject)
	if err != nil {
		return NewErrorReply(err)
	}
	visible := viewer.ProjectDelegation(d)
	visible.Late, visible.Replayed = r.Late, r.Replayed
	return NewLazyJSON(visible)
}
