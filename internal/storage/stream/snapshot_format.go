package stream

import (
	"bytes"
	"encoding/json" // NATS's types have time.Duration fields, which only v1 encodes as NATS does.
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

// stateEntry is the name of a snapshot's first entry.
const stateEntry = "state.json"

// consumerEntryPrefix starts the name of an entry with a consumer's state.
const consumerEntryPrefix = "consumers/"

// maxRecordBytes is max_payload in the server's configuration.
const maxRecordBytes = 8 << 20

// Record is one message of a snapshot.
type Record struct {
	header archive.Header
	// content is the message's NATS headers, followed by its payload.
	content []byte
}

// RecordSource calls visit for each of its records in order, and returns the first error.
type RecordSource func(visit func(Record) error) error

// EventSource is a RecordSource of stored events. An event's bytes are valid only until visit returns.
type EventSource func(visit func(seq uint64, event []byte) error) error

// ConvertToRecords gives each of events, with content or in leaf form, the subject and headers with which it was appended.
// A record's time is its event's, clamped between the previous record's and now, because the server finds a time by binary search.
func ConvertToRecords(events EventSource) RecordSource {
	return func(visit func(Record) error) error {
		var timestamp int64
		return events(func(seq uint64, payload []byte) error {
			event, err := DecodeEvent(seq, payload)
			if err != nil {
				return err
			}
			content := []byte("NATS/1.0\r\nContent-Type: " + schemas.ContentType + "\r\n")
			if event.Revision != 0 {
				content = fmt.Appendf(content, "%s: %s\r\n", jetstream.MsgIDHeader, event.ID)
			}
			content = append(content, "\r\n"...)
			timestamp = max(timestamp, min(event.Time.UnixNano(), time.Now().UnixNano()))
			header := archive.Header{
				Name: event.Subject(), Sequence: seq, Timestamp: timestamp, HeaderSize: int64(len(content)), PayloadSize: int64(len(payload)),
			}
			return visit(Record{header, append(content, payload...)})
		})
	}
}

// Seq is the record's stream sequence, or 0 if the record is a consumer's state.
func (r Record) Seq() uint64 { return r.header.Sequence }

// Subject is the message's subject.
func (r Record) Subject() string { return r.header.Name }

// Time is when the server stored the record.
func (r Record) Time() time.Time { return time.Unix(0, r.header.Timestamp).UTC() }

// Payload is the stored event.
func (r Record) Payload() []byte { return r.content[r.header.HeaderSize:] }

// DecodeEvent decodes the payload of the message at seq. It returns ErrDamaged if that is not an event of this release.
func DecodeEvent(seq uint64, payload []byte) (*schemas.Event, error) {
	// The server's checksum does not cover the header length, which says where the payload starts.
	if !bytes.HasPrefix(payload, []byte("{")) {
		return nil, fmt.Errorf("%w: event %d has a wrong header length", ErrDamaged, seq)
	}
	event, err := schemas.DecodeEvent(payload)
	if err != nil {
		return nil, fmt.Errorf("%w, or is from a newer release: event %d: %w", ErrDamaged, seq, err)
	}
	return event, nil
}

// WriteSnapshot writes records to w, for ReadSnapshot.
func WriteSnapshot(w io.Writer, records RecordSource) error {
	compressor := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBetterCompression())
	entries := archive.NewWriter(compressor)
	err := writeState(entries, jetstream.StreamState{})
	if err == nil {
		err = records(func(record Record) error { return writeRecord(entries, record) })
	}
	if err != nil {
		return err
	}
	return errors.Join(writeRecord(entries, Record{}), entries.Flush(), compressor.Close())
}

// ReadSnapshot visits any consumers and then the records 1 to lastSeq, and reads snapshot to its end. It returns ErrDamaged if one
// is missing: the server omits the rest of a block after a corrupt record, and still reports success.
func ReadSnapshot(snapshot io.Reader, lastSeq uint64, visit func(Record) error) error {
	entries := archive.NewReader(s2.NewReader(snapshot))
	state, err := readRecord(entries)
	if err != nil {
		return fmt.Errorf("reading the snapshot's %s: %w", stateEntry, err)
	}
	if state.header.Name != stateEntry {
		return fmt.Errorf("the snapshot starts with %q, expected %s", state.header.Name, stateEntry)
	}
	for seq := uint64(1); ; {
		record, err := readRecord(entries)
		switch {
		case err != nil:
			return fmt.Errorf("reading event %d of %d: %w", seq, lastSeq, err)
		case record.Seq() == 0 && seq == 1 && strings.HasPrefix(record.Subject(), consumerEntryPrefix):
		case record.Seq() == 0 && seq > lastSeq:
			_, err = io.Copy(io.Discard, snapshot)
			return err
		case record.Seq() != seq:
			return fmt.Errorf("%w: event %d of %d is corrupt or missing", ErrDamaged, seq, lastSeq)
		default:
			seq++
		}
		err = visit(record)
		if err != nil {
			return err
		}
	}
}

func readRecord(entries *archive.Reader) (Record, error) {
	header, err := entries.Next()
	if err != nil {
		return Record{}, err
	}
	size := header.HeaderSize + header.PayloadSize
	if size > maxRecordBytes {
		return Record{}, fmt.Errorf("the entry has %d bytes, expected at most %d", size, maxRecordBytes)
	}
	record := Record{*header, make([]byte, size)}
	_, err = io.ReadFull(entries, record.content)
	return record, err
}

func writeRecord(entries *archive.Writer, record Record) error {
	err := entries.WriteHeader(&record.header)
	if err != nil {
		return err
	}
	_, err = entries.Write(record.content)
	return err
}

// writeState writes a snapshot's first entry.
func writeState(entries *archive.Writer, state jetstream.StreamState) error {
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return writeRecord(entries, Record{archive.Header{Name: stateEntry, PayloadSize: int64(len(content))}, content})
}
