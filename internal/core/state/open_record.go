package state

import (
	"bytes"

	"github.com/devir-dev/devir/schemas"
)

// waitingHeader precedes the record of an unsettled delegation. If isCompressible, it holds what its Entry needs, so that
// LoadDelegation refolds only one of the delegations that share a summary.
type waitingHeader struct {
	isCompressible, hasAttachKey bool
	summaryHash                  string
	entry                        *Entry
}

func (c *codec) codeWaitingHeader(h *waitingHeader) {
	c.codeFlags(&h.isCompressible, &h.hasAttachKey)
	if !h.isCompressible {
		return
	}
	c.codeString(&h.summaryHash)
	c.codeString(&h.entry.ID)
	c.codeInteger(&h.entry.Seq)
	c.codeInteger(&h.entry.contentSize)
	c.codeTime(&h.entry.CreatedAt)
	c.codeTime(&h.entry.AskedAt)
	c.codeTime(&h.entry.DueAt)
	c.codeTime(&h.entry.RemindAt)
}

// EncodeOpenRecord returns the record of the unsettled delegation d for LoadDelegation. It holds no content.
func (d *Delegation) EncodeOpenRecord() (record []byte, err error) {
	c, header := codec{}, waitingHeader{isCompressible: d.isCompressible(), hasAttachKey: d.AttachKey != ""}
	if header.isCompressible {
		header.entry = newEntry(d)
		header.summaryHash, err = d.hashSummary()
	}
	c.codeWaitingHeader(&header)
	return d.AppendRecord(c.data), err
}

// LoadDelegation adds an unsettled delegation to a State that was restored with Snapshot.Events. It does not retain
// record, which is from EncodeOpenRecord.
func (s *State) LoadDelegation(record []byte) error {
	store, decoder, header := &s.compressed, newDecoder(record), waitingHeader{entry: new(Entry)}
	decoder.codeWaitingHeader(&header)
	if decoder.isMalformed {
		return errMalformedRecord
	}
	e := header.entry
	e.Summary = store.summaries[header.summaryHash]
	if e.Summary == nil {
		d, err := Refold(decoder.data, store.events)
		if err != nil {
			return err
		}
		if !header.isCompressible {
			s.replaceVersion(nil, d)
			return nil
		}
		e.Summary = store.internSummary(header.summaryHash, d)
	}
	e.record = bytes.Clone(decoder.data)
	if !header.hasAttachKey {
		s.storeCompressed(e, "")
		return nil
	}
	// The attach key is a keyed hash of the content, so only the event holds it.
	event, err := readEvent(store.events, e.Seq)
	if err != nil {
		return err
	}
	submission, isSubmission := event.Data.(*schemas.RequestSubmittedData)
	if !isSubmission {
		return errMalformedRecord
	}
	s.storeCompressed(e, submission.AttachKey)
	return nil
}
