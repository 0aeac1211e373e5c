// Package trail defines what the audit trail signs and exports, and verifies an export
// with only a public key. It does no I/O of its own. docs/audit.md has the full specification.
//
// # Format
//
// The trail is an RFC 6962 Merkle tree with one leaf for each stored event. A leaf is the event's bytes,
// sealed: data.content is replaced by its SHA-256, so an export can omit the content and still verify.
// A checkpoint is a signed note in the format of c2sp.org/tlog-checkpoint. An export is JSON Lines:
//
//	{"export":<Manifest>,"signature":...}           the first line
//	{"seq":...,"hash":...,"event":<stored bytes>}   for each event; with "proof" if one delegation is exported
//	{"checkpoint":<note>}                           last, and in a full export after every CheckpointInterval events
//
// # Invariants
//
//   - The event at stream sequence n is leaf n-1, so a tree's size is the sequence of its last event.
//   - Every byte of an export is signed, hashed into a signed root, or fixed by the format, so
//     verification does not depend on how a JSON parser interprets it.
//   - In an export with content, an event lacks its content only if a content.erased event in the
//     export covers it, or the content.expired event that the manifest proves.
//   - A key rotation is signed by both keys. Trust in a key extends to its successors, never to its predecessors.
package trail
