package main

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
)

func TestTopicThatCannotExistIsRefused(t *testing.T) {
	for _, topic := range []string{`"orders"`, "orders-.*", "a;b", "a b", "ｏrders"} {
		if err := (&stripNull{Topics: []string{"*", topic}}).Validate(); err == nil || !strings.Contains(err.Error(), "no topic's name") {
			t.Errorf("%s: got %v", topic, err)
		}
	}
}

func TestNearMissOfATopicIsWarnedOfOnce(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	p := &stripNull{Topics: []string{"Shop.Orders"}}
	for _, topic := range []string{"shop_orders", "users", "shop_orders"} {
		if p.selects(t.Context(), topic) {
			t.Errorf("%s was selected", topic)
		}
	}
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "topic=shop_orders setting=Shop.Orders") {
		t.Errorf("the log is\n%s", got)
	}
}
