//go:build unix

package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/devir-dev/devir/internal/server/app"
)

// proxy forwards the connections that one member opens to another. While blockCount > 0 it forwards
// nothing and closes nothing. Afterwards it delivers the delayed data, as TCP does after a partition.
type proxy struct {
	from, to *Member
	listener net.Listener
	ctx      context.Context
	cancel   context.CancelFunc

	mu         sync.Mutex
	unblocked  *sync.Cond
	blockCount int
}

// PartitionMember blocks traffic between m and the members in from, or all members if from is empty,
// until unblock is called. Clients can still reach a partitioned node.
func (c *Cluster) PartitionMember(m *Member, from ...*Member) (unblock func()) {
	if len(from) == 0 {
		from = c.Members
	}
	addBlocks := func(delta int) {
		for _, p := range c.proxies {
			for _, other := range from {
				if p.from == m && p.to == other || p.from == other && p.to == m {
					p.addBlockCount(delta)
				}
			}
		}
	}
	addBlocks(1)
	return func() { addBlocks(-1) }
}

// insertProxies gives every member its own proxy to each node.
func (c *Cluster) insertProxies(plan app.DeploymentPlan, layout app.DeploymentLayout) error {
	// Nodes also dial the addresses that their peers advertise, which would bypass the proxies.
	refusingAddress, err := c.reserveRefusingAddress()
	if err != nil {
		return err
	}
	for i, m := range c.Members[:nodeCount] {
		m.args = append(m.args, "--cluster_advertise", refusingAddress)
		if err := c.rewriteRoutes(m, layout.NATSConfigs[i], plan.RouteListen); err != nil {
			return err
		}
	}
	for _, m := range c.Members[nodeCount:] {
		urls := make([]string, nodeCount)
		for i, listen := range plan.Listen {
			if urls[i], err = c.startProxy(m, c.Members[i], listen); err != nil {
				return err
			}
		}
		m.args = append(m.args, "--nats-url", strings.Join(urls, ","))
	}
	return nil
}

// reserveRefusingAddress binds a port without listening, so connections are refused. A node would keep redialling
// a port that accepted and closed them.
func (c *Cluster) reserveRefusingAddress() (string, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return "", err
	}
	syscall.CloseOnExec(socket)
	c.refusingSocket = os.NewFile(uintptr(socket), "refusing")
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return "", err
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), nil
}

func (c *Cluster) rewriteRoutes(m *Member, configFile string, routes []string) error {
	text, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	config := string(text)
	for i, route := range routes {
		if c.Members[i] == m {
			continue
		}
		proxyAddress, err := c.startProxy(m, c.Members[i], route)
		if err != nil {
			return err
		}
		config = strings.Replace(config, "@"+route+`"`, "@"+proxyAddress+`"`, 1)
	}
	return os.WriteFile(configFile, []byte(config), 0o600)
}

// startProxy starts a proxy for target, and returns its address.
func (c *Cluster) startProxy(from, to *Member, target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	p := &proxy{from: from, to: to, listener: listener}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.unblocked = sync.NewCond(&p.mu)
	c.proxies = append(c.proxies, p)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.serveConn(conn, target)
		}
	}()
	return listener.Addr().String(), nil
}

func (p *proxy) serveConn(clientConn net.Conn, target string) {
	defer clientConn.Close()
	p.waitUntilUnblocked()
	targetConn, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer context.AfterFunc(p.ctx, func() { _, _ = clientConn.Close(), targetConn.Close() })()
	go p.copyData(targetConn, clientConn)
	p.copyData(clientConn, targetConn)
}

func (p *proxy) copyData(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		p.waitUntilUnblocked()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

func (p *proxy) waitUntilUnblocked() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.blockCount > 0 && p.ctx.Err() == nil {
		p.unblocked.Wait()
	}
}

func (p *proxy) addBlockCount(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blockCount += delta
	p.unblocked.Broadcast()
}

func (p *proxy) clearBlocks() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blockCount = 0
	p.unblocked.Broadcast()
}

func (p *proxy) close() {
	_ = p.listener.Close() // It fails only if it is closed.
	p.cancel()
	p.clearBlocks()
}
