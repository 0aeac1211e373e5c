// Package admission limits what one caller can consume at a gateway, so that it cannot delay the others or exhaust memory.
//
//   - Controller limits the call rate, and the number and size of the calls in progress and queued.
//   - Slot is one admitted call. Its ops share the event loop with those of other callers by measured time.
//   - StorageBudgets limits the bytes that a caller stores without a policy's permission.
//
// A call past a limit fails with schemas.CodeSlowDown and stores nothing. A job token counts toward its agent.
package admission

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/devir-dev/devir/schemas"
)

const (
	// maxWindowBytes bounds the calls in the window of one callerQueue, each with its expected reply.
	maxWindowBytes = 16 << 20
	// A caller is flooding for floodCooldown after a rejection, or after a backlog of floodBacklog calls. While others are
	// calling too, its window size is floodWindow, which keeps commits small and the others' latency low.
	floodWindow   = 16
	floodBacklog  = 2048
	floodCooldown = time.Second
	// maxBacklogBytes bounds the calls in one backlog and, separately, their expected replies.
	maxBacklogBytes = 128 << 20
	// maxTotalBytes bounds the windows, backlogs and transfers of all callers together.
	maxTotalBytes = 512 << 20
	// callOverheadBytes approximates the memory that a call uses in addition to its message.
	callOverheadBytes = 1 << 10
)

// Controller admits calls fairly and in bounded memory. It is safe for concurrent use.
//
// Each caller has a callerQueue for each Class. An admitted call is in that queue's window until Slot.Release.
// A call that does not fit waits undecoded in the queue's backlog, and backlogs are served round-robin.
type Controller struct {
	callsPerSecond int
	slowDownCount  atomic.Uint64

	mu       sync.Mutex
	accounts map[string]*account
	// backlogged lists the queues that have a backlog, in the order in which they are served.
	backlogged []*callerQueue
	// admittedByClass counts the admitted calls of all callers, for each Class with a sharedWindowSize.
	admittedByClass map[*Class]int
	totalBytes      int
	// draining is set while a goroutine runs drainBacklogs.
	draining bool
	// lastNormalCallAt is the time of the latest call from a caller that was not flooding.
	lastNormalCallAt time.Time
}

// account is the usage of one person or agent.
type account struct {
	rateLimiter *rate.Limiter
	queues      map[*Class]*callerQueue
	// floodedAt is when a call was last rejected, or joined a backlog of floodBacklog.
	floodedAt time.Time
	// transferBytes is written under Controller.mu.
	transferBytes atomic.Int64
	// renderSlots is a semaphore of size maxConcurrentRenders.
	renderSlots             chan struct{}
	commandShare, readShare loopShare
}

// callerQueue holds one caller's calls of one Class.
type callerQueue struct {
	account       *account
	class         *Class
	admittedCount int
	admittedBytes int
	backlog       []Request
	backlogBytes  int
	// lastReplyBytes is the size of the latest reply, and the estimate for the next.
	lastReplyBytes atomic.Int64
}

// Request is a call that asks for admission. Exactly one of Run and Reject is called.
type Request struct {
	// SizeBytes is the size of the undecoded message.
	SizeBytes int
	// Run starts the call, which must release its Slot eventually.
	Run func(*Slot)
	// Reject receives the slow_down error.
	Reject func(error)
}

// NewController returns a Controller that allows each caller callsPerSecond, in bursts of the same size.
func NewController(callsPerSecond int) *Controller {
	return &Controller{callsPerSecond: callsPerSecond, accounts: map[string]*account{}, admittedByClass: map[*Class]int{}}
}

// NewSlowDownError returns a slow_down error. format is a sentence that starts in lower case.
func NewSlowDownError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeSlowDown, "Slow down: "+format+" Nothing was stored, so wait a moment and send it again.", args...)
}

// RejectCall is NewSlowDownError, and also increments SlowDownCount.
func (c *Controller) RejectCall(format string, args ...any) error {
	c.slowDownCount.Add(1)
	return NewSlowDownError(format, args...)
}

// SlowDownCount returns the number of rejected calls.
func (c *Controller) SlowDownCount() uint64 { return c.slowDownCount.Load() }

// EnqueueCall runs or rejects request, either before it returns or later on another goroutine.
func (c *Controller) EnqueueCall(caller string, class *Class, request Request) {
	request.SizeBytes += callOverheadBytes
	c.mu.Lock()
	queue, now := c.getQueue(caller, class), time.Now()
	err := c.checkLimits(queue, request, now)
	if err != nil || len(queue.backlog) >= floodBacklog {
		queue.account.floodedAt = now
	} else if now.Sub(queue.account.floodedAt) > floodCooldown {
		c.lastNormalCallAt = now
	}
	switch {
	case err != nil:
		c.mu.Unlock()
		request.Reject(err)
	case len(queue.backlog) == 0 && c.hasCapacity(queue, now):
		slot := c.addToWindow(queue, request)
		c.mu.Unlock()
		request.Run(slot)
	default:
		c.addToBacklog(queue, request)
		c.mu.Unlock()
	}
}

// AcquireSlot waits for admission as one of caller's calls of class. The Slot must be released.
func (c *Controller) AcquireSlot(caller string, class *Class) (*Slot, error) {
	admitted, rejected := make(chan *Slot, 1), make(chan error, 1)
	c.EnqueueCall(caller, class, Request{Run: func(slot *Slot) { admitted <- slot }, Reject: func(err error) { rejected <- err }})
	select {
	case slot := <-admitted:
		return slot, nil
	case err := <-rejected:
		return nil, err
	}
}

// RunScan waits for admission as one of caller's ScanCalls, and then calls scan on this goroutine.
func (c *Controller) RunScan(caller string, scan func() error) error {
	slot, err := c.AcquireSlot(caller, ScanCalls)
	if err != nil {
		return err
	}
	defer slot.Release()
	return scan()
}

func (c *Controller) getAccount(caller string) *account {
	id, _ := schemas.SplitCaller(caller)
	if c.accounts[id] == nil {
		c.accounts[id] = &account{
			rateLimiter: rate.NewLimiter(rate.Limit(c.callsPerSecond), c.callsPerSecond), queues: map[*Class]*callerQueue{},
			renderSlots: make(chan struct{}, maxConcurrentRenders),
		}
	}
	return c.accounts[id]
}

func (c *Controller) getQueue(caller string, class *Class) *callerQueue {
	owner := c.getAccount(caller)
	if owner.queues[class] == nil {
		owner.queues[class] = &callerQueue{account: owner, class: class}
	}
	return owner.queues[class]
}

func (c *Controller) checkLimits(queue *callerQueue, request Request, now time.Time) error {
	switch {
	case !queue.account.rateLimiter.AllowN(now, 1):
		return c.RejectCall("you may make %d calls a second.", c.callsPerSecond)
	case len(queue.backlog) >= queue.class.maxBacklog, queue.backlogBytes+request.SizeBytes > maxBacklogBytes,
		queue.admittedCount > 0 && c.totalBytes+request.SizeBytes > maxTotalBytes:
		return c.RejectCall("you are calling faster than Devir can answer.")
	}
	return nil
}

func (c *Controller) hasCapacity(queue *callerQueue, now time.Time) bool {
	class, windowSize := queue.class, queue.class.windowSize
	if now.Sub(queue.account.floodedAt) <= floodCooldown && now.Sub(c.lastNormalCallAt) <= floodCooldown {
		windowSize = min(windowSize, floodWindow)
	}
	sharedWindowFull := class.sharedWindowSize > 0 && c.admittedByClass[class] >= class.sharedWindowSize
	return queue.admittedCount < windowSize && queue.admittedBytes < maxWindowBytes && !sharedWindowFull
}

func (c *Controller) addToWindow(queue *callerQueue, request Request) *Slot {
	slot := &Slot{controller: c, queue: queue, sizeBytes: request.SizeBytes + int(queue.lastReplyBytes.Load())}
	queue.admittedCount++
	queue.admittedBytes += slot.sizeBytes
	c.totalBytes += slot.sizeBytes
	if queue.class.sharedWindowSize > 0 {
		c.admittedByClass[queue.class]++
	}
	return slot
}

// removeFromWindow reverses addToWindow, and starts drainBacklogs if a queued call may now fit.
func (c *Controller) removeFromWindow(slot *Slot) {
	queue := slot.queue
	queue.admittedCount--
	queue.admittedBytes -= slot.sizeBytes
	c.totalBytes -= slot.sizeBytes
	unblocks := len(queue.backlog) > 0
	if queue.class.sharedWindowSize > 0 {
		c.admittedByClass[queue.class]--
		unblocks = len(c.backlogged) > 0
	}
	if unblocks && !c.draining {
		c.draining = true
		go c.drainBacklogs()
	}
}

func (c *Controller) addToBacklog(queue *callerQueue, request Request) {
	if len(queue.backlog) == 0 {
		c.backlogged = append(c.backlogged, queue)
	}
	queue.backlog = append(queue.backlog, request)
	queue.backlogBytes += request.SizeBytes
	c.totalBytes += request.SizeBytes
}

func (c *Controller) drainBacklogs() {
	for {
		request, slot, err := c.dequeueCall()
		switch {
		case err != nil:
			request.Reject(err)
		case slot != nil:
			request.Run(slot)
		default:
			return
		}
	}
}

// dequeueCall removes one request from the first backlog whose window has capacity, and moves that queue to the back.
// It returns the request with its Slot or with the error that rejects it. It returns neither if no window has capacity.
func (c *Controller) dequeueCall() (Request, *Slot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for range len(c.backlogged) {
		queue := c.backlogged[0]
		c.backlogged = c.backlogged[1:]
		if !c.hasCapacity(queue, now) {
			c.backlogged = append(c.backlogged, queue)
			continue
		}
		request, backlogLength := queue.backlog[0], len(queue.backlog)
		queue.backlog[0], queue.backlog = Request{}, queue.backlog[1:]
		queue.backlogBytes -= request.SizeBytes
		c.totalBytes -= request.SizeBytes
		if len(queue.backlog) > 0 {
			c.backlogged = append(c.backlogged, queue)
		}
		replyBytes := queue.lastReplyBytes.Load()
		if queue.class != PlainCalls && int64(backlogLength)*replyBytes > maxBacklogBytes {
			return request, nil, c.RejectCall("you have %d reads queued, and their replies of about %d bytes each would exceed %d MiB.",
				backlogLength, replyBytes, maxBacklogBytes>>20)
		}
		return request, c.addToWindow(queue, request), nil
	}
	c.draining = false
	return Request{}, nil, nil
}
