package schemas

import "time"

// Limits on what a caller may send. If one is exceeded, the reply is an error and nothing is stored.
const (
	// MaxCommandBytes is the maximum size of one command or read.
	MaxCommandBytes = 512 << 10
	// MaxNestingDepth is how deeply objects and arrays may nest in a command, its envelope included.
	MaxNestingDepth = 32
	// MaxNameBytes is the maximum size of a key, an id or a skill's name.
	MaxNameBytes = 256
	// MaxTextBytes is the maximum size of a task, a message, a reason, or all resources together.
	MaxTextBytes = 64 << 10
	// MaxShortTextBytes is the maximum size of a message that is copied to many delegations, or kept in memory.
	MaxShortTextBytes = 1 << 10
	// MaxWait is the longest long-poll timeout. A longer one is reduced to it, and is not an error.
	MaxWait = 10 * time.Minute
	// MaxPageSize is the maximum number of items in one page of a list.
	MaxPageSize = 1000
	// DefaultPageSize is the default of Page.Limit.
	DefaultPageSize = 100
)

// MaxResultsPerAttempt is how many different unreleased results one attempt may have. A further late result is refused.
const MaxResultsPerAttempt = 4

// MaxDescendants is the maximum number of delegations that descend from one root request. A further one is denied.
const MaxDescendants = 1000

// Limits on one requester's delegations that wait for a person. A new request that would exceed one is denied.
const (
	// MaxOpenExceptions counts exceptions only.
	MaxOpenExceptions = 100
	// MaxOpenAsks includes exceptions, reviews and stuck jobs.
	MaxOpenAsks = 100_000
	// MaxOpenAskBytes is the size of their inputs, tasks and resources together.
	MaxOpenAskBytes = 256 << 20
)

// MaxReplyBytes is the size at which a page of a list ends early. It is half the NATS server's max_payload.
const MaxReplyBytes = 4 << 20
