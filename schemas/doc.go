// Package schemas defines everything that is sent or stored: commands, replies, events, subjects and error codes.
// [ListVerbSpecs] returns the table of commands and reads, and the `validate` tags of their request types declare
// the field limits. The JSON Schemas, AsyncAPI and OpenAPI documents in this directory are generated from both,
// and copy the doc comments.
//
// It imports no other package of this module.
package schemas
