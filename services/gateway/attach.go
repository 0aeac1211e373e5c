package gateway

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// digestAttachRequest returns the digest that caller's identical requests share, or nil unless r.Attach is set.
// The input is not normalised by policy, so the digest survives an apply.
func digestAttachRequest(caller string, r *schemas.Request) []byte {
	if !r.Attach {
		return nil
	}
	identity := *r
	identity.To, identity.Skill, identity.Input = keyword.FoldCase(r.To), keyword.FoldCase(r.Skill), nil
	// A retry may compute these anew.
	identity.Urgency, identity.Estimate, identity.Deadline, identity.Wait = "", nil, schemas.Request{}.Deadline, 0
	identity.NoException = false
	hash := sha256.New()
	// Marshalling cannot fail, because newValidatedCommand has marshalled the same values.
	_ = json.MarshalWrite(hash, []any{caller, identity})
	if input := rawjson.Canonicalize(r.Input); !bytes.Equal(input, jsontext.Value("{}")) {
		hash.Write(input)
	}
	return hash.Sum(nil)
}

// computeAttachKey returns the stored form of attachDigest, or "" if that is nil. The state machine compares keys, so they are
// stored outside an event's content. The HMAC keeps a reader of an export without content from testing guesses at the input.
func computeAttachKey(attachSecret string, attachDigest []byte) string {
	if attachDigest == nil {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(attachSecret))
	mac.Write(attachDigest)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16])
}

// recordSubmission records s, unless an unacknowledged delegation has s.AttachKey. The request then attaches to that one.
func recordSubmission(cc *commandContext, s *schemas.RequestSubmittedData, refusesException bool) error {
	if id := cc.State.FindAttachable(s.AttachKey); id != "" {
		return cc.recordEvent(schemas.RequestRepeated, id, &schemas.RequestRepeatedData{Attached: true})
	}
	if refusesException && cc.predictVerdict(cc.buildRequest(s)).Kind == schemas.VerdictException {
		return newForbiddenError("%.100q does not offer %.200q to you, and no exception was requested.", s.To, s.Skill)
	}
	if s.AttachKey != "" && cc.State.CountUnacknowledged(s.From) >= schemas.MaxUnacknowledged {
		return schemas.Errorf(schemas.CodeSlowDown,
			"You have %d unacknowledged outcomes, which is the limit. Send %s for them.", schemas.MaxUnacknowledged, schemas.VerbAcknowledge)
	}
	return cc.recordEvent(schemas.RequestSubmitted, cc.id, s)
}

func acknowledgeDelegation(cc *commandContext, request *schemas.AcknowledgeRequest) error {
	d, err := getVisibleDelegation(cc.viewer, cc.State, request.ID)
	switch {
	case err != nil:
		return err
	case d.Request.From != cc.viewer.ID:
		return newForbiddenError("Only its requester, %s, can acknowledge %s.", d.Request.From, request.ID)
	case d.AttachKey == "":
		return nil
	}
	// The command is idempotent, so it needs no receipt.
	return cc.emitEvent(schemas.ReportAcknowledged, d.ID, &schemas.ReportAcknowledgedData{})
}
