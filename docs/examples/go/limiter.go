package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// NewClient connects to a lone node, or to a cluster's forwarding port.
func NewClient(address string) *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: address,
		// Without this, a read ignores the context's deadline.
		ContextTimeoutEnabled: true,
	})
}

// NewClusterClient connects to the main ports of a cluster.
func NewClusterClient(addresses ...string) *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{
		Addrs:                      addresses,
		ContextTimeoutEnabled:      true,
		ClusterStateReloadInterval: time.Second,
		// A reload may ask the node that has gone silent.
		DialTimeout: time.Second,
		ReadTimeout: time.Second,
	})
}

// Limiter gives each client a token bucket of Limit requests per Window.
type Limiter struct {
	Store      redis.UniversalClient
	Name       string
	Limit      int
	Window     time.Duration
	Timeout    time.Duration
	FailClosed bool
}

// Decision is a node's reply to a hit.
type Decision struct {
	Allowed   bool
	Limit     int64
	Remaining int64
	Wait      time.Duration // Negative if waiting cannot help.
	Reset     time.Duration
}

// Hit counts one request. It returns within the limiter's Timeout.
func (l Limiter) Hit(ctx context.Context, client string) (Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()

	// A node refuses a key of over 1,024 bytes, and that error must not let a caller through.
	if len(client) > 128 {
		client = fmt.Sprintf("%x", sha256.Sum256([]byte(client)))
	}
	// go-redis resends a command whose reply was lost. The id makes it count once.
	reply, err := l.Store.Do(ctx, "RL.HIT", l.Name+":"+client,
		"token", l.Limit, fmt.Sprintf("%dms", l.Window.Milliseconds()),
		"ID", rand.Text(), "KEEP", "10s").Int64Slice()
	if err != nil {
		return Decision{}, err
	}
	return Decision{
		Allowed:   reply[0] == 1,
		Limit:     reply[1],
		Remaining: reply[2],
		Wait:      time.Duration(reply[3]) * time.Millisecond,
		Reset:     time.Duration(reply[4]) * time.Millisecond,
	}, nil
}
