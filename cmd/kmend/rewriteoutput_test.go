package main

import (
	"testing"
	"time"
)

func TestAnEstimateIsRoundedUp(t *testing.T) {
	for d, want := range map[time.Duration]string{
		time.Millisecond:          "1 second",
		89_100 * time.Millisecond: "90 seconds",
		121 * time.Second:         "3 minutes",
		121 * time.Minute:         "2.1 hours",
	} {
		if got := estimateLine(d, false); got != "A real run would take about "+want+"." {
			t.Errorf("%v: %s", d, got)
		}
	}
}
