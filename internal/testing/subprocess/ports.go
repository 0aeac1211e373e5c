package subprocess

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports are below the ephemeral range, so that no outgoing connection takes a server's port while that server
// is down. Each process reserves whole blocks of blockSize ports, so that no other test process takes one either.
const firstPort, blockSize, blockCount = 10_000, 50, 400

var ports struct {
	sync.Mutex
	next int
	// reservations listen on the first port of each block that this process has reserved.
	reservations []net.Listener
}

// FindFreeAddress returns a loopback address that has no listener, and that no running process has been given before.
func FindFreeAddress() (address string, err error) {
	ports.Lock()
	defer ports.Unlock()
	for range 100 {
		port, isNewBlock := ports.next, ports.next%blockSize == 0
		if isNewBlock {
			port = firstPort + rand.IntN(blockCount)*blockSize
		}
		address = fmt.Sprint("127.0.0.1:", port)
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err != nil && isNewBlock {
			continue
		}
		ports.next = port + 1
		switch {
		case isNewBlock:
			ports.reservations = append(ports.reservations, listener)
		case err == nil:
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("finding a free port: %w", err)
}
