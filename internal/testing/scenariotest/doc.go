// Package scenariotest runs scenario files: text files that give commands, events and time
// to the real state machine, engine, services and gateway handlers, and state the expected
// events and replies. There is no NATS server and no real clock.
//
// Run `go test ./PACKAGE -update` to rewrite the expected output, then review the diff.
//
// # Format
//
// Blank lines separate blocks, and # starts a comment line. A block has one or more commands,
// then optionally "----" and their expected output. A block without "----" is setup: its
// output is not compared, and an error reply fails the test. An indented line continues a command.
//
//	case A lost job is retried
//
//	policy payer
//	  retries: 1
//	apply
//	planner request to: payer
//	payer take
//
//	advance 10m
//	----
//	at T+10m
//	capacity-tracker  D1 request.retried     queued/cleared             reason=lease_lost
//	capacity-tracker  D1 request.assigned    queued                     rank=32
//
// Each "case" starts with an empty stream and the organisation in org.go, at T+0s, which is a Monday at 09:00 UTC.
// Delegations are named D1, D2 and so on, and their asks D1-1, D1-2. An event line has the event's author, its
// delegation and kind, the delegation's state and step afterwards (once if they are equal), and the payload's main members.
//
// # Calls
//
//	CALLER VERB [DELEGATION] [FIELDS] [| PATH...]
//
// VERB is a gateway verb such as agent.pause, with "delegation." left out, or a decision such as approve.
// FIELDS is the request body, as the inside of a YAML flow mapping, and may have the command's key.
// A request defaults to the skill pay with the input {amount: 1}; attempt and ask default to the current ones.
// Each PATH, such as reason.code, prints that member of the reply. An error reply prints its code.
//
// # Other commands
//
//	policy AGENT        Stage a policy. Continuation lines are front matter, "retries: N",
//	                    "who may ask: WHO", fields as "field NAME | TYPE | FROM", or rules as "NAME | WHEN | THEN".
//	policy policy.md    Stage the organisation's policy. Continuation lines are rules.
//	person ID FIELDS    Stage an entry of org.yaml. So do "agent ID FIELDS" and, for a top-level key, "section KEY FIELDS".
//	remove ID           Stage the removal of a person or an agent.
//	apply [unchecked]   Apply the staged files; with "unchecked", as a stored version that has errors.
//	advance DURATION    Move the clock, and fire each timer at its own time.
//	stall DURATION      Move the clock at once, and report the duration to the engine as a stall.
//	unreachable BOOL    Tell the engine whether callers are unable to connect.
//	standby BOOL        Tell the engine whether another instance leads.
//	stop SERVICE...     Stop services, or "all". "start" starts them.
//	loads postpone      Postpone each background load of totals that starts, until "loads finish" runs them.
//	loads run           Run the postponed loads, but leave their results to the next command.
//	checkpoint          Write a checkpoint, then evict and compress delegations.
//	restart [DURATION]  Write a checkpoint, stay down for DURATION, load it and start new terms.
//	append              Store another writer's commit. Each continuation line is an event:
//	                    "AUTHOR KIND [DELEGATION] [FIELDS]". revision, after and org default to the current ones.
//	conflict CALL       Make the call, but store the continuation lines first, as for append.
//	repeat COUNT CALL   Make the call COUNT times.
//	state ID PATH...    Print members of a delegation's stored form or, for the ID "global", of the global state.
//	access DELEGATION   Print each caller's access level, the reads that succeed, and the SECRET_ words that they return.
//	commits             Print the number of events in each commit of the previous command.
//	timer               Print when the engine's next timer fires.
//
// At the end of each case, a replay of the encoded events must give the same state.
package scenariotest
