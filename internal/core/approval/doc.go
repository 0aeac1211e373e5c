// Package approval defines the kinds of ask, and the arithmetic of quorums and deputies.
// It has no state and does no I/O.
//
// A delegation that needs people has a [schemas.ApprovalRequirement]: a cause, and approver
// groups that are asked in order. Everything that depends on the cause is in one table, which
// [GetSpec] reads. Other packages name a cause only where they create its requirement.
//
// To add a kind of ask, declare its [schemas.ApprovalCause], add its entry to the table in
// table.go, and emit approval.needed with it from a service. TestTableIsComplete fails until
// every column of the entry is set. A cause that also brings a new [schemas.AskKind] needs a
// row in the table of [KindSpec] too, since notifications and the console see only the kind.
package approval
