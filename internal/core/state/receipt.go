package state

import "github.com/devir-dev/devir/schemas"

// Receipt records the result of a command, so that a retry with the same id gets the same reply.
type Receipt struct {
	// Seq is the stream sequence of the event that carried the command out.
	Seq uint64 `json:"seq"`
	// Fingerprint is a digest of the command, which tells a retry from another command with the same id.
	// It is empty if the event has lost its content.
	Fingerprint string `json:"f"`
	// Subject is the delegation's id, the hash of the issued token, the holder of the revoked tokens, or the agent of a
	// sign-off.
	Subject string `json:"s,omitzero"`
	// Number is the attempt taken, the organisation's version, the count cancelled, or the number of an edit or
	// redirect in Delegation.History.
	Number int `json:"n,omitzero"`
	// Late is set for a result that arrived after its attempt had ended.
	Late bool `json:"l,omitzero"`
	// Replayed is set for a request that attached to a final delegation.
	Replayed bool `json:"r,omitzero"`
}

// setEvent sets the fields of r that are read from its event e, which has the sequence seq.
func (r *Receipt) setEvent(seq uint64, e *schemas.Event) {
	r.Seq, r.Fingerprint, r.Subject = seq, e.Data.Base().GetContent().Fingerprint, e.Delegation
	switch p := e.Data.(type) {
	case *schemas.TokenIssuedData:
		r.Subject = p.Hash
	case *schemas.TokenRevokedData:
		r.Subject = p.Holder
	case *schemas.AuditSignedData:
		r.Subject = p.Agent
	}
}

func (c *codec) codeReceipt(r *Receipt) {
	c.codeFlags(&r.Late, &r.Replayed)
	c.codeInteger(&r.Number)
}

// AppendRecord appends to data the fields of r that its event does not hold.
func (r *Receipt) AppendRecord(data []byte) []byte {
	c := codec{data: data}
	c.codeReceipt(r)
	return c.data
}

// ReadReceipt rebuilds the receipt whose Seq is seq and whose AppendRecord returned record. It also returns its command's id.
func ReadReceipt(seq uint64, record []byte, events EventReader) (r *Receipt, command string, err error) {
	r, decoder := new(Receipt), newDecoder(record)
	decoder.codeReceipt(r)
	err = decoder.checkDecoded()
	if err != nil {
		return nil, "", err
	}
	e, err := readEvent(events, seq)
	if err != nil {
		return nil, "", err
	}
	r.setEvent(seq, e)
	return r, e.Data.Base().Command, nil
}
