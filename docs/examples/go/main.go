// A net/http server whose requests are limited by Tollgate, through go-redis.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "where to serve HTTP")
	address := flag.String("store", "localhost:6390", "a node's address")
	cluster := flag.Bool("cluster", false, "use the cluster client")
	timeout := flag.Duration("timeout", 100*time.Millisecond, "how long to wait for a decision")
	flag.Parse()

	var store redis.UniversalClient
	if *cluster {
		store = NewClusterClient(*address)
	} else {
		store = NewClient(*address)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "hello")
	})

	api := Limiter{Store: store, Name: "api", Limit: 100, Window: time.Minute, Timeout: *timeout}
	login := Limiter{Store: store, Name: "login", Limit: 5, Window: time.Hour, Timeout: *timeout, FailClosed: true}
	http.Handle("/api", api.Middleware(hello))
	http.Handle("/login", login.Middleware(hello))
	log.Fatal(http.ListenAndServe(*listen, nil))
}
