package engine

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// CheckAskLimits reports whether one more ask about request would exceed a limit of its requester, and the reason if so.
func CheckAskLimits(current *state.State, request *state.Request, isException bool) (reason schemas.Reason, exceeded bool) {
	return checkAskUsage(current.GetAskUsage(request.From), request, isException)
}

func checkAskUsage(usage state.AskUsage, request *state.Request, isException bool) (reason schemas.Reason, exceeded bool) {
	const advice = " Wait for answers or cancel some, then ask again with a new key."
	switch {
	case isException && usage.ExceptionCount >= schemas.MaxOpenExceptions:
		return NewReason(schemas.ReasonTooManyAsks,
			"It needs an exception, and %s has reached the limit of %d open exceptions."+advice, request.From, schemas.MaxOpenExceptions), true
	case usage.Count >= schemas.MaxOpenAsks:
		return NewReason(schemas.ReasonTooManyAsks,
			"It needs a person's answer, and %s has reached the limit of %d open asks."+advice, request.From, schemas.MaxOpenAsks), true
	case usage.Bytes+request.ContentSize() > schemas.MaxOpenAskBytes:
		return NewReason(schemas.ReasonTooManyAsks,
			"It needs a person's answer, and the requests of %s that wait for one would exceed %d MiB."+advice, request.From, schemas.MaxOpenAskBytes>>20), true
	}
	return schemas.Reason{}, false
}
