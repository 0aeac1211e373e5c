package a2aserver

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// handler implements a2asrv.RequestHandler.
type handler struct{}

// SendMessage blocks until the task ends or awaits approval, unless ReturnImmediately is set. If the
// caller disconnects the task continues, and resending the message returns it.
func (handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	rc := getRequestContext(ctx)
	d, err := rc.submitMessage(ctx, req)
	if err != nil {
		return nil, err
	}
	for blocking := req.Config == nil || !req.Config.ReturnImmediately; blocking && !d.State.IsFinal() && d.State != schemas.AwaitingApproval; {
		if d, err = rc.WaitChangeTimeout(ctx, d, inprocess.LongPollTimeout); err != nil {
			return nil, convertError(err, nil)
		}
	}
	return convertToTask(d, getHistoryLength(req)), nil
}

func getHistoryLength(req *a2a.SendMessageRequest) *int {
	if req.Config == nil {
		return nil
	}
	return req.Config.HistoryLength
}

func (handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return streamTask(ctx, getHistoryLength(req), func(rc *requestContext) (*schemas.Delegation, error) { return rc.submitMessage(ctx, req) })
}

func (handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return streamTask(ctx, nil, func(rc *requestContext) (*schemas.Delegation, error) {
		d, err := rc.findDelegation(ctx, req.ID)
		if err == nil && d.State.IsFinal() {
			return nil, a2a.NewError(a2a.ErrUnsupportedOperation, "The task has ended. Get it instead.")
		}
		return d, err
	})
}

// streamTask yields the task that open returns, and then its updates until it ends.
func streamTask(ctx context.Context, historyLength *int, open func(*requestContext) (*schemas.Delegation, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		rc := getRequestContext(ctx)
		d, err := open(rc)
		if err != nil {
			yield(nil, err)
			return
		}
		for keepYielding := yield(convertToTask(d, historyLength), nil); keepYielding && !d.State.IsFinal(); {
			before := d
			if d, err = rc.WaitChangeTimeout(ctx, d, inprocess.LongPollTimeout); err != nil {
				yield(nil, convertError(err, nil))
				return
			}
			for _, event := range buildUpdateEvents(before, d) {
				keepYielding = keepYielding && yield(event, nil)
			}
		}
	}
}

func (handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	d, err := getRequestContext(ctx).findDelegation(ctx, req.ID)
	if err != nil {
		return nil, err
	}
	return convertToTask(d, req.HistoryLength), nil
}

func (rc *requestContext) findDelegation(ctx context.Context, id a2a.TaskID) (*schemas.Delegation, error) {
	d, err := rc.GetDelegation(ctx, string(id))
	return d, convertError(err, errorMapping{schemas.CodeNotFound: a2a.ErrTaskNotFound})
}

func (handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	d, err := getRequestContext(ctx).CancelDelegation(ctx, string(req.ID), "")
	if err != nil {
		return nil, convertError(err, errorMapping{schemas.CodeNotFound: a2a.ErrTaskNotFound, schemas.CodeWrongState: a2a.ErrTaskNotCancelable})
	}
	return convertToTask(d, nil), nil
}

func (handler) GetExtendedAgentCard(ctx context.Context, _ *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	card, err := getRequestContext(ctx).buildCard(ctx)
	return card, convertError(err, nil)
}

var errPushUnsupported = a2a.NewError(a2a.ErrPushNotificationNotSupported, "Devir sends no push notifications. Subscribe to the task, or get it.")

func (handler) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, errPushUnsupported
}

func (handler) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, errPushUnsupported
}

func (handler) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, errPushUnsupported
}

func (handler) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return errPushUnsupported
}

// errorMapping maps Devir's error codes to A2A errors.
type errorMapping map[schemas.ErrorCode]error

var defaultErrorMapping = errorMapping{
	schemas.CodeUnauthenticated: a2a.ErrUnauthenticated,
	schemas.CodeForbidden:       a2a.ErrUnauthorized,
	schemas.CodeSlowDown:        a2a.ErrServerError,
	schemas.CodeDiskFull:        a2a.ErrServerError,
	schemas.CodeUnavailable:     a2a.ErrServerError,
}

// convertError returns the A2A error for err, or nil for nil. Its ErrorInfo holds Devir's
// code. overrides takes precedence over defaultErrorMapping.
func convertError(err error, overrides errorMapping) error {
	if err == nil {
		return nil
	}
	apiErr, ok := errors.AsType[*schemas.Error](err)
	if !ok {
		apiErr = schemas.Errorf(schemas.CodeUnavailable, "Devir cannot do this now. Send the same request again.")
	}
	a2aErr := cmp.Or(overrides[apiErr.Code], defaultErrorMapping[apiErr.Code], a2a.ErrInvalidParams)
	return a2a.NewError(a2aErr, apiErr.Message).WithErrorInfoMeta(map[string]string{"code": string(apiErr.Code)})
}

func newInvalidParamsError(format string, args ...any) error {
	return convertError(schemas.Errorf(schemas.CodeBadRequest, format, args...), nil)
}
