package main

import (
	"context"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"
)

// Middleware limits the requests that reach next.
func (l Limiter) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A caller that closes its side of the connection must not turn its hit into a failure.
		decision, err := l.Hit(context.WithoutCancel(r.Context()), clientOf(r))
		if err != nil {
			log.Printf("rate limit %s: %v", l.Name, err)
			if l.FailClosed {
				w.Header().Set("Retry-After", "1")
				http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
			return
		}

		resetAt := time.Now().Add(decision.Reset)
		w.Header().Set("X-RateLimit-Limit", strconv.FormatInt(decision.Limit, 10))
		w.Header().Set("X-RateLimit-Remaining", strconv.FormatInt(decision.Remaining, 10))
		w.Header().Set("X-RateLimit-Reset", secondsRoundedUp(resetAt.UnixMilli()))
		if !decision.Allowed {
			if decision.Wait > 0 {
				w.Header().Set("Retry-After", secondsRoundedUp(decision.Wait.Milliseconds()))
			}
			http.Error(w, "Too Many Requests", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// clientOf names the caller by its API key, or else by its address.
func clientOf(r *http.Request) string {
	if key := r.Header.Get("X-Api-Key"); key != "" {
		return "key=" + key
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	return "ip=" + address
}

func secondsRoundedUp(milliseconds int64) string {
	return strconv.FormatInt((milliseconds+999)/1000, 10)
}
