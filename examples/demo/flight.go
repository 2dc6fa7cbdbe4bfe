package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

var orders = []string{
	`{"name":"Ada","city":"London","note":"leave at the door"}`,
	`{"name":"Chen","city":"Taipei","note":"ring\u0000 twice"}`,
	`{"name":"Inès","city":"Lyon","note":"after 5 pm\u0000\u0000"}`,
	`{"name":"Omar","debug":"key=` + leakedKey + `"}`,
}

// inFlight cleans a topic of an embedded broker, which listens on loopback,
// and then searches that broker for the key in the file leak.
func (d demo) inFlight(ctx context.Context, leak string) error {
	d.heading(`1. In flight: NUL characters (\u0000) have stopped a Postgres sink`)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	if err != nil {
		return err
	}
	defer broker.Close()
	addr := broker.ListenAddrs()[0]
	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	if err != nil {
		return err
	}
	defer client.Close()

	var before []*kgo.Record
	for i, value := range orders {
		before = append(before, &kgo.Record{Topic: "orders", Key: fmt.Appendf(nil, "order-%d", 101+i), Value: []byte(value)})
	}
	if err := client.ProduceSync(ctx, before...).FirstErr(); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	d.show("Before, in the topic orders:", before, nil)

	err = d.command(ctx, 0, "stream", "--bootstrap-server", addr,
		"--from", "orders", "--to", "clean.orders", "--updater", "strip-null", "--until-end")
	if err != nil {
		return err
	}

	var after []*kgo.Record
	client.AddConsumeTopics("clean.orders")
	for len(after) < len(before) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("consume: %w", err)
		}
		after = append(after, fetches.Records()...)
	}
	d.show("After, in the topic clean.orders:", after, before)

	d.heading("2. With only a bootstrap address: where has a leaked key got to?")
	return d.command(ctx, exitFound, "scan", "--bootstrap-server", addr, "--secret-file", leak)
}
