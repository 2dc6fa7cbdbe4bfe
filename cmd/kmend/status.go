package main

import "github.com/kmend/kmend/stream"

func (a *app) monitoring() stream.Monitoring { return stream.Monitoring{} }
