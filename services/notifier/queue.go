package notifier

import (
	"slices"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxDigestItems is how many notifications a digestBuffer stores, and so how many a digest lists. The rest are only counted.
	maxDigestItems = 20
	// The delay after a failed attempt doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay = time.Second
	maxRetryDelay = 5 * time.Minute
)

// priorityClass separates a person's messages into queues. A lower value is sent first. The values are stored in outboxState.
type priorityClass int

const (
	askClass priorityClass = iota
	updateClass
	noticeClass
	reportClass
)

func (n *notification) getClass() priorityClass {
	switch {
	case n.Ask != "":
		return askClass
	case n.Topic == TopicNotices, n.Kind == kindFlagged:
		return noticeClass
	}
	return reportClass
}

// digestBuffer accumulates notifications in bounded space.
type digestBuffer struct {
	Notifications []notification `json:"notes,omitempty"`
	// Counts covers every notification, stored or not. LastSeq and Time are those of the latest.
	Counts  map[notificationKind]int `json:"counts,omitempty"`
	LastSeq uint64                   `json:"last,omitzero"`
	Time    time.Time                `json:"time,omitzero"`
}

func (b *digestBuffer) totalCount() (n int) {
	for _, count := range b.Counts {
		n += count
	}
	return n
}

// addNotification counts n, and stores it if hasCapacity is set and the buffer is not full.
// Otherwise n replaces a stored kindCompleted, unless it is one.
func (b *digestBuffer) addNotification(n notification, hasCapacity bool) {
	// The text is composed at send time, so a stored notification for the same ask or delegation covers n.
	if (n.Ask != "" || n.Kind == kindCommented) && slices.ContainsFunc(b.Notifications, func(old notification) bool { return old.Delegation == n.Delegation && old.Ask == n.Ask }) {
		return
	}
	if b.Counts == nil {
		b.Counts = map[notificationKind]int{}
	}
	b.Counts[n.Kind]++
	b.LastSeq, b.Time = n.Seq, n.Time
	if hasCapacity && len(b.Notifications) < maxDigestItems {
		b.Notifications = append(b.Notifications, n)
	} else if n.Kind != kindCompleted {
		if i := slices.IndexFunc(b.Notifications, func(old notification) bool { return old.Kind == kindCompleted }); i >= 0 {
			b.Notifications[i] = n
		}
	}
}

// outboxMessage is one undelivered message: a single notification, a digest, or an update
// of the message in Replaces. ID is the same in every attempt.
type outboxMessage struct {
	ID string `json:"id"`
	digestBuffer
	Replaces *interactiveMessage `json:"post,omitzero"`
	// OmitContent is set after a contentRejectedError.
	OmitContent bool `json:"bare,omitzero"`
}

func (pending *outboxMessage) isDigest() bool {
	return pending.totalCount() > len(pending.Notifications) || len(pending.Notifications) > 1
}

// recipientQueue holds one person's messages of one priorityClass, in order. Each queue has its own rate limit and backoff.
type recipientQueue struct {
	Person string        `json:"person"`
	Class  priorityClass `json:"class"`
	// Buffer accumulates notifications until Messages is empty and limiter has a token.
	Buffer   digestBuffer     `json:"box,omitzero"`
	Messages []*outboxMessage `json:"queue,omitempty"`
	// Fault is set from a failed attempt until a successful one.
	Fault *fault `json:"fault,omitzero"`

	limiter      *rate.Limiter
	failureCount int
	retryAt      time.Time
}

// fault is a failure that has persisted since a given time, with its latest cause.
type fault struct {
	Since time.Time `json:"since"`
	Cause string    `json:"cause"`
}

// withCause returns a fault with cause that began at f.Since, or now if f is nil.
func (f *fault) withCause(cause string) *fault {
	if f == nil {
		return &fault{time.Now(), cause}
	}
	return &fault{f.Since, cause}
}

// flushBuffer moves Buffer to Messages, and reports whether it did: as one message per notification if
// limiter has enough tokens, and otherwise as one digest. Message ids derive from salt.
func (queue *recipientQueue) flushBuffer(now time.Time, salt string) bool {
	size := queue.Buffer.totalCount()
	if size == 0 || len(queue.Messages) > 0 {
		return false
	}
	allowed := int(queue.limiter.TokensAt(now))
	if allowed < 1 {
		return false
	}
	buffers := []digestBuffer{queue.Buffer}
	if size <= allowed && size == len(queue.Buffer.Notifications) {
		allowed, buffers = size, make([]digestBuffer, size)
		for i, n := range queue.Buffer.Notifications {
			buffers[i].addNotification(n, true)
		}
	}
	// A digest consumes all tokens, or a burst of events would start with several digests.
	queue.limiter.AllowN(now, allowed)
	for _, b := range buffers {
		key := queue.Person + "/" + strconv.Itoa(int(queue.Class)) + "/" + strconv.FormatUint(b.LastSeq, 10)
		queue.Messages = append(queue.Messages, &outboxMessage{ID: "msg_" + schemas.CommandID(salt, key), digestBuffer: b})
	}
	queue.Buffer = digestBuffer{}
	return true
}

func (queue *recipientQueue) recordFailure(now time.Time, cause string) {
	queue.Fault, queue.retryAt = queue.Fault.withCause(cause), now.Add(computeBackoff(queue.failureCount))
	queue.failureCount++
}

func (queue *recipientQueue) recordSuccess() {
	queue.Messages, queue.Fault, queue.failureCount = slices.Delete(queue.Messages, 0, 1), nil, 0
}

// computeBackoff returns the delay after a failure that followed failureCount others.
func computeBackoff(failureCount int) time.Duration {
	return retry.Backoff(minRetryDelay, maxRetryDelay, failureCount)
}

// isIdle reports whether the queue is equivalent to a new one, and so can be dropped.
func (queue *recipientQueue) isIdle(now time.Time) bool {
	return len(queue.Messages) == 0 && len(queue.Buffer.Counts) == 0 && queue.limiter.TokensAt(now) >= float64(queue.limiter.Burst())
}
