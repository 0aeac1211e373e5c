package gateway

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/schemas"
)

// validateRequest normalises request in place, and checks the rules that span several members,
// and then the field limits in its `validate` tags. A request type with only field limits needs no code here.
func validateRequest[T any](request *T) error {
	var err error
	switch r := any(request).(type) {
	case *schemas.Request:
		err = checkRequest(r)
	case *schemas.ExplainRequest:
		err = checkRequest(&r.Request)
	case *schemas.ResultRequest:
		err = cmp.Or(normalizeObject(&r.Result), normalizeUsage(r.Usage))
	case *schemas.AttemptUpdate:
		err = normalizeUsage(r.Usage)
	case *schemas.Reply:
		err = checkReply(r)
	case *schemas.CancelManyRequest:
		err = requireExactlyOne("a filter or all", r.Filter != schemas.Filter{}, r.All)
	case *schemas.ErasurePreviewRequest:
		err = checkErasureSelection(r)
	case *schemas.PauseRequest:
		err = requireExactlyOne("an agent or all", r.Agent != "", r.All)
	case *schemas.ApplyRequest:
		err = requireExactlyOne("the digest of an upload or an earlier version", r.Digest != "", r.Version != 0)
	case *schemas.Deputy:
		err = checkDeputy(r)
	case *schemas.IssueTokenRequest:
		err = checkIssueToken(r)
	case *schemas.SignOffRequest:
		err = checkSignOff(r)
	}
	if err != nil {
		return err
	}
	return constraint.Validate(request)
}

func requireExactlyOne(alternatives string, hasFirst, hasSecond bool) error {
	if hasFirst == hasSecond {
		return newBadRequestError("Give either %s.", alternatives)
	}
	return nil
}

// normalizeObject gives an object the form that it has when read back from the stream, and replaces an absent
// or null value with {}. It leaves any other value for the `object` constraint to reject.
func normalizeObject(value *jsontext.Value) error {
	switch value.Kind() {
	case jsontext.KindInvalid, jsontext.KindNull:
		*value = jsontext.Value("{}")
	case jsontext.KindBeginObject:
		return value.Format(jsontext.AllowDuplicateNames(true))
	}
	return nil
}

func normalizeUsage(usage *schemas.Usage) error {
	if usage == nil {
		return nil
	}
	return usage.Normalize()
}

func checkRequest(r *schemas.Request) error {
	r.Urgency, r.Deadline = schemas.Urgency(strings.ToLower(string(r.Urgency))), r.Deadline.UTC()
	if !r.Execute && (r.Executor != "" || r.Once) {
		// A member that breaks its own limit is reported first.
		return cmp.Or(constraint.Validate(r), newBadRequestError("executor and once go only with execute."))
	}
	if year := r.Deadline.Year(); year < 0 || year > 9999 {
		return newBadRequestError("deadline must be in the years 0 to 9999, in UTC.")
	}
	return normalizeObject(&r.Input)
}

func checkReply(r *schemas.Reply) error {
	switch {
	case r.Input != nil && r.Decision != schemas.Approve:
		return newBadRequestError("input goes only with the decision approve.")
	case (r.To != "") != (r.Decision == schemas.Redirect):
		return newBadRequestError("to goes with the decision redirect, and with no other.")
	case r.Input.Kind() == jsontext.KindNull:
		r.Input = nil
	case r.Input != nil:
		return normalizeObject(&r.Input)
	}
	return nil
}

func checkDeputy(d *schemas.Deputy) error {
	d.From, d.Until = d.From.UTC(), d.Until.UTC()
	switch {
	case d.ID == "" && *d != schemas.Deputy{}:
		return newBadRequestError("id is required with from or until.")
	case d.ID != "" && !d.Until.After(d.From):
		return newBadRequestError("until is required, and must be after from.")
	}
	return nil
}

func checkIssueToken(r *schemas.IssueTokenRequest) error {
	switch {
	case r.Use != "" && r.Use != schemas.UseLink:
		return newBadRequestError("use must be %s, not %q.", schemas.UseLink, truncateEcho(string(r.Use)))
	case r.Use == schemas.UseLink && (r.Replay || r.Lifetime == 0):
		return newBadRequestError("A link needs a life, and cannot be a replay token.")
	}
	return nil
}

func checkSignOff(r *schemas.SignOffRequest) error {
	r.Since, r.Until = r.Since.UTC(), r.Until.UTC()
	if !r.Until.After(r.Since) {
		return newBadRequestError("until is required, and must be after since.")
	}
	return nil
}
