package admission

const (
	// MaxTransferBytes bounds one caller's request and response bodies that are being read or written.
	MaxTransferBytes = 128 << 20
	// MinMeteredBytes is the size from which a body is metered. A smaller one uses less memory than its connection's buffers.
	MinMeteredBytes = 16 << 10
)

// AddTransferBytes adds delta, which may be negative, to caller's bodies in transfer. It returns the new total.
func (c *Controller) AddTransferBytes(caller string, delta int) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totalBytes += delta
	return c.getAccount(caller).transferBytes.Add(int64(delta))
}

// ReserveTransfer charges a request body to caller until release is called. It fails if the total would exceed MaxTransferBytes.
func (c *Controller) ReserveTransfer(caller string, bodyBytes int) (release func(), err error) {
	if bodyBytes < MinMeteredBytes {
		return func() {}, nil
	}
	release = func() { c.AddTransferBytes(caller, -bodyBytes) }
	total := c.AddTransferBytes(caller, bodyBytes)
	if total > MaxTransferBytes {
		release()
		return nil, c.RejectCall("your open HTTP requests and unread replies exceed %d MiB.", MaxTransferBytes>>20)
	}
	return release, nil
}

// CanTransfer reports whether a reply of replyBytes may be sent: a metered one may not while the caller is past MaxTransferBytes.
func (s *Slot) CanTransfer(replyBytes int) bool {
	return replyBytes < MinMeteredBytes || s.queue.account.transferBytes.Load() <= MaxTransferBytes
}
