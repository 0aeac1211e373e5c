// Package deploy holds the files with which Devir runs outside one process.
package deploy

import _ "embed"

// NATSConfig is the NATS server's configuration, with its $DEVIR_ variables still to be set.
//
//go:embed nats-server.conf
var NATSConfig string

// NATSCluster is what a node of a cluster adds to NATSConfig.
//
//go:embed nats-cluster.conf
var NATSCluster string
