package admission

// maxConcurrentRenders is how many goroutines may encode one caller's replies.
const maxConcurrentRenders = 4

// Slot is the share of its caller's window that one admitted call occupies.
type Slot struct {
	controller *Controller
	queue      *callerQueue
	// sizeBytes covers the message, callOverheadBytes and the expected reply.
	sizeBytes int
	// released is guarded by controller.mu.
	released bool
}

// Release removes the call from the window. It does nothing if s is nil or already released. The other methods remain usable.
func (s *Slot) Release() {
	if s == nil {
		return
	}
	s.controller.mu.Lock()
	defer s.controller.mu.Unlock()
	if !s.released {
		s.released = true
		s.controller.removeFromWindow(s)
	}
}

// RecordReplySize sets the size that the caller's next calls of the same Class reserve for their replies.
func (s *Slot) RecordReplySize(replyBytes int) { s.queue.lastReplyBytes.Store(int64(replyBytes)) }

// RenderReply calls render once fewer than maxConcurrentRenders of the caller's replies are being encoded.
func (s *Slot) RenderReply(render func() []byte) []byte {
	semaphore := s.queue.account.renderSlots
	semaphore <- struct{}{}
	defer func() { <-semaphore }()
	return render()
}
