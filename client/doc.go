// Package client calls Devir over NATS or HTTP, as the agent or person whose token it holds.
//
// A requester calls [Client.Delegate] and [Client.Wait], a worker [Client.Work],
// and a person [Client.Asks] and [Client.Reply]. The values that they send and
// get are those of package [schemas].
//
// A refusal by policy is not an error: it is a delegation whose state is denied.
// A command that Devir rejects or cannot store returns an [*Error], and [CodeOf] gives its code.
//
// Every command carries an idempotency key, so the client resends it after
// lost replies and restarts, and it takes effect once. Pass [Key] to make that
// hold across restarts of your own program too.
package client
