// Command orders is the orders service of the example organisation `support`. It serves a fixed set of orders on loopback.
package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"
)

// order is the result of the skill get_order.
type order struct {
	Customer string `json:"customer"`
	// Amount is an exact decimal number of USD.
	Amount jsontext.Value `json:"amount"`
}

var ordersByID = map[string]order{
	"A-1001": {"C-17", jsontext.Value("80.00")},
	"A-1002": {"C-17", jsontext.Value("300.00")},
	"A-1003": {"C-17", jsontext.Value("249.90")},
	"A-1004": {"C-42", jsontext.Value("1200.00")},
}

func main() {
	port := flag.Int("port", 8091, "the `PORT` on 127.0.0.1, or 0 for any free one")
	flag.Parse()
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Listening on http://%s\n", listener.Addr())
	mux := http.NewServeMux()
	mux.HandleFunc("GET /orders/{id}", handleGetOrder)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

func handleGetOrder(w http.ResponseWriter, r *http.Request) {
	found, exists := ordersByID[r.PathValue("id")]
	if !exists {
		http.Error(w, "no order has this id", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.MarshalWrite(w, found); err != nil {
		log.Printf("write order %q: %v", r.PathValue("id"), err)
	}
}
